"""`equipoise audit`."""

from equipoise.cli.run import stage_progress
from equipoise.errors import EquipoiseError, InputError
from equipoise.pipeline import dvc
from equipoise.record import location
from equipoise.terminal.output import say


def audit_run(run_id: str) -> None:
    dvc.require_study()
    if not location.has_store():
        raise InputError(
            "This study has no mlflow.db. If its runs are on a server, set MLFLOW_TRACKING_URI."
        )
    from equipoise.review.audit import audit

    with stage_progress() as step:
        found = audit(run_id, step)
    say(f"Run {found.run.id}: {found.run.name}")
    for note in found.notes:
        say(f"Note: {note}")
    if failure := found.failure():
        raise EquipoiseError(failure)
    same = f"all {found.numbers} results are the same"
    if found.corrected:
        same = f"{found.numbers} results are the same, every effect among them"
    say(f"The audit passed: {same}, and {found.hashes} artifacts byte for byte.")
