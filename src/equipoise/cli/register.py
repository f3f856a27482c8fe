"""The command `equipoise register`."""

from equipoise.errors import counted
from equipoise.pipeline import dvc
from equipoise.pipeline.run import get_ready, upgrade
from equipoise.review.register import register
from equipoise.review.runs import write_missing_history
from equipoise.study import files
from equipoise.terminal.output import note, say


def register_plan(reason: str | None) -> None:
    with dvc.locked_study():
        upgrade(say)
        spec = get_ready({})
        write_missing_history(say)
        plan = register(spec, reason, note)
    say(
        f"Registered on {plan.registered}, in {files.PROTOCOL} and in MLflow. Commit that file, "
        f"and {files.PIPELINE}."
    )
    if plan.estimates_seen:
        seen = counted(plan.estimates_seen, "estimate")
        note(f"this comes after {seen} had been seen, and every report will say so.")
