"""The studies of earlier releases give the same numbers today, and their runs pass an audit."""

import json

import pytest

from equipoise.study.steps import STEPS
from tests.releases.studies import DEVIATIONS, FORMAT_1, FORMAT_2, unpack


def assert_same_numbers(study, released_metrics):
    """A later release may add metrics, and processors differ in the last bits."""
    metrics = study.metrics()
    assert {key: metrics[key] for key in released_metrics} == pytest.approx(released_metrics)


def test_format_1_upgrades_gives_the_same_estimate_and_its_runs_pass_their_audit(tmp_path):
    study = unpack(FORMAT_1, tmp_path)
    [run], before = study.runs(), study.metrics()
    assert (run["tags"]["version.equipoise"], round(before["att"], 2)) == ("0.1.0", 11.27)
    assert "`equipoise upgrade`" in study.dvc("repro", "--force", status=None).output
    assert "Upgraded the study to format 2" in study.equipoise("run").stdout
    corrected = {"rosenbaum_gamma": study.metrics()["rosenbaum_gamma"]}
    assert_same_numbers(study, before | corrected)
    assert json.loads((study / "newsletter.json").read_text())["att"] == study.metrics()["att"]
    assert len({each["tags"]["equipoise.design"] for each in study.runs()}) == 1, "it is one design"
    assert json.loads(study.equipoise("compare", "--json").stdout)[0]["run_id"] == run["id"]
    printed = study.equipoise("audit", run["id"]).stdout
    assert "The audit passed" in printed
    assert "2.5% a side, and none with clusters. Equipoise 0.1.0 reproduces it." in printed
    assert "up to date" in study.equipoise("upgrade").stdout
    assert study.git("log", "--format=%s").splitlines() == ["Run", "Start the study"]


@pytest.mark.parametrize("command", ["dvc repro", "equipoise run"])
def test_format_2_gives_the_same_numbers_and_still_follows_its_plan(command, tmp_path):
    study = unpack(FORMAT_2, tmp_path)
    before, old_report = study.metrics(), study.report()
    assert {"analysis.deaths.estimate", "subgroup.smoker.1.se", "excluded.over 30"} <= set(before)
    if command == "dvc repro":
        assert study.repro() == [stage for stage in STEPS if stage != "simulate"]
        assert not study.git("diff", "params.yaml", "dvc.yaml", "stages"), "it needs no upgrade"
    else:
        assert "This run followed the plan." in study.equipoise("run").stdout
    assert_same_numbers(study, before)
    assert study.report() != old_report
    assert "This run followed the plan." in study.report()
    assert "before any estimate" in study.report()
    assert study.runs()[-1]["tags"]["protocol"] == "followed"
    assert not study.git("diff", "protocol.json")


def test_format_2_runs_are_listed_and_pass_their_audits(tmp_path):
    study = unpack(FORMAT_2, tmp_path)
    runs = [run for run in study.runs() if "verdict" in run["tags"]]
    listed = json.loads(study.equipoise("compare", "--json").stdout)
    assert [(run["run_id"], run["metrics"]) for run in listed] == [
        (run["id"], run["metrics"]) for run in runs
    ]
    standings = ["none", *["deviated"] * len(DEVIATIONS), "followed"]
    assert [run["protocol"] for run in listed] == standings
    table = study.equipoise("compare").stdout
    for run in runs:
        assert run["id"][:8] in table
        printed = study.equipoise("audit", run["id"]).stdout
        assert "The audit passed" in printed
        assert "is rebuilt as" not in printed, "no figure has been corrected"
