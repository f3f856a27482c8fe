"""A study that the first release made and ran, with that release's own code."""

import json
import shutil
import subprocess
import sys

import pytest

from equipoise import InputError
from equipoise.pipeline.layout import pipeline_files
from equipoise.pipeline.upgrade import upgrade
from equipoise.spec.file import parse_yaml, read_yaml
from equipoise.spec.model import every_key, flatten
from equipoise.study import files
from tests.support.study import ROOT, Study, call

FORMAT_1 = "ad86acc"
OWN_STAGE = """\
  # Mine: a copy for the newsletter.
  newsletter:
    cmd: cp metrics/estimate.json newsletter.json  # as it is
    deps: [metrics/estimate.json]
    outs: [newsletter.json]

plots:
"""


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    folder = tmp_path_factory.mktemp("format1")
    archive = subprocess.run(["git", "archive", FORMAT_1], cwd=ROOT, capture_output=True)
    if archive.returncode:
        pytest.skip(f"This clone lacks the commit {FORMAT_1}.")
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
    old = {"PYTHONPATH": str(folder / "src")}
    call(sys.executable, "-m", "equipoise", "init", "study", cwd=folder, **old)
    study = Study(folder / "study")
    study.edit("dvc.yaml", "plots:\n", OWN_STAGE)
    study.edit(
        "dvc.yaml", "      - data/outcomes.parquet\n\n", "      - data/outcomes.parquet # mine\n\n"
    )
    study.edit("dvc.yaml", "  adjust:\n", "  adjust:\n    desc: As the protocol says\n")
    study.edit("params.yaml", "seed: 42", "# Agreed with the board.\nseed: 42")
    assert "ATT 11.27" in study.equipoise("run", **old).stdout
    study.git("add", "--all")
    study.git("commit", "--message", "Run")
    return study


@pytest.fixture
def old(released, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(released.folder, tmp_path / "study", symlinks=True))
    return Study(tmp_path / "study")


def tracked(study):
    return {name: (study / name).read_bytes() for name in study.git("ls-files").splitlines()}


def test_it_upgrades_gives_the_same_estimate_and_its_runs_pass_their_audit(old):
    [run], before = old.runs(), old.metrics()
    assert run["tags"]["version.equipoise"] == "0.1.0"
    assert "`equipoise upgrade`" in old.dvc("repro", "--force", status=None).output
    assert "Upgraded the study to format 2" in old.equipoise("run").stdout
    corrected = {key: old.metrics()[key] for key in ("rosenbaum_gamma",)}
    assert {key: old.metrics()[key] for key in before} == pytest.approx(before | corrected)
    assert json.loads((old / "newsletter.json").read_text())["att"] == old.metrics()["att"]
    assert len({each["tags"]["equipoise.design"] for each in old.runs()}) == 1, "it is one design"
    assert json.loads(old.equipoise("compare", "--json").stdout)[0]["run_id"] == run["id"]
    printed = old.equipoise("audit", run["id"]).stdout
    assert "The audit passed" in printed
    assert "2.5% a side, and none with clusters. Equipoise 0.1.0 reproduces it." in printed
    assert "up to date" in old.equipoise("upgrade").stdout
    assert old.git("log", "--format=%s").splitlines() == ["Run", "Start the study"]


def test_what_the_user_wrote_is_kept_and_the_rest_is_a_new_studys(old):
    (old / "data/source/mine.csv").write_text("not in DVC's cache")
    shutil.copy(old / "reports/figures/balance.svg", old / "reports/figures/paper.svg")
    assert upgrade(print)
    assert (old / "reports/figures/paper.svg").exists()
    text, new = (old / "dvc.yaml").read_text(), pipeline_files(simulated=True)
    assert OWN_STAGE in text
    assert "# mine" in text
    assert "plan" not in text
    found = parse_yaml(text, "dvc.yaml")
    del found["stages"]["newsletter"]
    assert found["stages"]["adjust"].pop("desc") == "As the protocol says"
    assert found == parse_yaml(new.pop("dvc.yaml"), "dvc.yaml")
    assert {name: (old / name).read_text() for name in new} == new
    assert "# Agreed with the board.\nseed: 42" in (old / "params.yaml").read_text()
    assert (old / "data/source/mine.csv").exists()
    assert not (old / "data/cohort.parquet").exists()


def test_the_users_own_stage_and_plot_may_have_one_of_our_names(old):
    old.edit("dvc.yaml", "python stages/simulate.py", "make table")
    old.edit("dvc.yaml", "      - .equipoise/plan/simulate.json\n", "      - Makefile\n")
    old.edit("dvc.yaml", "plots:\n", "plots:\n  - balance: {x: a, y: {mine.csv: b}}\n")
    before = read_yaml(old / "dvc.yaml")
    upgrade(print)
    after = read_yaml(old / "dvc.yaml")
    assert after["stages"]["simulate"] == before["stages"]["simulate"]
    assert before["plots"][0] in after["plots"]


def test_keys_that_were_left_out_or_spelt_otherwise_are_written(old):
    (old / "params.yaml").write_text(
        "Method: nearest # mine\ndata: {treatment: upgraded, Outcome: spend, covariates: [age]}\n"
    )
    upgrade(print)
    assert set(flatten(read_yaml(old / "params.yaml"))) | {"analyses"} == set(every_key())
    assert "method: nearest # mine" in (old / "params.yaml").read_text()


def test_a_study_that_named_no_method_keeps_the_one_that_it_had(old):
    old.edit("params.yaml", "method: nearest", "")
    upgrade(print)
    assert read_yaml(old / "params.yaml")["method"] == "entropy"


def test_a_kill_after_any_file_is_mended_by_running_it_again(old, released, monkeypatch):
    upgrade(print)
    whole, write = tracked(old), files.write_text
    for count in range(11):
        old.git("checkout", ".")
        left = iter(range(count))

        def until_killed(path, text, left=left):
            next(left)
            write(path, text)

        with monkeypatch.context() as patch:
            patch.setattr(files, "write_text", until_killed)
            with pytest.raises(StopIteration):
                upgrade(print)
        assert upgrade(print)
        assert tracked(old) == whole


@pytest.mark.parametrize(
    ("name", "was", "now", "message"),
    [
        ("stages/balance.py", "judge the design", "judge my design", "balance.py has been edited"),
        (
            "dvc.yaml",
            "[metrics/estimate.json]",
            "[./data/effect.json]",
            "newsletter reads data/eff",
        ),
        ("dvc.yaml", "plots:\n", "plots:\n  - data/profile.json\n", "plot reads data/profile"),
        ("params.yaml", "caliper:", "calliper:", "Did you mean"),
    ],
)
def test_it_stops_by_name_and_changes_nothing(old, name, was, now, message):
    old.edit(name, was, now)
    before = tracked(old)
    with pytest.raises(InputError, match=message):
        upgrade(print)
    assert tracked(old) == before
    assert (old / "data/cohort.parquet").exists()
