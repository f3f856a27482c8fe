"""`equipoise keep`."""

from pathlib import Path

from equipoise.errors import EquipoiseError, counted, listing
from equipoise.pipeline import dvc
from equipoise.review.keep import FOLDER, keep
from equipoise.review.objects import Objects
from equipoise.review.runs import recorded_runs
from equipoise.study import files
from equipoise.terminal.output import say


def keep_inputs() -> None:
    with dvc.exclusive(say):
        pointers, lost = keep(recorded_runs(sweeps=True))
        say(f"{counted(len(pointers), 'input')} in {FOLDER} will outlast `dvc gc`. Commit them.")
        if pointers and Objects(files.home()).has_default_remote:
            dvc.call("dvc", "push", "--", *map(str, pointers), cwd=Path())
            say("They are in the remote too.")
        elif pointers:
            say("The study has no default remote, so nothing was sent.")
    if lost:
        raise EquipoiseError(
            f"The input of {listing(run.id[:8] for run in lost)} is in neither DVC's cache nor a "
            "remote. Whoever made those runs must run `equipoise keep`."
        )
