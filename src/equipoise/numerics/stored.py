"""Columns that stay on disk. They take memory only while they are being read."""

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, Generic, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

from equipoise.numerics.arrays import Positions
from equipoise.numerics.scratch import Scratch, writing

_MOST_COPIED = 2**17  # rows; a mapping is lazier, but holds its file open

Value = TypeVar("Value")


@dataclass(frozen=True)
class Stored:
    """Some rows of an array that lies in a file. Calling it gives them all."""

    path: os.PathLike[str]
    offset: int
    dtype: np.dtype
    size: int  # of the array
    rows: "range | Stored"

    @classmethod
    def of(cls, values: NDArray) -> "Stored":
        with writing(path := Scratch()):
            Path(path).write_bytes(np.ascontiguousarray(values).data)
        return cls(path, 0, values.dtype, len(values), range(len(values)))

    def __len__(self) -> int:
        return len(self.rows)

    def __call__(self) -> NDArray:
        return self[:]

    def __getitem__(self, units: Positions) -> NDArray:
        if isinstance(self.rows, Stored):
            return self._mapped().take(self.rows[units])
        if isinstance(units, slice) and (run := self.rows[units]).step == 1:
            if len(run) > _MOST_COPIED:
                return self._mapped()[run.start : run.stop]
            start = self.offset + run.start * self.dtype.itemsize
            return np.fromfile(self.path, self.dtype, len(run), offset=start)
        return np.array(self._mapped()[self.rows.start : self.rows.stop : self.rows.step][units])

    def _mapped(self) -> NDArray:
        return np.asarray(np.memmap(os.fspath(self.path), self.dtype, "r", self.offset, self.size))


Column: TypeAlias = NDArray | Stored


def kept(values: NDArray, on_disk: bool) -> Column:
    return Stored.of(values) if on_disk else values


def selecting(units: Positions) -> Callable[[Column], Column]:
    """Takes these rows of any number of columns. Those on disk are not read, and share an index."""

    @cache
    def among(rows: range | Stored) -> range | Stored:
        if isinstance(rows, Stored):
            sliced = isinstance(units, slice)
            return replace(rows, rows=among(rows.rows)) if sliced else Stored.of(rows[units])
        if isinstance(units, slice):
            return rows[units]
        return Stored.of(np.arange(rows.start, rows.stop, rows.step)[units])

    def select(column: Column) -> Column:
        return replace(column, rows=among(column.rows)) if callable(column) else column[units]

    return select


@dataclass(frozen=True, eq=False)
class Columns(Mapping[str, Value], Generic[Value]):
    """By name. An entry is a column, or a function that reads it each time that it is asked for."""

    entries: Mapping[str, Any]

    def __getitem__(self, name: str) -> Value:
        entry = self.entries[name]
        return entry() if callable(entry) else entry

    def __contains__(self, name: object) -> bool:
        return name in self.entries

    def __iter__(self) -> Iterator[str]:
        return iter(self.entries)

    def __len__(self) -> int:
        return len(self.entries)

    def __or__(self, others: Mapping[str, Any]) -> "Columns[Value]":
        return Columns({**self.entries, **others})

    @property
    def on_disk(self) -> bool:
        return any(map(callable, self.entries.values()))
