"""`equipoise design` and `equipoise register`."""

from equipoise.cli.run import reproduce, summarise
from equipoise.errors import counted
from equipoise.pipeline import dvc
from equipoise.pipeline.run import get_ready, run_design
from equipoise.pipeline.upgrade import upgrade
from equipoise.study import files
from equipoise.terminal.output import say


def design_here(settings: list[str]) -> None:
    with dvc.exclusive(say):
        summarise(reproduce(settings, run_design, opened=False)[0], opened=False)


def register_here(reason: str | None) -> None:
    from equipoise.review.register import register

    with dvc.exclusive(say):
        upgrade(say)
        plan = register(get_ready({}), reason)
    say(f"Registered on {plan.registered}, in {files.PROTOCOL} and in MLflow. Commit that file.")
    if plan.estimates_seen:
        seen = counted(plan.estimates_seen, "estimate")
        say(f"Note: this comes after {seen} had been seen, and every report will say so.")
