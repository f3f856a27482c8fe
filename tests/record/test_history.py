"""The record travels in git: a clone without MLflow lists, counts and audits every run."""

import json
import shutil

import pytest

import equipoise
from equipoise.migrations.records import metrics_for_history
from equipoise.record import history
from equipoise.review.inputs import dvc_folder_hash
from equipoise.study import lock
from tests.record.test_moved_store import equipoise_ui
from tests.releases.studies import FORMAT_1, FORMAT_2, unpack
from tests.support.study import Study
from tests.support.tables import simulated

ROLES = ["--treatment", "upgraded", "--outcome", "spend", "--covariates", "age,income,visits"]


def test_a_clone_has_the_runs_of_every_branch_and_branches_merge(study, tmp_path):
    study.commit()
    main = study.git("branch", "--show-current").strip()
    for branch, caliper in (("narrow", 0.1), ("wide", 0.25)):
        study.git("switch", "--create", branch, main)
        study.equipoise("run", "-S", f"match.caliper={caliper}")
        study.git("add", "history")
        study.git("commit", "--message", "Try a caliper")
        study.git("restore", ".")
    expected = study.listed()

    clone = study.clone(tmp_path / "clone")
    assert len(clone.history()) == 2, "the third run is on another branch"
    assert clone.listed() == expected
    assert "The audit passed" in clone.equipoise("audit", expected[1]["run_id"][:8]).stdout
    assert clone.git("status", "--porcelain", "--ignored") == ""
    clone.git("merge", "--no-edit", "origin/narrow")
    assert len(clone.history()) == 3

    clone.git("rm", "-r", "history")
    clone.commit("Hide the attempts")
    clone.equipoise("run")
    assert "3 designs have been tried and 3 estimates released" in clone.report()
    assert "after 3 estimates had been seen" in clone.equipoise("register").stdout


def test_a_file_names_the_software_and_repeating_a_run_writes_no_other(study):
    [path], [run] = study.history(), study.runs()
    content = json.loads(path.read_text())
    assert content["run"]["id"] == run["id"]
    assert content["versions"]["equipoise"] == equipoise.__version__
    assert content["metrics"] == study.metrics()
    study.dvc("repro", "--force", "--single-item", "record")
    assert study.history() == [path]
    path.unlink()
    study.equipoise("run")
    assert len(study.history()) == 1


@pytest.mark.parametrize("committed_first", [True, False])
def test_an_edited_file_fails_its_audit_but_a_reformatted_one_passes(
    study, tmp_path, committed_first
):
    [path], [run] = study.history(), study.runs()
    if committed_first:
        study.commit()
    path.write_bytes(json.dumps(json.loads(path.read_text()), indent=4).encode() + b"\r\n")
    (study / "history/notes.json").write_text('["my own file"]')
    (study / "mlflow.db").unlink()
    assert "The audit passed" in study.equipoise("audit", run["id"]).stdout
    study.edit(path, '"estimate": 11.', '"estimate": 15.')
    study.commit()
    assert "edited after it was written" in study.equipoise("audit", run["id"], status=1).stderr
    compared = study.equipoise("compare").stdout
    assert "history/notes.json" in compared
    assert ("11.27" in compared, "(edited)" in compared) == (committed_first, not committed_first)


def test_a_forged_file_with_a_true_checksum_fails_its_audit(study, monkeypatch):
    monkeypatch.chdir(study.folder)
    [past] = history.read().runs
    shutil.rmtree("history")
    (study / "mlflow.db").unlink()
    forged = past.model_copy(update={"metrics": past.metrics | {"estimate": 15.0}})
    history.add(forged)
    assert "edited after it was written" in study.equipoise("audit", past.run.id, status=1).stderr
    shutil.rmtree("history")
    history.add(history.PastRun.of(forged.entry(), past.as_run()))  # It has a new fingerprint too.
    printed = study.equipoise("audit", past.run.id, status=1).stderr
    assert "the record or its input was altered" in printed
    assert "estimate was recorded as 15.0" in printed


def test_other_numbers_on_another_processor_are_not_called_an_alteration(study, monkeypatch):
    monkeypatch.chdir(study.folder)
    entry = history.read().runs[0].entry()
    metrics = entry.metrics | {"estimate": entry.metrics["estimate"] * (1 + 1e-5)}
    entry = entry.model_copy(update={"metrics": metrics, "processor": "Darwin arm64 ASIMD"})
    history.add(history.PastRun.of(entry))
    printed = study.equipoise("audit", entry.fingerprint[:8], status=1).stderr
    assert "intact, but this computer rounds in another way" in printed
    assert "altered" not in printed


def test_an_estimate_counts_though_its_run_was_never_finished(study):
    study.edit("params.yaml", "caliper: 0.2", "caliper: 0.1")
    study.dvc("repro", "estimate")
    seen = study.metrics()["estimate"]
    study.equipoise("run", "-S", "match.caliper=0.15")
    assert "3 designs have been tried and 3 estimates released" in study.report()
    assert len(study.history()) == 3
    [_, unfinished, _] = study.listed()
    assert unfinished["metrics"]["estimate"] == seen
    assert "The audit passed" in study.equipoise("audit", unfinished["run_id"]).stdout


@pytest.mark.parametrize("name", ["t.csv", "parts"])
def test_a_clone_audits_once_the_input_is_there(tmp_path, name, monkeypatch):
    table = simulated(n=900)
    if name == "parts":
        table.assign(part=table.index % 2).to_parquet(tmp_path / name, partition_cols=["part"])
    else:
        table.to_csv(tmp_path / name, index=False)
    study = Study.create(tmp_path / "study", "--data", name, *ROLES, "-Smethod=entropy")
    study.equipoise("register")
    study.equipoise("run")
    study.commit()
    clone, [run] = study.clone(tmp_path / "clone"), study.listed()
    assert "cannot be had" in clone.equipoise("audit", run["run_id"], status=1).stderr
    if name == "parts":
        monkeypatch.chdir(study.folder)
        assert dvc_folder_hash(tmp_path / name) == lock.stages()["prepare"].inputs["data/raw/parts"]
        shutil.copytree(tmp_path / name, clone / "data/raw/parts")
        for stray in (".DS_Store", "_SUCCESS"):
            (clone / "data/raw/parts" / stray).write_text("litter")
        assert "This run followed the plan" in clone.equipoise("run").stdout
        shutil.rmtree(clone / ".dvc/cache")
    else:
        shutil.copy(tmp_path / name, clone / "data/raw/as sent.csv")
    assert "The audit passed" in clone.equipoise("audit", run["run_id"]).stdout
    assert "will outlast" in clone.equipoise("keep").stdout


@pytest.mark.parametrize("commit", [FORMAT_1, FORMAT_2])
def test_an_upgrade_writes_the_history_of_the_runs_in_the_store(commit, tmp_path):
    study = unpack(commit, tmp_path / "study")
    assert "from MLflow to history/" in study.equipoise("upgrade").stdout
    assert "up to date" in study.equipoise("upgrade").stdout
    study.commit()
    stored, cloned = study.listed(), study.clone(tmp_path / "clone").listed()
    assert len(study.history()) == len(stored)
    for in_store, in_history in zip(stored, cloned, strict=True):
        assert in_history | {"metrics": {}} == in_store | {"metrics": {}}
        assert in_history["metrics"].items() <= in_store["metrics"].items()
        assert in_history["metrics"].get("estimate") == in_store["metrics"].get("estimate")
    if commit == FORMAT_1:  # Nothing was suppressed then.
        assert not any(key.startswith(("smd", "naive")) for key in cloned[0]["metrics"])
        assert "passed" in Study(tmp_path / "clone").equipoise("audit", stored[0]["run_id"]).stdout


def test_a_run_made_under_a_lower_minimum_keeps_only_what_describes_no_small_group():
    metrics = {"verdict": "pass", "estimate": 1, "n_treated_kept": 8, "n_control_kept": 90}
    metrics |= {"smd_after.town_Tiny": 0.1, "subgroup.town.Tiny.estimate": 2, "events_treated": 1}

    def kept(min_cell):
        return set(metrics_for_history(metrics, {"report.min_cell": 2}, "0.3.0", min_cell))

    assert [kept(2), kept(5), kept(10)] == [set(metrics), {"verdict", "estimate"}, {"verdict"}]


def test_the_ui_of_a_clone_shows_the_runs_without_counting_them_twice(study, tmp_path):
    study.commit()
    clone, expected = study.clone(tmp_path / "clone"), study.listed()
    with equipoise_ui(clone.folder) as get:
        [copy] = clone.runs()
        shown = json.loads(get(f"api/2.0/mlflow/runs/get?run_id={copy['id']}"))["run"]
    assert shown["info"]["run_name"] == expected[0]["name"]
    assert {each["key"]: each["value"] for each in shown["data"]["metrics"]} == expected[0][
        "metrics"
    ]
    assert clone.listed() == expected
    assert "The audit passed" in clone.equipoise("audit", copy["id"]).stdout


def test_a_record_that_was_replaced_whole_differs_from_the_committed_one(study, monkeypatch):
    study.commit()
    monkeypatch.chdir(study.folder)
    [past], [run] = history.read().runs, study.runs()
    shutil.rmtree("history")
    other = past.entry().model_copy(update={"used": past.used | {"balance.max_smd": 0.2}})
    history.add(history.PastRun.of(other, past.as_run()))
    assert "commits differ" in study.equipoise("audit", run["id"], status=1).stderr


def test_a_file_edited_to_hide_its_estimate_still_counts(study):
    study.edit(study.history()[0], '"released"', '"withheld"')
    (study / "mlflow.db").unlink()
    shutil.rmtree(study / "metrics")
    assert "after 1 estimate had been seen" in study.equipoise("register").stdout
    study.equipoise("run", "-S", "match.caliper=0.1")
    assert "was edited or damaged" in study.report()


def test_an_uncommitted_file_follows_a_minimum_that_is_raised(study):
    study.equipoise("run", "-S", "report.min_cell=0")
    study.equipoise("run", "-S", "report.min_cell=5")
    contents = [json.loads(path.read_text()) for path in study.history()]
    exact = {each["used"]["report.min_cell"]: "naive" in each["metrics"] for each in contents}
    assert (len(contents), exact) == (2, {5: True, 0: False})


def test_a_withheld_report_counts_what_was_tried_since(study):
    study.equipoise("run", "-S", "match.caliper=null", status=3)
    study.equipoise("sweep", "method=entropy", "--workers=1")
    study.equipoise("run", status=3)
    assert "3 designs have been tried" in study.report()


def test_studies_that_share_a_store_keep_to_their_own_runs(study, tmp_path):
    store = {"MLFLOW_TRACKING_URI": f"sqlite:///{study / 'mlflow.db'}"}
    simulated(n=900).to_csv(tmp_path / "t.csv", index=False)
    other = Study.create(tmp_path / "other", "--data", "t.csv", *ROLES)
    assert "Note" not in other.equipoise("register", **store).stdout
    assert other.listed(**store) == []
    assert len(study.clone(tmp_path / "clone").listed(**store)) == 1


def test_damaged_notes_of_the_study_are_made_anew(study):
    for name in ("environment", "ledger", "last_runs", "run"):
        (study / f".equipoise/{name}.json").write_text("[]" if name == "ledger" else "")
    assert "11.27" in study.equipoise("run").stdout
