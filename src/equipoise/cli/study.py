"""`equipoise study`."""

from pathlib import Path

from equipoise.montecarlo.plan import jobs, read_simulation
from equipoise.montecarlo.run import log_simulation, require_room, run_jobs, write_results
from equipoise.spec.file import read_yaml
from equipoise.terminal.output import say, show_table

_SHOWN = {"bias": "z.3f", "relative_bias": ".1f"}
_SHOWN |= {"se": ".3f", "rmse": ".3f", "coverage": ".3f", "withheld": ".2f"}


def compare_methods(
    path: Path, out: Path | None, workers: int | None, scheduler: str | None
) -> None:
    simulation = read_simulation(read_yaml(path))
    folder = out or path.with_name(f"{path.stem}-results")
    require_room(folder)
    everything = jobs(simulation)
    rows = run_jobs(everything, workers, scheduler)
    summary = write_results(rows, folder)
    shown = []
    for cell in summary.to_dict("records"):
        found = (f"{cell[key]:{at}} ({cell[f'{key}_mcse']:{at}})" for key, at in _SHOWN.items())
        figures = (figure.replace("nan (nan)", "") for figure in found)
        shown.append([cell["design"], cell["method"], f"{cell['n']:,}", *figures])
    header = ["design", "method", "n", "bias", "|bias| %", "SE", "RMSE", "coverage", "withheld"]
    show_table(header, shown, text_columns=2)
    say(
        "Monte Carlo errors are in brackets. The measures include estimates that would be withheld."
    )
    if any(params["propensity"]["groups"] == "auto" for params in everything[0].methods.values()):
        say(
            "Note: propensity.groups: auto chose its groups by looking at the outcomes, so it is "
            "not blind."
        )
    if len(refused := rows.refusal.dropna()):
        say(f"Note: {len(refused):,} analyses gave no estimate. The first: {refused.iloc[0]}")
    run_id = log_simulation(simulation, path.stem, summary, folder)
    say(f"Tables and plots are in {folder}. MLflow run {run_id}")
