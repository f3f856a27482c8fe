"""What stages hand to each other comes back as it was, in the same bytes, within the budget."""

import json
import tracemalloc
from dataclasses import dataclass
from enum import StrEnum

import numpy as np
import pandas as pd
import pytest

from equipoise import EquipoiseError
from equipoise.numerics.scratch import scratch_in
from equipoise.numerics.stored import Columns, Stored
from equipoise.pipeline import artifacts


class Cause(StrEnum):
    MISSING = "missing"


@dataclass(frozen=True)
class Base:
    counts: dict


@dataclass(frozen=True)
class Derived(Base):
    cause: Cause


def test_subclasses_enumerations_and_dictionaries_come_back(tmp_path, monkeypatch):
    for cls in (Cause, Derived):
        monkeypatch.setattr(cls, "__module__", artifacts.__name__)
        monkeypatch.setattr(artifacts, cls.__name__, cls, raising=False)
    content = {"": Derived({"array": 1, Cause.MISSING: [2.5, None]}, Cause.MISSING), "same": ""}
    artifacts.save(tmp_path / "a.npz", content)
    loaded = artifacts.load(tmp_path / "a.npz")
    assert loaded == content
    assert loaded[""].cause is list(loaded[""].counts)[1] is Cause.MISSING


def test_the_bytes_depend_on_neither_the_time_nor_where_a_column_was(tmp_path, monkeypatch):
    values, ids = np.arange(5.0), pd.Series(["007", "7"], name="id")
    artifacts.save(tmp_path / "a.npz", [Columns({"x": values}), ids])
    monkeypatch.setattr("time.time", lambda: 1e9)
    artifacts.save(tmp_path / "b.npz", [Columns({"x": Stored.of(values)}), ids])
    assert (tmp_path / "a.npz").read_bytes() == (tmp_path / "b.npz").read_bytes()
    columns, loaded_ids = artifacts.load(tmp_path / "b.npz")
    assert not columns.on_disk
    assert columns["x"].tolist() == values.tolist()
    pd.testing.assert_series_equal(loaded_ids, ids)


def test_a_table_over_the_budget_is_never_in_memory_whole(tmp_path, monkeypatch):
    monkeypatch.setenv("EQUIPOISE_MEMORY", "500MB")
    rows, width = 50_000, 40
    with scratch_in(tmp_path / "scratch"):
        table = Columns({f"x{n}": Stored.of(np.full(rows, float(n))) for n in range(width)})
        tracemalloc.start()
        artifacts.save(tmp_path / "a.npz", table)
        loaded = artifacts.load(tmp_path / "a.npz")
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert peak < 8 * rows * width / 5
    assert [column.mean() for column in loaded.values()] == list(range(width))


@pytest.mark.parametrize("class_name", ["fractions:Fraction", "equipoise.study.files:home"])
def test_an_artifact_can_name_no_other_code(class_name, tmp_path):
    tree = json.dumps({class_name: {"dict": []}}).encode()
    np.savez(tmp_path / "a.npz", tree=np.frombuffer(tree, dtype=np.uint8))
    with pytest.raises(EquipoiseError, match="not as its stage wrote it"):
        artifacts.load(tmp_path / "a.npz")
