"""Reads the run that is on disk, and does the last two stages: its report and its record."""

import os
from pathlib import Path

from equipoise.core import Estimates, Findings, Metrics, Profile, Titles, Verdicts
from equipoise.core.attrition import FlowStep
from equipoise.errors import EquipoiseError, StoreError, Withheld
from equipoise.migrations.records import added_defaults
from equipoise.numerics import environment
from equipoise.pipeline import changes, lineage, params, results, source, stamp
from equipoise.record import ledger, location, outbox, protocol
from equipoise.record.entry import PLAN, Entry
from equipoise.record.identity import design_digests, people_digest
from equipoise.record.tally import tally
from equipoise.report import advice, words
from equipoise.report.study import Plan, Study
from equipoise.spec.model import Spec
from equipoise.study import files, git


def read_findings(spec: Spec, design_only: bool) -> Findings:
    verdicts = files.read_document(files.VERDICT, Verdicts)
    design = files.read_json(files.ADJUST_METRICS)
    if design_only:
        estimates = Estimates.of_design(spec.estimand, design)
    else:
        estimates = files.read_document(files.EFFECT, Estimates)
    return Findings(spec, design, verdicts, estimates, files.read_document(files.TITLES, Titles))


def plan_standing(spec: Spec, rows_read: FlowStep) -> protocol.Standing | None:
    """Compare the run with the registered plan, if there is one."""
    input_path = Path(spec.data.path)
    people = people_digest(spec.data.treatment, rows_read.counts.values())
    try:
        runs = ledger.study_runs(lineage.input_hash(input_path), people)
    except StoreError:
        runs = []
    digests_in_mlflow = [run.tags[PLAN] for run in runs if PLAN in run.tags]
    if not (digests_in_mlflow or protocol.path().exists()):
        return None  # This spares hashing the input.
    return protocol.standing(spec, source.content_hash(input_path), digests_in_mlflow)


def make_entry(spec: Spec, metrics: Metrics, rows_read: FlowStep, last_stage: str) -> Entry:
    """Return the record of an analysis whose artifacts are those of the stages up to this one."""
    return Entry(
        params=spec.model_dump(mode="json"),
        used=spec.used(),
        added_defaults=added_defaults(spec),
        metrics=files.json_safe(metrics),
        data=lineage.input_hash(Path(spec.data.path)),
        artifacts=lineage.artifact_hashes(last_stage),
        versions=environment.versions(),
        code=environment.code_digest(),
        commit=git.head(),
        uncommitted=git.analysis_is_uncommitted(),
        designs=design_digests(spec),
        protocol=plan_standing(spec, rows_read),
        people=people_digest(spec.data.treatment, rows_read.counts.values()),
        dvc_experiment=os.environ.get("DVC_EXP_NAME"),
    )


def read_study(spec: Spec, design_only: bool) -> tuple[Study, Entry]:
    """Return all that a report or manuscript shows of the run, and the run's record."""
    findings = read_findings(spec, design_only)
    last_stage = "balance" if design_only else "estimate"
    entry = make_entry(spec, findings.metrics(), findings.verdict.flow[0], last_stage)
    commit = entry.commit or "none"
    if entry.uncommitted:
        commit += ", with uncommitted changes"
    provenance = {
        "MLflow run": entry.name(),
        "Data": f"{spec.data.path}, md5 {entry.data}",
        "Git commit at the start": commit,
        "Software": environment.describe(entry.versions),
    }
    plan = Plan(entry.protocol.summary(), entry.protocol.deviations) if entry.protocol else None
    profile = files.read_document(files.PROFILE, Profile)
    return Study(findings, profile, provenance, tally(entry), plan), entry


def write_report(spec: Spec, design_only: bool = False) -> None:
    study, entry = read_study(spec, design_only)
    dvc_process = params.dvc_process()
    if dvc_process and not location.server():
        outbox.start_courier(dvc_process.pid)
    from equipoise.report.page import report_files

    results.write_report(report_files(study, changes.since_earlier_run(entry)))
    if not design_only:
        files.write_json(files.TALLY, {"tally": study.tally, "plans": protocol.plan_digests()})


def record(spec: Spec, design_only: bool = False) -> None:
    """Log the run to MLflow, and then fail if its estimate was withheld."""
    findings = read_findings(spec, design_only)
    last_stage = "balance" if design_only else "report"
    entry = make_entry(spec, findings.metrics(), findings.verdict.flow[0], last_stage)
    try:
        run_id = outbox.send(entry, spec)
    except StoreError as error:
        files.remove(files.TALLY)  # The next run's report then counts the runs again.
        raise StoreError(
            f"{error}\nThe results are saved in the study, and the next run records them."
        ) from None
    if not design_only and params.edited_during_run():
        stamp.force_rerun()
        results.remove_estimate_and_report()
        raise EquipoiseError(
            "params.yaml changed during the run. The analysis that was started is recorded as "
            f"{run_id}, under its own parameters. Run again for the new ones."
        )
    if entry.failed:
        raise Withheld(advice.refusal(findings))
    if not design_only:
        receipt = {"fingerprint": entry.fingerprint, "about": [entry.data, entry.people]}
        files.write_json(files.RECEIPT, receipt)
        print(f"{words.answer(findings)}\nMLflow run {run_id}")
