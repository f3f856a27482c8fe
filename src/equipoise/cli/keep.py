"""The command `equipoise keep`."""

from equipoise.errors import EquipoiseError, counted, listing
from equipoise.pipeline import dvc
from equipoise.review.keep import KEPT_INPUTS, keep
from equipoise.review.objects import DvcObjects
from equipoise.review.runs import recorded_runs
from equipoise.study import files
from equipoise.terminal.output import say


def keep_inputs() -> None:
    with dvc.locked_study():
        pointers, runs_without_input = keep(recorded_runs(sweeps=True))
        inputs = counted(len(pointers), "input")
        say(f"{inputs} in {KEPT_INPUTS} will outlast `dvc gc`. Commit them.")
        if pointers and DvcObjects(files.home()).has_default_remote:
            dvc.call("push", "--", *map(str, pointers))
            say("They are in the remote too.")
        elif pointers:
            say("The study has no default remote, so nothing was sent.")
    if runs_without_input:
        raise EquipoiseError(
            f"The input of {listing(run.id[:8] for run in runs_without_input)} is in neither DVC's "
            "cache nor a remote. Whoever made those runs must run `equipoise keep`."
        )
