"""The columns that an analysis uses, as a file or a frame held them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pandas as pd

from equipoise.core import footprint
from equipoise.errors import InputError, listing, nearest, quoted
from equipoise.numerics import memory
from equipoise.numerics.cluster import on_cluster
from equipoise.numerics.stored import Columns
from equipoise.spec import limits
from equipoise.spec.lineage import stored_columns
from equipoise.spec.model import Spec
from equipoise.spec.names import Names, tidy
from equipoise.spec.resolve import check_roles, further_specs

ROWS_ABOVE_HEADER = 100


@dataclass(frozen=True)
class Table:
    columns: Mapping[str, pd.Series]  # under the names that the parameters use
    typed: bool = True  # False where numbers are stored as text
    separator: str = ""
    labels: dict[str, dict[Any, str]] = field(default_factory=dict)  # column -> code -> label
    titles: dict[str, str] = field(default_factory=dict)  # the file's variable labels
    origin: dict[str, Any] | None = None  # how it was simulated
    notes: tuple[str, ...] = ()
    derived: frozenset[str] = frozenset()
    whole: "Table | None" = None  # the table of which these are the eligible rows

    @property
    def size(self) -> int:
        return len(next(iter(self.columns.values())))


Reader = Callable[[tuple[str, ...]], Mapping[str, pd.Series]]


def gathered(
    read: Reader, names: Sequence[str], rows: int, spec: Spec, at_once: float = 5e6
) -> Mapping[str, pd.Series]:
    """These columns, read about `at_once` cells at a time. Too many to hold are read when used."""
    admit(rows, len(names), spec)
    step = 1 + int(at_once // max(rows, 1))
    groups = [tuple(names[first : first + step]) for first in range(0, len(names), step)]
    columns = on_demand(read, groups)
    return columns if memory.partitioned(rows, len(names)) else dict(columns)


def on_demand(read: Reader, groups: Sequence[tuple[str, ...]]) -> Columns[pd.Series]:
    """Only the group that was read last is held."""
    latest = lru_cache(1)(read)

    def column(group: tuple[str, ...], name: str) -> pd.Series:
        return latest(group)[name]

    return Columns({name: partial(column, group, name) for group in groups for name in group})


def admit(rows: int, width: int, spec: Spec) -> None:
    limits.enforce(rows, limits.ROWS, "rows")
    limits.enforce(rows * width, limits.CELLS, "cells in the columns used")
    footprint.require(spec, footprint.Shape(rows, width))
    # A cluster that cannot work must say so before the table is read.
    if address := memory.scheduler():
        list(on_cluster([int], address))


def locate(header: Sequence[object], spec: Spec) -> dict[str, int]:
    """The position in `header` of each column that the parameters name."""
    limits.enforce(len(header), limits.COLUMNS, "columns")
    names = Names(header)
    positions: dict[str, int] = {}
    for analysis, own in {"": spec, **further_specs(spec)}.items():
        prefix = f"analyses.{analysis}: " * bool(analysis)
        for name in filter(names.find, own.cohort.derive):
            raise InputError(
                f"cohort.derive.{name} is a column already. Give it a name of its own."
            )
        found = [
            (key, name, _position(names, header, prefix + key, name))
            for key, name in stored_columns(own)
        ]
        check_roles([role for role in found if not role[0].startswith("cohort.")])
        positions |= {name: position for _, name, position in found}
    return positions


def _position(names: Names, header: Sequence[object], key: str, name: str) -> int:
    found = names.find(name)
    if not found:
        there = [tidy(column) for column in header if tidy(column)]
        raise InputError(
            f"{key} names the column {quoted(name)}, which the table does not have."
            f"{nearest(name, there, 0.6)} Its columns are {listing(map(quoted, there), 12)}."
        )
    if len(found) > 1:
        raise InputError(
            f"The table has {len(found)} columns called {quoted(name)} (numbers "
            f"{listing(position + 1 for position in found)}). Rename all but one."
        )
    return found[0]


def header_row(rows: Sequence[Sequence[object]], spec: Spec) -> tuple[int, int]:
    """How many of the named columns the likeliest header holds, and which row it is."""
    wanted = {name for _, name in stored_columns(spec)}
    scores = []
    for row in rows:
        names = Names(row[: limits.COLUMNS])
        scores.append(sum(bool(names.find(name)) for name in wanted))
        if scores[-1] == len(wanted):
            break
    return (max(scores), int(np.argmax(scores))) if scores else (0, 0)
