"""Rows are never more open than the file that they came from."""

import os
import stat
import struct
from pathlib import Path

import pytest

from equipoise import InputError
from equipoise.pipeline.row_folders import close_like
from equipoise.study import access
from tests.support.small_study import study_of, write_table

LAB, STRANGERS = 4321, 4322
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can give files to any group")


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def can_read(group, path, top):
    """Apply the kernel's rule for a member of this group who owns nothing, and is in `top`."""

    def has(right, place):
        status = place.stat()
        return status.st_mode & (right << 3 if status.st_gid == group else right)

    folders = [folder for folder in path.parents if top in folder.parents]
    return bool(has(4, path) and all(has(1, folder) for folder in folders))


def files_with_rows(study):
    places = ("data/raw", "data/recorded", ".equipoise/artifacts", ".dvc/cache")
    paths = [path for place in places for path in (study / place).rglob("*") if path.is_file()]
    paths = [path for path in paths if path.suffix != ".dvc" and path.name != ".gitignore"]
    return [*paths, *(study / "data").glob("*.parquet")]


def test_a_private_table_stays_private_in_every_copy_that_dvc_makes_or_restores(tmp_path):
    study = study_of(write_table(tmp_path / "t.csv", 0o600), tmp_path / "study")
    assert stat.S_IMODE((study / "data/raw/t.csv").stat().st_mode) == 0o600
    study.repro()
    study.equipoise("keep")
    assert [path for path in files_with_rows(study) if path.stat().st_mode & 0o077] == []
    for restored in ("data/raw/t.csv", "data/units.parquet", ".equipoise/artifacts/cohort.npz"):
        (study / restored).unlink()
    study.dvc("checkout")
    copies = files_with_rows(study)
    assert {study / "data/raw/t.csv", study / "data/units.parquet"} < set(copies)
    assert [path for path in copies if can_read(os.getgid(), path, tmp_path)] == []
    assert [path for path in copies if can_read(STRANGERS, path, tmp_path)] == []
    assert can_read(STRANGERS, study / "reports/report.html", tmp_path)
    study.equipoise("run")
    assert [path for path in files_with_rows(study) if path.stat().st_mode & 0o077] == []

    study.commit()
    clone = study.clone(tmp_path / "clone")
    write_table(clone / "data/handed over.csv", 0o600)
    clone.equipoise("keep")
    assert len(list((clone / "data/recorded").rglob("t.csv"))) == 1
    assert [path for path in files_with_rows(clone) if can_read(STRANGERS, path, tmp_path)] == []


def readers_of_new_rows(table, tmp_path):
    """Return the groups that could read a file which DVC wrote into each of the folders."""
    study, groups = tmp_path / "study", []
    for folder in ("data", ".equipoise", ".dvc"):
        (study / folder).mkdir(parents=True, exist_ok=True)
    close_like(table, study)
    for folder in ("data", ".equipoise", ".dvc"):
        rows = write_table(study / folder / "rows")
        groups.append({group for group in (LAB, STRANGERS) if can_read(group, rows, tmp_path)})
    assert groups[0] == groups[1] == groups[2]
    return groups[0]


@needs_root
@pytest.mark.parametrize("study_mode", [None, 0o2775])
@pytest.mark.parametrize("folder_mode", [0o755, 0o711, 0o750, 0o700])
@pytest.mark.parametrize("file_mode", [0o644, 0o640, 0o600])
def test_exactly_those_who_can_read_the_table_can_read_its_rows(
    file_mode, folder_mode, study_mode, tmp_path
):
    table = write_table(tmp_path / "source/t.csv", file_mode)
    for path in (table, table.parent):
        os.chown(path, -1, LAB)
    table.parent.chmod(folder_mode)
    if study_mode:
        (tmp_path / "study").mkdir()
        os.chown(tmp_path / "study", -1, LAB)
        (tmp_path / "study").chmod(study_mode)
    expected = {group for group in (LAB, STRANGERS) if can_read(group, table, tmp_path)}
    assert readers_of_new_rows(table, tmp_path) == expected


@needs_root
def test_a_group_keeps_its_right_to_write(tmp_path):
    table = write_table(tmp_path / "t.csv", 0o640)
    (tmp_path / "study/data").mkdir(parents=True)
    for path in (table, tmp_path / "study/data"):
        os.chown(path, -1, LAB)
    (tmp_path / "study/data").chmod(0o2775)
    close_like(table, tmp_path / "study")
    assert stat.S_IMODE((tmp_path / "study/data").stat().st_mode) == 0o2770


def test_one_closed_part_or_a_link_to_a_closed_file_counts(tmp_path):
    write_table(tmp_path / "parts/a.csv")
    (tmp_path / "parts/b.csv").symlink_to(write_table(tmp_path / "closed/b.csv"))
    assert readers_of_new_rows(tmp_path / "parts", tmp_path) == {LAB, STRANGERS}
    (tmp_path / "closed").chmod(0o700)
    assert readers_of_new_rows(tmp_path / "parts", tmp_path) == set()


def test_the_mask_of_an_access_control_list_is_not_the_groups_right(tmp_path):
    table, nobody = write_table(tmp_path / "t.csv", 0o600), 2**32 - 1
    entries = [(1, 6, nobody), (2, 4, 1234), (4, 0, nobody), (16, 4, nobody), (32, 0, nobody)]
    stored = struct.pack("<I", 2) + b"".join(struct.pack("<HHI", *entry) for entry in entries)
    try:
        os.setxattr(table, "system.posix_acl_access", stored)
    except (OSError, AttributeError):
        pytest.skip("this file system has no access control lists")
    assert stat.S_IMODE(table.stat().st_mode) == 0o640
    assert access.readers([table], seen_from=tmp_path) == {("user", 1234)}


@pytest.mark.parametrize("name", ["t.csv", "mine/2020/t.csv"])
def test_an_input_in_the_study_stays_closed_when_dvc_resets_its_mode(name, tmp_path):
    table = write_table(tmp_path / "study" / name, 0o600)
    close_like(table, tmp_path / "study")
    table.chmod(0o644)
    assert not can_read(STRANGERS, table, tmp_path)


def test_a_moved_cache_is_closed_but_a_shared_one_is_refused(tmp_path):
    table, config = write_table(tmp_path / "t.csv", 0o600), tmp_path / "study/.dvc/config"
    config.parent.mkdir(parents=True)
    config.write_text("[cache]\ndir = ../../ours\nshared = group\n")
    with pytest.raises(InputError, match=r"ours, which is open to people who cannot read"):
        close_like(table, tmp_path / "study")
    config.write_text("[cache]\ndir = ../../mine\n")
    close_like(table, tmp_path / "study")
    assert stat.S_IMODE((tmp_path / "mine").stat().st_mode) == 0o700


def test_a_colleagues_folder_that_cannot_be_closed_is_refused(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError

    table = write_table(tmp_path / "t.csv", 0o600)
    monkeypatch.setattr(Path, "chmod", refuse)
    with pytest.raises(InputError, match="Let them read the input"):
        close_like(table, tmp_path / "study")
