"""A `data.path` that arrives by git cannot make a run show or copy a private file."""

import os
import shutil
from contextlib import chdir
from pathlib import Path

import pytest

from equipoise import InputError
from equipoise.pipeline import params, source
from equipoise.pipeline.stage import run_step
from equipoise.study import files
from equipoise.study.steps import STEPS
from tests.support.small_study import ROWS, study_of, write_table
from tests.support.study import Study

SECRET = "The key is under the mat, by the door"


@pytest.fixture(scope="module")
def new_study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("outside")
    return study_of(write_table(folder / "t.csv"), folder / "study")


@pytest.fixture
def study(new_study, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(new_study.folder, tmp_path / "study"))
    files.write_text(tmp_path / "private/notes.txt", f"{SECRET}\nand more\n")
    return Study(tmp_path / "study")


def copies_of_the_secret(study):
    paths = [path for path in study.folder.rglob("*") if path.is_file() and not path.is_symlink()]
    return [path for path in paths if SECRET.encode() in path.read_bytes()]


def test_plain_dvc_neither_prints_nor_copies_it(study):
    study.edit("params.yaml", "data/raw/t.csv", "../private/notes.txt")
    printed = study.dvc("repro", status=None).output
    assert printed.count("equipoise run -S data.path=../private/notes.txt") == 1
    assert "under the mat" not in printed
    assert copies_of_the_secret(study) == []


@pytest.mark.parametrize(
    "path",
    ["../private/notes.txt", "../private", "{}/private/notes.txt", "data/link.csv", "data/parts",
     "data/linked/notes.txt", ".git/config", "data/../../private/notes.txt"],
)  # fmt: skip
def test_every_way_out_needs_the_users_word(path, study, tmp_path):
    Path("data/parts").mkdir()
    for link in ("data/link.csv", "data/parts/a.parquet"):
        Path(link).symlink_to(tmp_path / "private/notes.txt")
    Path("data/linked").symlink_to(tmp_path / "private")
    with pytest.raises(InputError, match="say so once on this computer"):
        source.require(path.format(tmp_path))


def test_the_word_is_given_once_and_holds_for_that_place_alone(study, tmp_path):
    link = study / "data/link.csv"
    link.symlink_to(write_table(tmp_path / "shared/t.csv"))
    params.apply({"data.path": "data/link.csv"})
    assert params.apply({}).data.path == "data/link.csv"
    link.unlink()
    link.symlink_to(tmp_path / "private/notes.txt")
    with pytest.raises(InputError, match=r"leads to .*notes\.txt"):
        params.apply({})


def test_a_word_that_git_brought_does_not_count(study):
    source.require("../private/notes.txt", named_by_user=True)
    study.git("add", "--force", files.ALLOWED_INPUTS)
    with pytest.raises(InputError, match="say so once"):
        source.require("../private/notes.txt")


def test_a_study_that_has_analysed_these_very_rows_goes_on(study, tmp_path):
    table = write_table(tmp_path / "shared/t.csv")
    run_step(STEPS["prepare"], params.apply({"data.path": str(table)}))
    files.ALLOWED_INPUTS.unlink()  # An earlier release kept no such list.
    source.require(str(table))
    table.write_text(ROWS + "1,2,3\n")
    source.require(str(table))
    with pytest.raises(InputError, match="say so once"):
        source.require(str(shutil.copy(tmp_path / "private/notes.txt", tmp_path / "t.csv")))


def test_a_clone_reads_the_rows_that_its_history_analysed_and_no_others(study, tmp_path):
    table = write_table(tmp_path / "shared/t.csv")
    study.equipoise("run", "-S", f"data.path={table}")
    study.commit()
    with chdir(study.clone(tmp_path / "clone").folder):
        source.require(str(table))
        files.ALLOWED_INPUTS.unlink()
        table.write_text(ROWS + "1,2,3\n")
        with pytest.raises(InputError, match="say so once"):
            source.require(str(table))


def test_a_path_that_was_rejected_does_not_stay_allowed(study):
    study.equipoise("run", "-S", "data.path=../private/notes.txt", status=2)
    with pytest.raises(InputError, match="say so once"):
        source.require("../private/notes.txt")


def test_a_file_that_is_no_table_is_neither_quoted_nor_kept(study):
    spec = params.apply({"data.path": "../private/notes.txt"})
    with pytest.raises(InputError, match="none of the columns") as refusal:
        run_step(STEPS["prepare"], spec)
    assert "key" not in str(refusal.value)
    assert copies_of_the_secret(study) == []


def test_a_pipe_is_refused_before_it_can_block(study):
    os.mkfifo("data/pipe.csv")
    with pytest.raises(InputError, match="a device or a pipe"):
        source.require("data/pipe.csv")


def test_a_link_that_dvc_made_to_its_cache_needs_no_word(study):
    study.dvc("config", "cache.type", "symlink")
    study.dvc("checkout", "--relink", "data/raw/t.csv.dvc")
    assert Path("data/raw/t.csv").is_symlink()
    assert params.apply({}).data.path == "data/raw/t.csv"
