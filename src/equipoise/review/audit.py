"""Rebuild a recorded analysis in a scratch folder, and compare.

A record supplies parameters and hashes only. The code that runs is the installed package's.
"""

import math
import shutil
from collections.abc import Callable, Mapping
from contextlib import chdir
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from pydantic import ValidationError

from equipoise.core import Estimates
from equipoise.errors import EquipoiseError, InputError, ResourceError
from equipoise.pipeline.stage import produce
from equipoise.record import corrections
from equipoise.record.entry import FILE, Entry, Run
from equipoise.record.store import open_store
from equipoise.review.objects import Altered, Missing, Objects
from equipoise.spec.model import SIMULATED, Spec
from equipoise.spec.resolve import resolve_blind
from equipoise.study import environment, files
from equipoise.study.steps import between


@dataclass
class Audit:
    run: Run
    altered: list[str] = field(default_factory=list)  # how MLflow, record and cache disagree
    unavailable: list[str] = field(default_factory=list)  # what the rebuild needs and lacks
    differences: list[str] = field(default_factory=list)  # between the record and the rebuild
    changed: str = ""  # what has changed since the run, and how to reproduce it
    notes: list[str] = field(default_factory=list)
    corrected: int = 0  # figures beside the effects that a later release has corrected
    numbers: int = 0  # rebuilt and found equal
    hashes: int = 0

    def failure(self) -> str | None:
        """Why it did not pass: the kind of cause, then each finding."""
        if self.altered or (self.differences and not self.changed):
            cause = "the record or its input was altered"
        elif self.unavailable:
            cause = "the run cannot be rebuilt"
        elif not self.differences:
            return None
        else:
            cause = f"the record and its input are intact, but {self.changed}"
        found = (*self.altered, *self.unavailable, *self.differences)
        return "\n".join([f"The audit failed: {cause}.", *(f"  - {line}" for line in found)])


def audit(run_id: str, step: Callable[[str], None]) -> Audit:
    with TemporaryDirectory(prefix="equipoise-audit-") as folder:
        scratch = Path(folder)
        with open_store(read_only=True) as store:
            found = Audit(store.find(run_id))
            store.download(found.run, scratch / "logged")
        entry = _read_entry(found, scratch / "logged" / FILE)
        if entry is None:
            return found
        # Format 1 published its figures unrounded.
        spec = resolve_blind({"report": {"min_cell": 0}} | entry.params)
        found.notes += ["The run has been deleted in MLflow."] * (not found.run.active)
        _compare_run(found, entry, spec, scratch / "logged")
        _compare_versions(found, entry)
        step("fetch")
        path = _fetch(found, entry, spec, scratch)
        if path:
            (scratch / "study").mkdir(exist_ok=True)
            with chdir(scratch / "study"):
                _rebuild(found, entry, spec.replace("data", path=path), step)
    return found


def _read_entry(found: Audit, path: Path) -> Entry | None:
    try:
        return files.read_document(path, Entry)
    except FileNotFoundError:
        if "verdict" not in found.run.tags:
            raise InputError(
                f"Run {found.run.id} is not an analysis. `equipoise compare` lists those."
            ) from None
        found.unavailable.append(
            f"The run has lost its artifact {FILE}, without which it cannot be rebuilt."
        )
    except ValidationError as error:
        found.unavailable.append(
            f"{FILE} is damaged, or from a later release: {error.errors()[0]['loc']}."
        )
    return None


def _differences(
    what: str, logged: Mapping[str, object], recorded: Mapping[str, object]
) -> list[str]:
    return [
        f"The {what} {key} is {logged.get(key, 'absent')} in MLflow, but "
        f"{recorded.get(key, 'absent')} in {FILE}."
        for key in sorted({*logged, *recorded})
        if logged.get(key) != recorded.get(key)
    ]


def _compare_run(found: Audit, entry: Entry, spec: Spec, logged: Path) -> None:
    """What people see in MLflow must be what the record says."""
    run, tags = found.run, entry.mlflow_tags()
    found.altered += _differences("metric", run.metrics, entry.mlflow_metrics())
    found.altered += _differences("parameter", run.params, entry.mlflow_params())
    found.altered += _differences("tag", {key: run.tags.get(key) for key in tags}, tags)
    used = spec.used() | {"format": 1}
    if changed := [key for key, value in entry.used.items() if used.get(key) != value]:
        found.altered.append(f"{FILE} gives two values for {', '.join(changed)}.")
    if entry.protocol and entry.protocol.plans:
        found.notes.append(" ".join([*entry.protocol.sentences(), *entry.protocol.deviations]))
    if run.status != ("FAILED" if entry.failed else "FINISHED"):
        found.altered.append(
            f"The run's status is {run.status}, but its verdict is {entry.metrics['verdict']}."
        )
    for path in files.LOGGED:
        digest, copy = entry.hash_of(path), logged / path.name
        if digest and not (copy.exists() and files.md5(copy) == digest):
            found.altered.append(
                f"The run's artifact {path.name} is {'altered' if copy.exists() else 'missing'}."
            )


def _compare_versions(found: Audit, entry: Entry) -> None:
    installed, then = environment.versions(), entry.versions.get("equipoise", "")
    others = [name for name, version in entry.versions.items() if installed.get(name) != version]
    found.notes += [
        f"{at} was {entry.versions[at]}, and is now {installed.get(at)}." for at in others
    ]
    causes = ["other package versions give other numbers"] * bool(set(others) - {"equipoise"})
    if environment.code() != entry.code:
        now, before = map(corrections.release_order, (installed["equipoise"], then))
        causes.insert(
            0, "the method has been corrected since" if now > before else "other code is installed"
        )
        found.notes += ["Equipoise has the same version number as then, but other code."] * (
            now == before
        )
    if causes:
        remedy = f"To reproduce the recorded numbers, install Equipoise {then}"
        found.changed = f"{', or '.join(causes)}. {remedy}, with the recorded packages"


def _fetch(found: Audit, entry: Entry, spec: Spec, scratch: Path) -> str | None:
    """Check the cached artifacts, put the input in the scratch study, and return its path."""
    objects, absent = Objects(files.home()), []
    for number, (name, digest) in enumerate(entry.artifacts.items()):
        try:
            objects.fetch(digest, scratch / "cached" / str(number))
        except Missing:
            absent.append(name)
        except Altered as error:
            found.altered.append(f"The cached artifact {name} is altered: {error}.")
        shutil.rmtree(scratch / "cached", ignore_errors=True)
    if absent:
        found.notes.append(f"In neither DVC's cache nor a remote: {', '.join(absent)}.")
    simulated, name = spec.data.path == SIMULATED, Path(spec.data.path).name
    path: str | None = SIMULATED if simulated else f"input/{name}"
    try:
        if entry.data.endswith(".dir"):
            objects.fetch(entry.hash_of(files.SOURCE) or entry.data, scratch / "study/input")
        else:
            objects.fetch(entry.data, scratch / "study" / str(path))
    except (Missing, Altered) as error:
        if not (simulated and isinstance(error, Missing)):
            advice = (
                " Whoever has it must run `equipoise keep`." if isinstance(error, Missing) else ""
            )
            kind = found.unavailable if isinstance(error, Missing) else found.altered
            kind.append(f"The input {spec.data.path} cannot be had: {error}.{advice}")
            path = None
    found.notes += [
        f"Could not read {place}: {reason}" for place, reason in objects.unreachable.items()
    ]
    return path


def _rebuild(found: Audit, entry: Entry, spec: Spec, announce: Callable[[str], None]) -> None:
    first = "prepare" if Path(spec.data.path).exists() else "simulate"
    rebuilt: dict[str, object] = {}
    # A sweep and `equipoise design` end with the verdict.
    for step in between(first, "estimate" if entry.hash_of(files.EFFECT) else "balance"):
        announce(step.name)
        try:
            produce(step, spec)
        except ResourceError:
            raise
        except EquipoiseError as error:
            found.differences.append(f"The stage {step.name} now fails: {error}")
            return
        rebuilt |= files.read_json(step.metrics) if step.metrics else {}
    if entry.metrics.get("status") == "design":
        rebuilt |= Estimates.of_design(
            spec.estimand, files.read_json(files.ADJUST_METRICS)
        ).metrics()
    then = entry.versions.get("equipoise", "")
    since = corrections.since(then, entry.used) if found.changed else []
    for key, recorded in entry.metrics.items():
        now = rebuilt.get(key, "absent")
        # Processors differ in the last bits.
        if now == recorded or (
            isinstance(now, float)
            and isinstance(recorded, float)
            and math.isclose(now, recorded, rel_tol=1e-7, abs_tol=1e-9)
        ):
            found.numbers += 1
            continue
        difference = f"{key} was recorded as {recorded}, but is rebuilt as {now}"
        if known := next((at for at in since if at.spares_effects(key)), None):
            found.corrected += 1
            found.notes.append(
                f"{difference}: since {known.release}, {known.what}. "
                f"Equipoise {then} reproduces it."
            )
        else:
            found.differences.append(f"{difference}.")
    if found.differences:
        found.notes += [f"Since {at.release}, {at.what}." for at in since if not at.metrics]
    written = {path.as_posix() for step in between(first, "estimate") for path in step.writes}
    names = [name for name in entry.artifacts if name in written and Path(name).is_file()]
    differing = [name for name in names if files.md5(Path(name)) != entry.artifacts[name]]
    found.hashes = len(names) - len(differing)
    if differing:
        cause = "as other versions or processors can cause"
        found.notes.append(f"Rebuilt with other bytes, {cause}: {', '.join(differing)}.")
