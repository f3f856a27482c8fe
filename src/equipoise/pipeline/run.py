"""Prepares a study for a run, and runs it through DVC."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from equipoise.errors import InputError, counted, listing
from equipoise.migrations.study import upgrade_study
from equipoise.pipeline import dvc, lineage, params, results, stamp
from equipoise.record import backfill, history, ledger
from equipoise.record.attempts import Attempts
from equipoise.record.entry import FINGERPRINT
from equipoise.report import contents
from equipoise.spec.model import Spec
from equipoise.study import files, lock, plan_dependency


def upgrade(say: Callable[[str], None]) -> bool:
    """Bring the study's files up to date with this release, and return whether any changed."""
    changed = upgrade_study(contents.file_names(), say)
    if plan_dependency.update():
        say(f"Updated the dependency on {files.PROTOCOL} in {files.PIPELINE}. Commit that file.")
        return True
    return changed


def get_ready(changes: Mapping[str, Any]) -> Spec:
    """Apply the settings, and make sure that DVC will notice another environment."""
    try:
        spec = params.apply(changes)
    except InputError:
        if not changes and files.STAMP.exists():  # The file itself was edited, and is invalid.
            results.remove_estimate_and_report()
        raise
    stamp.check_environment()
    return spec


def write_missing_history(say: Callable[[str], None], colleagues_too: bool = False) -> bool:
    """Give history/ a file for each run that only the store has, and return whether it did."""
    spec = params.read()
    prepare = lock.stages().get("prepare")
    input_hash = prepare.inputs.get(spec.data.path, "") if prepare else ""
    runs = backfill.lacking_history(ledger.study_runs(input_hash, None), colleagues_too)
    if not runs:
        return False
    from equipoise.record.store import open_store

    with open_store(read_only=True) as store:
        lost = backfill.write_history(store, runs, spec.report.min_cell)
    if lost:
        say(f"Note: MLflow has lost the record of {listing(run.id[:8] for run in lost)}.")
    if written := len(runs) - len(lost):
        say(f"Wrote {counted(written, 'run')} from MLflow to {files.HISTORY}/. Commit that folder.")
    return bool(written)


def run_study(announce: Callable[[str], None]) -> list[str]:
    """Bring every stage up to date and make sure of the record. Return the stages that ran."""
    stages_run = dvc.repro(announce)
    if not {"report", "record"} <= set(stages_run) and (outdated := _outdated_outputs()):
        files.remove(*outdated)  # Removing an output reruns its stage.
        stages_run += dvc.repro(announce)
    return stages_run


def _outdated_outputs() -> list[Path]:
    """Find what DVC cannot see: that more was tried since the report, or that its run is lost."""
    receipt = files.read_json(files.RECEIPT)
    attempts, fingerprint = Attempts(*receipt["about"]), receipt["fingerprint"]
    if files.read_json(files.TALLY)["counted"] != attempts.digest():
        return [files.TALLY, files.RECEIPT]
    is_in_store = any(
        run.active and run.complete and run.tags[FINGERPRINT] == fingerprint
        for run in attempts.stored or ()
    )
    return [] if is_in_store and history.is_on_disk(fingerprint) else [files.RECEIPT]


def run_design(announce: Callable[[str], None]) -> list[str]:
    """Run the stages up to the verdict, report and record them, and return those that ran."""
    from equipoise.pipeline import current

    stages_run = dvc.repro(announce, "balance")
    spec = params.apply({})
    lineage.require_agreement("balance", spec)
    results.remove_estimate_and_report()
    announce("report")
    current.write_report(spec, design_only=True)
    announce("record")
    current.record(spec, design_only=True)
    return stages_run


def track_input(path: Path) -> None:
    """Give an input inside the study a pointer file, so that a colleague's `dvc pull` brings it."""
    if not path.resolve().is_relative_to(Path.cwd()):
        return
    path = path.resolve().relative_to(Path.cwd())
    stage_outputs = set(map(Path, lock.outputs()))
    for place in (path, *path.parents[:-1]):
        if place in stage_outputs or Path(f"{place}.dvc").exists():
            return
    if not any(path.rglob("*.dvc")):
        dvc.call("add", "--", path.as_posix())
