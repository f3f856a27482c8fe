"""Nothing is published or certified unless it is true of the files on disk."""

import errno
import json
import os
import shutil

import pytest

from equipoise import InputError
from equipoise.cli.export import export_study
from equipoise.pipeline import params
from equipoise.pipeline.verify import why_outdated
from equipoise.study import files
from tests.support.study import Study
from tests.support.tables import simulated

ROLES = ["--treatment", "upgraded", "--outcome", "spend", "--covariates", "age,income,visits"]
INPUT = "data/raw/t.csv"


@pytest.fixture(scope="module")
def branched(tmp_path_factory):
    """A study whose branch `doubled` has other outcomes. `first` is checked out, and was run."""
    folder, table = tmp_path_factory.mktemp("branched"), simulated(n=900)
    table.to_csv(folder / "t.csv", index=False)
    study = Study.create(folder / "study", "--data", "t.csv", *ROLES, "-Smethod=entropy")
    for branch, factor in (("doubled", 2), ("first", 1)):
        study.git("switch", "--create", branch)
        table.assign(spend=table.spend * factor).to_csv(study / INPUT, index=False)
        study.equipoise("run")
        study.commit()
    return study


@pytest.fixture
def copy(branched, tmp_path, monkeypatch):
    study = Study(shutil.copytree(branched.folder, tmp_path / "study", symlinks=True))
    monkeypatch.chdir(study.folder)
    return study


def edit_input(study):
    (study / INPUT).write_text("".join((study / INPUT).read_text().splitlines(True)[:-50]))


def edit_effect(study):
    study.edit(files.EFFECT, '"estimate": 1', '"estimate": 9')


CHANGES = {
    "branch": (lambda study: study.git("switch", "doubled"), "switch of branch"),
    "lock": (lambda study: study.git("restore", "-s", "doubled", "dvc.lock"), "switch of branch"),
    "pointer": (lambda study: study.git("restore", "-s", "doubled", "data"), "names other data"),
    "no lock": (lambda study: (study / "dvc.lock").unlink(), "no record of the stage"),
    "input": (edit_input, "has changed since the run"),
    "no input": (lambda study: (study / INPUT).unlink(), "is missing"),
    "effect": (edit_effect, "stage estimate"),
    "script": (lambda study: study.edit("stages/adjust.py", "import", "1\nimport"), "adjust.py"),
}


@pytest.mark.parametrize("change", CHANGES)
def test_export_refuses_results_that_are_not_of_the_files_on_disk(copy, change):
    assert why_outdated("estimate", params.read()) is None
    make_change, cause = CHANGES[change]
    make_change(copy)
    with pytest.raises(InputError, match=cause):
        export_study(copy / "paper")
    assert not (copy / "paper").exists()


def test_the_other_branch_can_be_exported_once_dvc_has_checked_it_out(copy):
    copy.git("switch", "doubled")
    copy.dvc("checkout", "--force", "--allow-missing", "estimate", "prepare", f"{INPUT}.dvc")
    assert why_outdated("estimate", params.read()) is None
    effect = json.loads((copy / files.EFFECT).read_text())["main"]["contrasts"][""]["effect"]
    assert effect["estimate"] == copy.metrics()["estimate"]


@pytest.mark.parametrize("change", [edit_input, edit_effect])
def test_old_results_that_dvc_commit_filed_as_new_are_never_recorded(copy, change):
    change(copy)
    copy.dvc("commit", "--force", f"{INPUT}.dvc", "prepare", "estimate")
    assert why_outdated("estimate", params.read())
    assert "ran under other" in copy.dvc("repro", "--force", "-s", "record", status=None).output
    copy.repro()
    assert why_outdated("estimate", params.read()) is None


def test_export_needs_no_write_to_the_study_and_survives_a_damaged_manifest(
    copy, tmp_path, monkeypatch
):
    def state():
        return {path: path.stat().st_mtime_ns for path in copy.folder.rglob("*")}

    def refuse_inside_study(path, content, write=files.write_bytes):
        if copy.folder in path.absolute().parents:
            raise OSError(errno.EROFS, "Read-only file system")
        write(path, content)

    # Root may write anywhere, so the file system's refusals are put in by hand.
    monkeypatch.setattr(files, "write_bytes", refuse_inside_study)
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)
    monkeypatch.setattr("equipoise.cli.export.export_files", lambda study: {"paper.docx": b"text"})
    before, paper = state(), tmp_path / "paper"
    export_study(paper)
    assert state() == before
    for damage in ("{", "[1]"):
        (paper / ".equipoise-export.json").write_text(damage)
        with pytest.raises(InputError, match=r"export\.json is damaged"):
            export_study(paper)
    (paper / "paper.docx").unlink()
    export_study(paper)
    assert (paper / "paper.docx").read_text() == "text"


@pytest.mark.parametrize(
    ("design", "options"),
    [
        ("three_arms", ["--arms", "usual,low,high"]),
        ("dose", ["--dose"]),
        (
            "three_arms",  # The main analysis is withheld, and only a secondary one is released.
            [
                "--arms=usual,low,high",
                "-Sbalance.min_ess=5000",
                "-Sanalyses.lax={balance: {min_ess: 10}}",
            ],
        ),
    ],
    ids=["arms", "dose", "secondary"],
)
def test_a_plan_is_never_prior_once_any_kind_of_effect_was_seen(tmp_path, design, options):
    simulated(design, 900).to_csv(tmp_path / "a.csv", index=False)
    roles = ["--treatment", "t", "--outcome", "y", "--covariates", "age,lab,score"]
    study = Study.create(tmp_path / "s", "--data", "a.csv", *roles, *options)
    study.dvc("repro", "estimate")
    files.remove(study / "metrics", study / ("history" if "--dose" in options else files.EFFECT))
    assert "after 1 estimate had been seen" in study.equipoise("register").stdout


def test_a_plan_stops_being_prior_when_earlier_estimates_come_to_light(study, tmp_path):
    colleague = study.clone(tmp_path / "colleague")  # The first run has not been committed.
    colleague.equipoise("register")
    assert "before any estimate" in colleague.equipoise("run").stdout
    shutil.copy(study.history()[0], colleague / "history")
    assert "after 1 estimate" in colleague.equipoise("audit", colleague.runs()[-1]["id"]).stdout
    colleague.equipoise("run")
    assert "after 1 estimate had been seen" in colleague.report()


def test_plain_dvc_sees_a_changed_plan_and_a_clone_knows_the_registered_one(study, tmp_path):
    study.equipoise("register")
    study.commit()
    assert study.repro() == ["report", "record"]
    study.edit("protocol.json", '"estimates_seen": 1', '"estimates_seen": 0')
    assert study.repro() == ["report", "record"]
    assert "after 1 estimate had been seen" in study.report()
    study.git("commit", "protocol.json", "--message", "Tidy up")
    printed = study.clone(tmp_path / "clone").equipoise("run").stdout
    assert "lacks a plan as it was registered" in printed


def test_reordering_the_analyses_moves_holms_p_value(study):
    first = "  a: {data: {outcome: twice}}\n"
    second = "  b: {data: {outcome: twice}, method: entropy}\n"
    study.edit("params.yaml", "derive: {}", "derive: {twice: 2 * spend}")
    study.edit("params.yaml", "analyses: {}", f"analyses:\n{first}{second}")
    study.equipoise("register")
    study.repro()
    assert "analysis.a.p_holm" in study.metrics()
    study.edit("params.yaml", first + second, second + first)
    assert "Nothing was exported" in study.equipoise("export", "paper", status=2).stderr
    study.repro()
    assert {"analysis.a.p_holm", "analysis.b.p_holm"} & set(study.metrics()) == {
        "analysis.b.p_holm"
    }
    assert "the analyses are in another order" in study.report()


def test_an_experiment_follows_a_plan_that_is_not_committed_yet(finished, tmp_path):
    study = Study(shutil.copytree(finished.folder, tmp_path / "study", symlinks=True))
    study.commit()
    study.equipoise("register")
    study.dvc("exp", "run", "--temp", "-S", "match.caliper=0.1")
    assert [run["protocol"] for run in study.listed()] == ["none", "deviated"]
    assert len(study.history()) == 2


def test_a_plan_written_by_hand_is_not_taken_at_its_word(study):
    study.equipoise("register")
    content = json.loads((study / "protocol.json").read_text())
    [plan] = content["plans"]
    backdated = {"registered": "2001-01-01 00:00:00 UTC", "estimates_seen": 0, "reason": "Typo"}
    content["plans"].append(plan | backdated | {"params": plan["params"] | {"match.caliper": 0.1}})
    (study / "protocol.json").write_text(json.dumps(content))
    printed = study.equipoise("run", "-S", "match.caliper=0.1").stdout
    assert "before any estimate" not in printed
    assert "by its own account" in printed


def test_a_plan_on_another_branch_is_an_earlier_plan(study):
    study.commit()
    study.git("switch", "--create", "try")
    study.equipoise("register")
    study.commit()
    study.git("switch", "-")
    assert "register --reason" in study.equipoise("run").stdout
    assert "To amend it" in study.equipoise("register", status=2).stderr
    study.equipoise("register", "--reason", "One plan for both branches")
    assert "This run followed the plan" in study.equipoise("run").stdout


def test_an_export_names_the_commit_that_the_run_started_from(copy, monkeypatch):
    exported = []
    monkeypatch.setattr(
        "equipoise.cli.export.export_files", lambda study: exported.append(study) or {}
    )
    export_study(copy / "paper")
    start, head = copy.git("rev-parse", "HEAD~", "HEAD").split()
    assert exported[0].provenance["Git commit at the start"] == f"{start}, with uncommitted changes"
    assert exported[0].provenance["Git commit that holds the analysis"] == head
