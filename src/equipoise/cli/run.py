"""`equipoise run`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from equipoise.errors import EquipoiseError, Withheld
from equipoise.pipeline import dvc, results
from equipoise.pipeline.run import get_ready, run_study, track_input
from equipoise.pipeline.upgrade import upgrade
from equipoise.spec.file import parse_setting
from equipoise.spec.model import Spec
from equipoise.study import files
from equipoise.study.steps import STEPS
from equipoise.terminal.output import console, say


@contextmanager
def stage_progress() -> Iterator[dvc.Say]:
    """A bar that names the running stage, or a line for each where there is no terminal."""
    out = console(stderr=True)
    if not out.is_terminal:
        yield lambda stage: say(f"> {stage}", stderr=True)
        return
    from rich import progress

    stages = list(STEPS)
    name = progress.TextColumn("{task.description:<10}", markup=False)
    columns = progress.SpinnerColumn(), name, progress.BarColumn(), progress.TimeElapsedColumn()
    with progress.Progress(*columns, console=out, transient=True) as bar:
        task = bar.add_task("starting", total=len(stages))
        yield lambda stage: bar.update(
            task, description=stage, completed=stages.index(stage) if stage in stages else 0
        )


def run_here(settings: list[str]) -> None:
    with dvc.exclusive(say):
        spec, ran = reproduce(settings, run_study, opened=True)
        if not ran:
            say("Nothing has changed since the last run.\n")
        summarise(spec, opened=True)


def reproduce(
    settings: list[str], run: Callable[[dvc.Say], list[str]], opened: bool
) -> tuple[Spec, list[str]]:
    """Also returns the stages that ran. A failed verdict is summarised before it is raised."""
    changes = dict(map(parse_setting, settings))
    upgrade(say)
    try:
        with results.undone_if_rejected() if changes else nullcontext():
            spec = get_ready(changes)
            with stage_progress() as progress:
                ran = run(progress)
    except EquipoiseError as failure:
        if failure.status == Withheld.status and files.REPORT.exists():
            track_input(spec)
            summarise(spec, opened)
        raise
    track_input(spec)
    return spec, ran


def summarise(spec: Spec, opened: bool) -> None:
    from equipoise.cli.findings import show_findings
    from equipoise.pipeline.current import read_findings, standing

    show_findings(findings := read_findings(spec, opened))
    if files.PROTOCOL.exists() and (plan := standing(spec, findings.verdict.flow[0])):
        say("\n  - ".join([" ".join(plan.sentences()), *plan.deviations]))
    say(f"Report: {files.REPORT}")
