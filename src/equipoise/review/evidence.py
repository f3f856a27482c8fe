"""Finds the record of a run, in MLflow and in history/, and checks that all its copies agree."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import ValidationError

from equipoise.errors import InputError, StoreError, listing, quoted
from equipoise.record import history, location, outbox
from equipoise.record.entry import COPY_OF, FINGERPRINT, RECORD_FILE, Entry, Run, mlflow_params
from equipoise.record.history import PastRun
from equipoise.study import files


@dataclass
class Evidence:
    run: Run
    entry: Entry | None = None
    alterations: list[str] = field(default_factory=list)  # where its copies disagree
    unavailable: list[str] = field(default_factory=list)  # why there is no record
    notes: list[str] = field(default_factory=list)


def gather(id_or_mark: str, scratch: Path) -> Evidence:
    """Find the one run whose id starts with this text, or whose name has it as its #mark."""
    past, notes = history.read(), []
    known = [*past.files, *outbox.waiting_runs()]
    try:
        stored = _find_in_store(id_or_mark)
    except StoreError as error:
        if not _matching(known, id_or_mark):
            raise
        stored, notes = [], [f"{error} The run was read from {files.HISTORY}/."]
    matches = _matching(known, id_or_mark)
    ids = {run.id for run in stored} | {run.run.id for run in matches}
    fingerprints = {run.tags.get(COPY_OF) or run.tags.get(FINGERPRINT, run.id) for run in stored}
    fingerprints |= {run.fingerprint for run in matches}
    # An analysis has a new id each time that it is logged, but one id is of one analysis.
    if 1 not in (len(ids), len(fingerprints)):
        message = f"{len(fingerprints) or 'No'} runs have the id {quoted(id_or_mark)}."
        message += " `equipoise compare` lists them."
        if not location.has_store():
            message += " If it is on a server, set MLFLOW_TRACKING_URI."
        if past.unreadable:
            message += f" These cannot be read: {listing(past.unreadable)}."
        raise InputError(message)
    copies = [run for run in known if run.fingerprint in fingerprints]
    copies.sort(key=PastRun.preference)
    if originals := [run for run in stored if COPY_OF not in run.tags]:
        evidence = _from_store(originals[-1], scratch, copies)
    elif copies:
        evidence = Evidence(copies[0].as_run(), None if copies[0].edited else copies[0].entry())
        if copies[0].abridged:
            evidence.notes.append("Its file leaves out some metrics, to protect small groups.")
    else:
        raise InputError(f"Run {stored[0].id} is a copy of a file that {files.HISTORY}/ has lost.")
    evidence.notes += notes
    if len(fingerprints) > 1:
        evidence.alterations.append("The run's records in MLflow, history/ or commits differ.")
    _check_history(evidence, copies, past)
    return evidence


def _prefix(id_or_mark: str) -> str | None:
    prefix = id_or_mark.rpartition("#")[2].strip().lower()
    return prefix if re.fullmatch("[0-9a-f]{4,32}", prefix) else None


def _matching(runs: list[PastRun], id_or_mark: str) -> list[PastRun]:
    prefix = _prefix(id_or_mark)
    if prefix is None:
        return []
    by_id = [run for run in runs if run.run.id.startswith(prefix)]
    if by_id and "#" not in id_or_mark:
        return by_id
    return [run for run in runs if run.fingerprint.startswith(prefix)]


def _find_in_store(id_or_mark: str) -> list[Run]:
    prefix = _prefix(id_or_mark)
    if prefix is None or not location.has_store():
        return []
    from equipoise.record.store import open_store

    with open_store(read_only=True) as store:
        by_id = [] if "#" in id_or_mark else store.with_id(prefix)
        return by_id or store.runs({FINGERPRINT: f"{prefix}%"}, deleted=True)


def _from_store(run: Run, scratch: Path, copies: list[PastRun]) -> Evidence:
    from equipoise.record.store import open_store

    with open_store(read_only=True) as store:
        store.download(run, scratch)
    evidence = Evidence(run)
    if not run.active:
        evidence.notes.append("The run has been deleted in MLflow.")
    try:
        evidence.entry = files.read_document(scratch / RECORD_FILE, Entry)
    except FileNotFoundError:
        if "verdict" not in run.tags:
            raise InputError(
                f"Run {run.id} is not an analysis. `equipoise compare` lists those."
            ) from None
        if not copies or copies[0].edited:
            evidence.unavailable.append(
                f"The run has lost its artifact {RECORD_FILE}, without which it cannot be rebuilt."
            )
            return evidence
        evidence.entry = copies[0].entry()
        evidence.notes.append(f"MLflow has lost the run's artifacts, so {files.HISTORY}/ was read.")
        _check_values(evidence, evidence.entry, copies[0].abridged)
        return evidence
    except ValidationError as error:
        evidence.unavailable.append(
            f"{RECORD_FILE} is damaged, or from a later release: {error.errors()[0]['loc']}."
        )
        return evidence
    _check_values(evidence, evidence.entry)
    _check_tags_and_artifacts(evidence, evidence.entry, scratch)
    return evidence


def _check_values(evidence: Evidence, entry: Entry, abridged: bool = False) -> None:
    """Check that the figures that people see in MLflow are those of the record."""
    run, recorded = evidence.run, entry.mlflow_metrics()
    shown = {key: value for key, value in run.metrics.items() if key in recorded or not abridged}
    evidence.alterations += _mismatches("metric", shown, recorded)
    evidence.alterations += _mismatches("parameter", run.params, mlflow_params(entry.used))
    if run.status != ("FAILED" if entry.failed else "FINISHED"):
        evidence.alterations.append(
            f"The run's status is {run.status}, but its verdict is {entry.metrics['verdict']}."
        )


def _check_tags_and_artifacts(evidence: Evidence, entry: Entry, logged: Path) -> None:
    tags = entry.mlflow_tags()
    shown = {key: evidence.run.tags.get(key) for key in tags}
    evidence.alterations += _mismatches("tag", shown, tags)
    for path in files.LOGGED:
        md5, copy = entry.hash_of(path), logged / path.name
        if md5 and not copy.exists():
            evidence.alterations.append(f"The run's artifact {path.name} is missing.")
        elif md5 and files.md5(copy) != md5:
            evidence.alterations.append(f"The run's artifact {path.name} is altered.")


def _check_history(evidence: Evidence, copies: list[PastRun], past: history.History) -> None:
    """Check that each of the run's files is as it was written."""
    fingerprints, ids = {run.fingerprint for run in copies}, {run.run.id for run in copies}
    edited = [
        name
        for name, run in past.edited.items()
        if run.fingerprint in fingerprints or run.run.id in {*ids, evidence.run.id}
    ]
    evidence.alterations += [f"{name} was edited after it was written." for name in edited]
    if not edited and copies and copies[0].edited:
        evidence.alterations.append(f"The run's file in {files.HISTORY}/ was committed edited.")


def _mismatches(
    noun: str, in_mlflow: Mapping[str, object], in_record: Mapping[str, object]
) -> list[str]:
    return [
        f"The {noun} {key} is {in_mlflow.get(key, 'absent')} in MLflow, but "
        f"{in_record.get(key, 'absent')} in {RECORD_FILE}."
        for key in sorted({*in_mlflow, *in_record})
        if in_mlflow.get(key) != in_record.get(key)
    ]
