"""`equipoise sweep`."""

import json
import shlex
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from equipoise.core.verdict import worst_balance
from equipoise.errors import Withheld
from equipoise.pipeline import dvc, lineage
from equipoise.pipeline.current import make_entry
from equipoise.pipeline.run import get_ready, upgrade
from equipoise.record.entry import FINGERPRINT, RECORD_FILE, experiment_name
from equipoise.review.sweep import Trial, cohort, grid, run_trials
from equipoise.spec.file import read_yaml
from equipoise.spec.model import Spec
from equipoise.spec.resolve import resolve
from equipoise.study import files
from equipoise.study.steps import STEPS
from equipoise.terminal.output import progress, say, show_table, stage_progress
from equipoise.treatments.base import group_metric


def sweep_designs(axes: list[str], workers: int | None) -> None:
    with dvc.locked_study():
        upgrade(say)
        spec = get_ready({})
        trials = grid(axes, read_yaml(files.PARAMS))
        with stage_progress(list(STEPS)) as stage:
            dvc.repro(stage, "prepare")
        lineage.require_agreement("prepare", spec)
        with progress("Designs", len(trials)) as advance:
            trials = sorted(
                run_trials(trials, workers, advance), key=lambda trial: trial.rank(spec.estimand)
            )
        parent = _log(trials, spec, axes)
    arms = cohort().treatment.names
    sizes = ["ess"] if spec.data.dose else [group_metric("ess", arm) for arm in arms]
    worst = "max |correlation|" if spec.data.dose else "max |SMD|"
    header = ["Design", "estimand", "verdict", worst, "target kept"]
    rows = [_row(trial, sizes) for trial in trials if trial.metrics]
    show_table([*header, *(f"ESS {key[4:]}".strip() for key in sizes)], rows, text_columns=3)
    for trial in trials:
        if trial.problem:
            say(f"No design for {_settings(trial)}: {trial.problem}")
    say(f"The outcomes were not opened. The designs are under MLflow run {parent}.")
    if trials[0].rank(spec.estimand)[0]:
        raise Withheld("No design passes. Try other methods, terms or estimands.")
    say(f"To use the first: equipoise run {_settings(trials[0], '-S ')}".rstrip())


def _settings(trial: Trial, flag: str = "") -> str:
    written = {
        key: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for key, value in trial.changes.items()
    }
    return " ".join(flag + shlex.quote(f"{key}={value}") for key, value in written.items())


def _row(trial: Trial, sizes: list[str]) -> list[str]:
    found: dict[str, Any] = {**(trial.params or {}), **(trial.metrics or {})}
    return [
        _settings(trial) or "as in params.yaml",
        found["estimand"],
        found["verdict"],
        f"{worst_balance(found):.3f}",
        f"{found['target_kept']:.0%}",
        *(f"{found[key]:,.0f}" for key in sizes),
    ]


def _log(trials: list[Trial], spec: Spec, axes: list[str]) -> str:
    from equipoise.record.store import open_store

    read = cohort().flow[0]
    identity = files.digest([axes, spec.used(), lineage.input_hash(Path(spec.data.path))])
    with open_store() as store, TemporaryDirectory() as folder:
        experiment, listed = experiment_name(spec.data.treatment), " ".join(axes)
        tags = {FINGERPRINT: identity}
        parent = store.log(experiment, f"sweep {listed}"[:200], {"grid": listed[:6000]}, {}, tags)
        for trial in trials:
            if trial.params and trial.metrics:
                entry = make_entry(resolve(trial.params), trial.metrics, read, "prepare")
                entry = entry.model_copy(update={"parent": parent})
                files.write_document(Path(folder, RECORD_FILE), entry)
                store.log_entry(entry, Path(folder))
    return parent
