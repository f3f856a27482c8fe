"""`equipoise compare`."""

import gc
import json
import re
from collections import Counter
from itertools import groupby
from typing import Any

from equipoise.core.verdict import worst_balance
from equipoise.errors import InputError
from equipoise.record.entry import DATA, Run
from equipoise.report import digits
from equipoise.review.runs import recorded_runs
from equipoise.study import files
from equipoise.terminal.output import say, show_table

_SHOWN = 60


def compare_runs(as_json: bool, sweeps: bool, last: int | None) -> None:
    last = last or (None if as_json else _SHOWN)
    gc.disable()  # MLflow makes an object of every value, and collecting them doubles its time
    runs = _described(recorded_runs(sweeps, last))
    if as_json:
        print(json.dumps(runs, indent=2))
        return
    if not runs:
        raise InputError("No run is recorded for this study yet. `equipoise run` records one.")
    keys = list(dict.fromkeys(key for run in runs for key in run["params"]))
    dosed = any("max_correlation_after" in run["metrics"] for run in runs)
    header = [
        "Run",
        *keys,
        "verdict",
        "max |SMD|" + " or correlation" * dosed,
        "kept",
        "estimate (95% CI)",
    ]
    named = [[_mark(run), *(run["params"].get(key, "") for key in keys)] for run in runs]
    rows = [[*name, *_outcome(run)] for name, run in zip(named, runs, strict=True)]
    show_table(header, rows, text_columns=len(keys) + 2)
    if len(runs) == last:
        say(f"These are the latest {last:,} runs. --last sets how many.")
    if files.COMPARISON.exists() and b"95%" not in files.COMPARISON.read_bytes():
        say(f"No forest plot: {files.COMPARISON} is another picture, and was left alone.")
        return
    try:
        say(f"Forest plot: {_plot(runs[-_SHOWN:])}")
    except OSError as error:
        say(f"No forest plot: {files.COMPARISON} cannot be written: {error.strerror}.")


def _described(runs: list[Run]) -> list[dict[str, Any]]:
    """Each with only the parameters on which the runs that read them differ."""
    settings = [{**dict(sorted(run.params.items())), "data": run.tags[DATA][:8]} for run in runs]
    values = {pair for own in settings for pair in own.items()}
    differing = {key for key, count in Counter(key for key, _ in values).items() if count > 1}
    return [
        {
            "run_id": run.id,
            "name": run.name,
            "verdict": run.tags["verdict"],
            "status": run.tags.get("status", "design only"),
            "protocol": run.tags.get("protocol", "none"),
            "deleted": not run.active,
            "estimand": run.params["estimand"],
            "outcome": run.params["data.outcome"],
            "scale": run.params["estimate.scale"],
            "params": {key: value for key, value in own.items() if key in differing},
            "metrics": dict(sorted(run.metrics.items())),
        }
        for run, own in zip(runs, settings, strict=True)
    ]


def _mark(run: dict[str, Any]) -> str:
    return run["run_id"][:8] + " (deleted)" * run["deleted"]


def _outcome(run: dict[str, Any]) -> list[str]:
    from equipoise.core.estimate import Effect

    found = run["metrics"]
    effects = (
        f"{name}{': ' * bool(name)}"
        + "{} ({} to {})".format(*digits.effect_figures(Effect.model_validate(own)))
        for name, own in _effects(found).items()
    )
    shown = "\n".join(effects) or run["status"]
    return [run["verdict"], f"{worst_balance(found):.3f}", f"{found['target_kept']:.0%}", shown]


def _effects(metrics: dict[str, float]) -> dict[str, dict[str, float]]:
    """A run's one effect, under no name, or its contrasts."""
    if "estimate" in metrics:
        return {"": metrics}
    names = [at[1] for key in metrics if (at := re.fullmatch(r"contrast\.(.+)\.naive", key))]
    return {
        name: {key.removeprefix(f"contrast.{name}."): value for key, value in metrics.items()}
        for name in names
    }


def _plot(runs: list[dict[str, Any]]) -> str:
    from equipoise.report.effect_plots import forest_plot
    from equipoise.report.style import drawing, rendered

    def label(run: dict[str, Any]) -> str:
        settings = (f"{key.split('.')[-1]}={value}" for key, value in run["params"].items())
        return " ".join([_mark(run), *settings])

    def measure(run: dict[str, Any]) -> tuple[str, str]:
        return run["outcome"], run["scale"]

    panels = []
    for (outcome, scale), alike in groupby(sorted(runs, key=measure), key=measure):
        rows = [
            (f"{label(run)} {name}".strip(), own)
            for run in alike
            for name, own in (_effects(run["metrics"]) or {"": {}}).items()
        ]
        panels.append((f"{outcome}: {scale.replace('_', ' ')}", scale, rows))
    path = files.COMPARISON
    with drawing():
        files.write_bytes(path, rendered(forest_plot(panels, room=3.8), "svg"))
    return str(path)
