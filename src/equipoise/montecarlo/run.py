"""Running a simulation: finished jobs are kept on disk, so a killed one resumes."""

from dataclasses import asdict
from pathlib import Path

import numpy as np
import pandas as pd
from filelock import FileLock

from equipoise.errors import InputError, listing
from equipoise.montecarlo.plan import Job, Simulation
from equipoise.montecarlo.replicate import replicate
from equipoise.montecarlo.summary import CELL, summarise
from equipoise.numerics.workers import completed
from equipoise.record.entry import FINGERPRINT, metric_key
from equipoise.report.spreadsheet import csv_text
from equipoise.study import environment, files
from equipoise.terminal.output import progress

_HEADER = b"design,n,method,replication,"


def run_jobs(everything: list[Job], workers: int | None, scheduler: str | None) -> pd.DataFrame:
    """A row for each replication of each method."""
    installed = environment.installed()
    folder = files.home() / files.STATE / "montecarlo"
    folder.mkdir(parents=True, exist_ok=True)
    files.write_text(folder / ".gitignore", "*\n")

    def saved(job: Job) -> Path:
        return folder / f"{files.digest([asdict(job), installed])}.json"

    with FileLock(folder / "study.lock"):
        waiting = [job for job in everything if not saved(job).exists()]
        with progress("Replications", sum(len(job.replications) for job in everything)) as advance:
            advance(sum(len(job.replications) for job in everything if saved(job).exists()))
            for job, rows in completed(replicate, waiting, workers, scheduler):
                files.write_json(saved(job), {"rows": rows})
                advance(len(job.replications))
    table = pd.DataFrame([row for job in everything for row in files.read_json(saved(job))["rows"]])
    if table.estimate.isna().all():
        raise InputError(
            f"No replication gave an estimate. The first was refused: {table.refusal[0]}"
        )
    return table


def require_room(folder: Path) -> None:
    """Only a folder that holds an earlier comparison's results is written over."""
    from equipoise.montecarlo.plots import MEASURES

    names = ["replications.csv", "summary.csv", *(f"{measure}.svg" for measure in MEASURES)]
    taken = [folder / name for name in names if (folder / name).exists()]
    first = folder / names[0]
    if taken and not (first.exists() and first.read_bytes().startswith(_HEADER)):
        raise InputError(f"The results would replace {listing(taken)}. Choose another --out.")


def write_results(rows: pd.DataFrame, folder: Path) -> pd.DataFrame:
    from equipoise.montecarlo.plots import MEASURES, measure_plot
    from equipoise.report.style import drawing, rendered

    summary = summarise(rows)
    for name, table in (("replications", rows.drop(columns="ratio")), ("summary", summary)):
        files.write_text(folder / f"{name}.csv", csv_text(table.to_dict("records")))
    with drawing():
        for measure in MEASURES:
            plot = measure_plot(summary, measure)
            files.write_bytes(folder / f"{measure}.svg", rendered(plot, "svg"))
    return summary


def log_simulation(simulation: Simulation, name: str, summary: pd.DataFrame, folder: Path) -> str:
    from equipoise.montecarlo.plots import MEASURES
    from equipoise.record.store import open_store

    metrics = {
        metric_key(".".join(map(str, (measure, *cell)))): float(value)
        for cell, row in summary.set_index(CELL).iterrows()
        for measure, value in row.items()
        if np.isfinite(value)
    }
    params = simulation.model_dump(mode="json")
    tags = {
        FINGERPRINT: files.digest([params, {key: f"{value:.8g}" for key, value in metrics.items()}])
    }
    tags |= {f"version.{package}": version for package, version in environment.versions().items()}
    artifacts = [folder / "summary.csv", *(folder / f"{measure}.svg" for measure in MEASURES)]
    with open_store() as store:
        settings = {key: str(value)[:6000] for key, value in params.items()}
        return store.log("equipoise study", name, settings, metrics, tags, artifacts)
