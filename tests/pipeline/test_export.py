import subprocess

import yaml

from tests.support.study import ROOT, Study, call, environment
from tests.support.tables import simulated


def test_an_export_is_of_the_run_on_disk_and_spares_the_authors_edits(study):
    study.edit("params.yaml", "labels: {}", "labels: {age: Years}")
    assert "6 figures" in study.equipoise("export", "paper").output
    assert (study / "paper/figure-1-flow.png").exists()
    (study / "paper/manuscript.docx").write_text("a day's work")
    assert "edited" in study.equipoise("export", "paper", status=2).output
    assert (study / "paper/manuscript.docx").read_text() == "a day's work"
    study.edit("params.yaml", "caliper: 0.2", "caliper: 0.1")
    assert "Run the study again" in study.equipoise("export", "other", status=2).output
    assert (study / "metrics/estimate.json").exists()


def test_the_example_workflow_posts_what_a_pull_request_changed(study, tmp_path):
    study.git("add", "--all")
    study.git("commit", "--message", "Run the study")
    call("git", "clone", study.folder, "clone", cwd=tmp_path)
    clone, gh = Study(tmp_path / "clone"), tmp_path / "bin/gh"
    base = clone.git("rev-parse", "HEAD").strip()
    clone.edit("params.yaml", "caliper: 0.2", "caliper: 0.1")
    clone.git("commit", "--all", "--message", "Narrow the caliper")
    gh.parent.mkdir()
    gh.write_text(f'#!/bin/sh\ncp "$5" "{tmp_path}/comment.md"\n')
    gh.chmod(0o755)
    variables = environment(
        forked=True, EQUIPOISE_BASE=base, GITHUB_STEP_SUMMARY=str(tmp_path / "job.md")
    )
    variables["PATH"] = f"{gh.parent}:{variables['PATH']}"
    steps = yaml.safe_load((ROOT / "docs/examples/study.yml").read_text())["jobs"]["repro"]["steps"]
    for script in (step["run"] for step in steps if "pip" not in step.get("run", "pip")):
        subprocess.run(["bash", "-ec", script], cwd=clone.folder, env=variables, check=True)
    posted = (tmp_path / "comment.md").read_text()
    assert f"since commit {base[:12]}, match.caliper from 0.2 to 0.1." in posted
    assert "the estimate 11.27 (95% CI 9.26 to 13.28)" in posted
    assert f"{clone.metrics()['att']:.2f}" in posted
    assert posted in (tmp_path / "job.md").read_text()


def test_three_arms_go_from_init_to_the_audit(tmp_path):
    simulated("three_arms", 900).to_csv(tmp_path / "a.csv", index=False)
    roles = ["--treatment", "t", "--outcome", "y", "--covariates", "age,lab,score"]
    study = Study.create(tmp_path / "s", "--data", "a.csv", *roles, "--arms", "usual,low,high")
    assert "ESS high" in study.equipoise("sweep", "method=entropy,nearest", "--workers=1").output
    assert "ATE, high vs low:" in study.equipoise("run").output
    assert (
        f"high_vs_low: {study.metrics()['contrast.high_vs_low.estimate']:.2f}"
        in study.equipoise("compare").output
    )
    assert "passed" in study.equipoise("audit", study.runs()[-1]["id"]).output
