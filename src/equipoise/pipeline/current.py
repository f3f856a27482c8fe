"""The run that is on disk: its findings, its record, and the last two stages."""

import os

from equipoise.core import Estimates, Findings, Metrics, Profile, Titles, Verdicts
from equipoise.core.verdict import FlowStep
from equipoise.errors import EquipoiseError, StoreError, Withheld
from equipoise.pipeline import git, history, lineage, params, results, source, stamp
from equipoise.record import location, outbox, protocol
from equipoise.record.entry import Entry, design_digests, people
from equipoise.record.ledger import runs_on
from equipoise.record.tally import tally
from equipoise.report import advice, words
from equipoise.report.study import Plan, Study
from equipoise.spec.model import Spec
from equipoise.study import environment, files

_UNKNOWN = (
    "The MLflow store could not be reached, so how many other designs were tried is not known."
)


def read_findings(spec: Spec, opened: bool = True) -> Findings:
    """Unless the outcomes were `opened`, those of the design alone."""
    verdicts = files.read_document(files.VERDICT, Verdicts)
    design = files.read_json(files.ADJUST_METRICS)
    estimates = (
        files.read_document(files.EFFECT, Estimates)
        if opened
        else Estimates.of_design(spec.estimand, design)
    )
    return Findings(spec, design, verdicts, estimates, files.read_document(files.TITLES, Titles))


def standing(spec: Spec, read: FlowStep) -> protocol.Standing | None:
    try:
        runs = runs_on(lineage.input_hash(spec), people(spec.data.treatment, read))
    except StoreError:
        runs = []
    registered = [run.tags[protocol.PLAN] for run in runs if protocol.PLAN in run.tags]
    if not (registered or protocol.path().exists()):
        return None
    return protocol.standing(spec, source.content_hash(spec), registered)


def current_entry(spec: Spec, metrics: Metrics, read: FlowStep, last: str) -> Entry:
    """`read` counts the input's rows. `last` is the last stage whose outputs belong to it."""
    return Entry(
        params=spec.model_dump(mode="json"),
        used=spec.used(),
        added_defaults=spec.added_defaults(),
        metrics=files.finite(metrics),
        data=lineage.input_hash(spec),
        artifacts=lineage.artifact_hashes(last),
        versions=environment.versions(),
        code=environment.code(),
        commit=git.head(),
        uncommitted=git.uncommitted(),
        designs=design_digests(spec),
        protocol=standing(spec, read),
        people=people(spec.data.treatment, read),
        dvc_experiment=os.environ.get("DVC_EXP_NAME"),
    )


def with_context(spec: Spec, opened: bool) -> tuple[Study, Entry, str | None]:
    """All that is shown of the run, its record, and the count of designs if it is known."""
    findings, profile = read_findings(spec, opened), files.read_document(files.PROFILE, Profile)
    entry = current_entry(
        spec, findings.metrics(), findings.verdict.flow[0], last="estimate" if opened else "balance"
    )
    provenance = {
        "MLflow run": entry.name(),
        "Data": f"{spec.data.path}, md5 {entry.data}",
        "Git commit at the start": (entry.commit or "none")
        + ", with uncommitted changes" * entry.uncommitted,
        "Software": environment.describe(entry.versions),
    }
    tried, plan = tally(entry), entry.protocol
    told = Plan(" ".join(plan.sentences()), plan.deviations) if plan else None
    return Study(findings, profile, provenance, tried or _UNKNOWN, told), entry, tried


def write_report(spec: Spec, opened: bool = True) -> None:
    study, entry, tried = with_context(spec, opened)
    if not location.server() and (dvc := params.dvc_process()):
        outbox.start_courier(dvc[0])
    from equipoise.report.page import report_files

    results.write_report(report_files(study, history.changes(entry)))
    if opened:
        files.write_json(files.TALLY, {"tally": tried, "plans": protocol.digests()})


def record(spec: Spec, opened: bool = True) -> None:
    findings = read_findings(spec, opened)
    entry = current_entry(
        spec, findings.metrics(), findings.verdict.flow[0], last="report" if opened else "balance"
    )
    try:
        run_id = outbox.send(entry, spec)
    except StoreError as error:
        files.remove(files.TALLY)  # so that the next run's report counts the runs again
        raise StoreError(
            f"{error}\nThe results are saved in the study, and the next run records them."
        ) from None
    if opened and params.edited_since():
        stamp.discard_results()
        results.remove_all()
        raise EquipoiseError(
            "params.yaml changed during the run. The analysis that was started is recorded as "
            f"{run_id}, under its own parameters. Run again for the new ones."
        )
    if entry.failed:
        raise Withheld(advice.refusal(findings))
    if not opened:
        return
    files.write_json(files.RECEIPT, {"fingerprint": entry.fingerprint, "about": entry.about})
    print(f"{words.answer(findings)}\nMLflow run {run_id}")
