"""`equipoise compare`."""

import json
from collections import Counter
from itertools import groupby
from typing import Any

from equipoise import files
from equipoise.errors import InputError
from equipoise.record import location
from equipoise.report import digits
from equipoise.spec.file import read_yaml
from equipoise.spec.resolve import resolve
from equipoise.terminal import say, show_table

_PLOTTED = 60


def compare_runs(as_json: bool, sweeps: bool) -> None:
    runs = _runs(sweeps)
    if as_json:
        print(json.dumps(runs, indent=2))
        return
    if not runs:
        raise InputError("No run is recorded for this study yet. `equipoise run` records one.")
    keys = list(dict.fromkeys(key for run in runs for key in run["params"]))
    header = ["Run", *keys, "verdict", "max |SMD|", "kept", "estimate (95% CI)"]
    named = [[run["run_id"][:8], *(run["params"].get(key, "") for key in keys)] for run in runs]
    rows = [[*name, *_outcome(run)] for name, run in zip(named, runs, strict=True)]
    show_table(header, rows, text_columns=len(keys) + 2)
    say(f"Forest plot: {_plot(runs[-_PLOTTED:])}")


def _runs(sweeps: bool) -> list[dict[str, Any]]:
    """Oldest first, each with only the parameters on which the runs that read them differ."""
    if not location.has_store():
        return []
    from equipoise.record.entry import DATA, DESIGN
    from equipoise.record.store import open_store

    with open_store(read_only=True) as store:
        runs = [run for run in store.runs({}) if DESIGN in run.tags and run.complete]
        runs = [run for run in runs if sweeps or "status" in run.tags]
    if location.server():  # which other studies may share
        treatment = resolve(read_yaml(files.PARAMS)).data.treatment
        runs = [run for run in runs if run.params["data.treatment"] == treatment]
    settings = [{**dict(sorted(run.params.items())), "data": run.tags[DATA][:8]} for run in runs]
    values = {pair for own in settings for pair in own.items()}
    differing = {key for key, count in Counter(key for key, _ in values).items() if count > 1}
    return [
        {
            "run_id": run.id,
            "name": run.name,
            "verdict": run.tags["verdict"],
            "status": run.tags.get("status", "design only"),
            "estimand": run.params["estimand"],
            "outcome": run.params["data.outcome"],
            "scale": run.params["estimate.scale"],
            "params": {key: value for key, value in own.items() if key in differing},
            "metrics": dict(sorted(run.metrics.items())),
        }
        for run, own in zip(runs, settings, strict=True)
    ]


def _outcome(run: dict[str, Any]) -> list[str]:
    from equipoise.core.estimate import Effect

    found = run["metrics"]
    effect = run["status"]
    if "estimate" in found:
        effect = "{} ({} to {})".format(*digits.effect_figures(Effect.model_validate(found)))
    largest = found.get("max_smd_after", float("inf"))
    return [run["verdict"], f"{largest:.3f}", f"{found['target_kept']:.0%}", effect]


def _plot(runs: list[dict[str, Any]]) -> str:
    from equipoise.report.plots import forest_plot
    from equipoise.report.style import drawing, rendered

    def label(run: dict[str, Any]) -> str:
        settings = (f"{key.split('.')[-1]}={value}" for key, value in run["params"].items())
        return " ".join([run["run_id"][:8], *settings])

    def measure(run: dict[str, Any]) -> tuple[str, str]:
        return run["outcome"], run["scale"]

    panels = []
    for (outcome, scale), alike in groupby(sorted(runs, key=measure), key=measure):
        rows = [(label(run), run["metrics"]) for run in alike]
        panels.append((f"{outcome}: {scale.replace('_', ' ')}", scale, rows))
    path = files.REPORT.with_name("compare.svg")
    with drawing():
        files.write_bytes(path, rendered(forest_plot(panels, room=70), "svg"))
    return str(path)
