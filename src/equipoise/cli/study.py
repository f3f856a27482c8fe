"""The command `equipoise study`."""

import math
from pathlib import Path

from equipoise.montecarlo.plan import plan_jobs, read_simulation
from equipoise.montecarlo.run import (
    log_simulation,
    refuse_to_overwrite,
    run_simulation,
    write_results,
)
from equipoise.spec.file import read_yaml
from equipoise.terminal.output import note, say, show_table

# Each measure's column has this heading and this format.
_MEASURES = {
    "bias": ("bias", "z.3f"),
    "relative_bias": ("|bias| %", ".1f"),
    "se": ("SE", ".3f"),
    "rmse": ("RMSE", ".3f"),
    "coverage": ("coverage", ".3f"),
    "withheld": ("withheld", ".2f"),
}


def compare_methods(
    path: Path, out: Path | None, workers: int | None, scheduler: str | None
) -> None:
    simulation = read_simulation(read_yaml(path))
    folder = out or path.with_name(f"{path.stem}-results")
    refuse_to_overwrite(folder)
    all_jobs = plan_jobs(simulation)
    replications = run_simulation(all_jobs, workers, scheduler)
    summary = write_results(replications, folder)
    rows = []
    for cell in summary.to_dict("records"):
        row = [cell["design"], cell["method"], f"{cell['n']:,}"]
        for measure, (_, style) in _MEASURES.items():
            value, error = cell[measure], cell[f"{measure}_mcse"]
            row.append("" if math.isnan(value) else f"{value:{style}} ({error:{style}})")
        rows.append(row)
    headings = [heading for heading, _ in _MEASURES.values()]
    show_table(["design", "method", "n", *headings], rows, text_columns=2)
    say(
        "Monte Carlo errors are in brackets. The measures include estimates that would be withheld."
    )
    if any(params["propensity"]["groups"] == "auto" for params in all_jobs[0].methods.values()):
        note(
            "propensity.groups: auto chose its groups by looking at the outcomes, so it is "
            "not blind."
        )
    refusals = replications.refusal.dropna()
    if not refusals.empty:
        note(f"{len(refusals):,} analyses gave no estimate. The first: {refusals.iloc[0]}")
    run_id = log_simulation(simulation, path.stem, summary, folder)
    say(f"Tables and plots are in {folder}. MLflow run {run_id}")
