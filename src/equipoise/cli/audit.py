"""The command `equipoise audit`."""

from equipoise.errors import EquipoiseError
from equipoise.pipeline import dvc
from equipoise.study.steps import STEPS
from equipoise.terminal.output import note, say, stage_progress


def show_audit(run_id: str) -> None:
    dvc.require_study()
    from equipoise.review.audit import audit_run

    with stage_progress(list(STEPS)) as announce:
        audit = audit_run(run_id, announce)
    say(f"Run {audit.run.id}: {audit.run.name}")
    for remark in audit.notes:
        note(remark)
    if failure := audit.failure():
        raise EquipoiseError(failure)
    if audit.corrected_metrics:
        agreement = f"{audit.equal_metrics} results are the same, every effect among them"
    else:
        agreement = f"all {audit.equal_metrics} results are the same"
    say(f"The audit passed: {agreement}, and {audit.equal_artifacts} artifacts byte for byte.")
