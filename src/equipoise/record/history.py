"""Keeps one small file for each run in history/, so that the record travels in git.

A file is written once, under a name that no other writer can choose, so branches never conflict.
A run that any commit of any branch has held stays in the history, whatever is checked out.
"""

import hashlib
import json
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from time import time
from typing import Any, Self

from pydantic import AwareDatetime

from equipoise.core.document import Document
from equipoise.migrations.records import metrics_for_history
from equipoise.record.entry import Entry, Run, mlflow_params
from equipoise.study import files, git

_MARK_LENGTH = 12  # A file's name has this much of its run's fingerprint.


class Label(Document):
    """What a run is known by. These stay as they were, even if its metrics are abridged."""

    id: str  # MLflow's id, or the start of the fingerprint if no store had the run
    name: str
    started: AwareDatetime
    fingerprint: str
    result: str


class PastRun(Entry):
    """The content of a file in history/. Its fields are stored, so they keep their names."""

    run: Label
    abridged: bool = False  # whether metrics were left out to protect small groups
    unfinished: bool = False  # whether the run stopped between its estimate and its record
    edited: bool = False  # This is not stored: it is set if the file fails its checksum.

    @classmethod
    def of(cls, entry: Entry, run: Run | None = None, seconds: float | None = None) -> Self:
        """Label a record as MLflow has its run. Without one, its time is `seconds`, or now."""
        label = Label(
            id=run.id if run else entry.fingerprint[:32],
            name=run.name if run else entry.name(),
            started=datetime.fromtimestamp(run.started / 1000 if run else seconds or time(), UTC),
            fingerprint=entry.fingerprint,
            result=entry.result_digest,
        )
        return cls(run=label, **dict(entry))

    @property
    def result_digest(self) -> str:
        return self.run.result

    @property
    def fingerprint(self) -> str:
        return self.run.fingerprint

    def preference(self) -> tuple[object, ...]:
        """Sort the files of one run: the intact and complete first, and then the earliest."""
        return self.edited, self.unfinished, self.abridged, self.run.started

    def entry(self) -> Entry:
        """Return the record alone, whose hashes follow from its content and not from its label."""
        return Entry(**{name: getattr(self, name) for name in Entry.model_fields})

    def keeping_to(self, min_cell: int) -> Self:
        """Leave out the metrics that today's rule for small groups might not allow."""
        kept = metrics_for_history(self.metrics, self.used, self.release, min_cell)
        if kept == self.metrics:
            return self
        return self.model_copy(update={"metrics": kept, "abridged": True})

    def as_run(self, with_values: bool = False) -> Run:
        """Return the run as MLflow would list it, with or without its parameters and metrics."""
        return Run(
            id=self.run.id,
            name=self.run.name,
            status="FAILED" if self.failed else "FINISHED",
            active=True,
            started=round(self.run.started.timestamp() * 1000),
            tags=self.mlflow_tags(),
            params=mlflow_params(self.used) if with_values else {},
            metrics=self.mlflow_metrics() if with_values else {},
            edited=self.edited,
        )


@dataclass
class History:
    files: list[PastRun] = field(default_factory=list)  # from the disk and from git's commits
    edited: dict[str, PastRun] = field(default_factory=dict)  # by the name of the file on disk
    unreadable: list[str] = field(default_factory=list)

    @property
    def runs(self) -> list[PastRun]:
        """Each run once, oldest first. Of its files, the preferred one stands for it."""
        by_fingerprint: dict[str, PastRun] = {}
        for past in sorted(self.files, key=PastRun.preference):
            by_fingerprint.setdefault(past.fingerprint, past)
        return sorted(by_fingerprint.values(), key=lambda past: past.run.started)


def read() -> History:
    """Read the files on disk, and those that any commit has had."""
    history, contents = History(), []
    for path in _files_in(files.HISTORY):
        contents.append(path.read_bytes())
        name, past = f"{files.HISTORY}/{path.name}", _parse(contents[-1])
        if past is None:
            history.unreadable.append(name)
            continue
        history.files.append(past)
        if past.edited:
            history.edited[name] = past
    committed = git.committed_versions(files.HISTORY, ".json", known=contents)
    history.files += filter(None, map(_parse, committed))
    return history


def unrecorded() -> list[PastRun]:
    """Return the estimates that were made here, but whose runs have not been recorded."""
    return _parsed(_files_in(files.UNRECORDED))


def is_on_disk(fingerprint: str, unfinished: bool = False) -> bool:
    """Return whether history/ has an intact file of this run. It may be `unfinished` if so."""
    candidates = _files_in(files.HISTORY, f"*-{fingerprint[:_MARK_LENGTH]}-*.json")
    intact = [past for past in _parsed(candidates) if not past.edited]
    return any(past.fingerprint == fingerprint and past.unfinished <= unfinished for past in intact)


def without_a_file(fingerprints: set[str]) -> set[str]:
    """Return those of these runs that are in history/ neither on disk nor in any commit."""
    names = [path.name for path in _files_in(files.HISTORY)]
    marks = {part for name in names for part in name.split("-")}
    unmarked = {each for each in fingerprints if each[:_MARK_LENGTH] not in marks}
    if unmarked:  # The names nearly always suffice, and spare reading every file.
        unmarked -= {past.fingerprint for past in read().files}
    return unmarked


def add(past: PastRun) -> None:
    """Give the run a file in history/, unless it has one."""
    if not is_on_disk(past.fingerprint, past.unfinished):
        _write(past, files.HISTORY)


def note_unrecorded(entry: Entry) -> None:
    """Note an estimate as soon as it can be seen, in case its run is never finished."""
    _write(PastRun.of(entry).model_copy(update={"unfinished": True}), files.UNRECORDED)


def settle_unrecorded(recorded_results: Iterable[str], min_cell: int) -> None:
    """Move each noted estimate to history/, unless a finished run has the same result."""
    recorded = set(recorded_results)
    for path in _files_in(files.UNRECORDED):
        for past in _parsed([path]):
            if past.result_digest not in recorded:
                add(past.keeping_to(min_cell))
                recorded.add(past.result_digest)
        path.unlink(missing_ok=True)


def _files_in(folder: Path, pattern: str = "[!.]*.json") -> list[Path]:
    return sorted(filter(Path.is_file, (files.home() / folder).glob(pattern)))


def _write(past: PastRun, folder: Path) -> None:
    record = past.model_dump(mode="json", exclude={"edited"})
    # The time of writing makes the checksum, and so the name, differ from any other writer's.
    content = {"run": record.pop("run"), **record, "written": datetime.now(UTC).isoformat()}
    checksum = _checksum(content)
    name = f"{past.run.started:%Y%m%d-%H%M%S}-{past.fingerprint[:_MARK_LENGTH]}-{checksum[:6]}.json"
    files.write_json(files.home() / folder / name, content | {"checksum": checksum})


def _checksum(content: dict[str, Any]) -> str:
    """Hash the values and their order, but not the layout, which git or an editor may change."""
    return hashlib.sha256(json.dumps(content).encode()).hexdigest()


def _parsed(paths: Iterable[Path]) -> list[PastRun]:
    runs = []
    for path in paths:
        with suppress(FileNotFoundError):  # Another process may just have settled it.
            runs.append(_parse(path.read_bytes()))
    return list(filter(None, runs))


def _parse(text: bytes) -> PastRun | None:
    """Return the run in a file, or None if the file is damaged or is not a run's."""
    try:
        content = json.loads(text)
        if not isinstance(content, dict):
            return None
        edited = content.pop("checksum", None) != _checksum(content)
        past = PastRun.model_validate(content | {"edited": edited})
    except ValueError:
        return None
    return past if past.has_essentials else None
