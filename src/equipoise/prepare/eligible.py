"""cohort.derive and cohort.include: from the table as it was read to the rows that are eligible."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from equipoise.core import Attrition
from equipoise.errors import InputError, listing, quoted
from equipoise.numerics.arrays import Ints
from equipoise.prepare import cells, dates, numbers
from equipoise.prepare.table import Table
from equipoise.prepare.values import Interpreter
from equipoise.spec.expressions import columns_of, connect
from equipoise.spec.lineage import ancestors, expressions
from equipoise.spec.model import Spec
from equipoise.spec.names import fold

_MOST_LABELS = 1_000  # among a sample; a column with more is free text, and is only trimmed


def eligible(table: Table, spec: Spec) -> tuple[Table, Attrition | None]:
    """Also returns the rule that each row of `table` failed first, if there are rules."""
    if not (spec.cohort.derive or spec.cohort.include):
        return table, None
    with connect() as connection:
        rows = _Rows(connection, table, spec)
        codes = np.zeros(len(rows.kept), dtype=np.int16)
        for code, (name, text) in enumerate(spec.cohort.include.items(), start=1):
            codes[rows.require(f"cohort.include.{name}", text)] = code
        columns, derived = {}, set()
        for _, name in spec.roles():
            if fold(name) in map(fold, spec.cohort.derive):
                columns[name] = cells.from_arrow(rows.derived(name))
                derived.add(name)
            else:
                columns[name] = table.columns[name].take(rows.kept).reset_index(drop=True)
    # A simulated table's truth is that of all its rows, and of its own columns.
    chosen = replace(table, columns=columns, derived=frozenset(derived), origin=None, whole=table)
    return chosen, Attrition(list(spec.cohort.include), codes) if spec.cohort.include else None


def for_every_row(table: Table, spec: Spec, name: str) -> pd.Series:
    """A derived column is null where it cannot be computed, since a rule may exclude that row."""
    if fold(name) not in map(fold, spec.cohort.derive):
        return Interpreter(table, spec.data).column(name)
    lenient = {key: f"TRY({text}\n)" for key, text in spec.cohort.derive.items()}
    with connect() as connection:
        rows = _Rows(connection, table, spec.replace("cohort", derive=lenient, include={}))
        return cells.from_arrow(rows.derived(name))


class _Rows:
    """The rows that have met the rules so far.

    A column is derived when it is first needed, so a rule such as `cost > 0` guards `ln(cost)`.
    """

    def __init__(self, connection: Any, table: Table, spec: Spec) -> None:
        self._connection, self._spec, self._columns = connection, spec, dict[str, Any]()
        reader, derived = Interpreter(table, spec.data), set(map(fold, spec.cohort.derive))
        for key, names in expressions(spec):
            for name in names:
                if fold(name) not in derived and fold(name) not in self._columns:
                    try:
                        self._columns[fold(name)] = _as_read(reader, name)
                    except InputError as error:
                        raise InputError(f"{key}: {error}") from None
        self.kept: Ints = np.arange(len(next(iter(table.columns.values()))))

    def require(self, key: str, text: str) -> Ints:
        """Returns the rows that this rule removes."""
        self._derive(columns_of(key, text))
        values = self._evaluate(key, text)
        if pa.types.is_integer(values.type) and set(pc.unique(values).to_pylist()) <= {0, 1, None}:
            values = values.cast(pa.bool_())
        if not pa.types.is_boolean(values.type):
            raise InputError(f"{key} is {quoted(text)}, which is not true or false for each row.")
        met = values.fill_null(False)
        mask = met.to_numpy()
        if not mask.any():
            raise InputError(f"No row that is left meets {key}, which is {quoted(text)}.")
        removed, self.kept = self.kept[~mask], self.kept[mask]
        self._columns = {name: column.filter(met) for name, column in self._columns.items()}
        return removed

    def derived(self, name: str) -> pa.ChunkedArray:
        self._derive((name,))
        column = self._columns[fold(name)]
        return column.cast(pa.timestamp("us")) if pa.types.is_date(column.type) else column

    def _derive(self, names: tuple[str, ...]) -> None:
        needed = ancestors(names, self._spec)
        for name, text in self._spec.cohort.derive.items():
            if fold(name) in needed and fold(name) not in self._columns:
                self._columns[fold(name)] = self._evaluate(f"cohort.derive.{name}", text)

    def _evaluate(self, key: str, text: str) -> pa.ChunkedArray:
        import duckdb

        names = {name.lower(): name for name in columns_of(key, text)}.values()
        given = {name: self._columns[fold(name)] for name in names} or {"row": self.kept}
        self._connection.register("rows", pa.table(given))
        try:
            found = self._connection.sql(f"SELECT ({text}\n) AS value FROM rows")
            kind = str(found.types[0])
            if kind.startswith(("INTERVAL", "DECIMAL", "HUGEINT")):  # a duration is in days
                found = found.select(
                    "epoch(value) / 86400" if kind == "INTERVAL" else "value::DOUBLE"
                )
            return found.to_arrow_table()[0]
        except duckdb.Error as error:
            read = listing(f"{quoted(name)} ({_kind(given[name])})" for name in names)
            raise InputError(
                f"{key} cannot be computed from {read or 'no column'}: "
                f"{str(error).splitlines()[0][:300]}"
            ) from None


def _kind(column: pa.ChunkedArray) -> str:
    if pa.types.is_temporal(column.type):
        return "dates"
    if pa.types.is_boolean(column.type):
        return "true or false"
    return "text" if "string" in str(column.type) else "numbers"


def _as_read(reader: Interpreter, name: str) -> pa.ChunkedArray:
    """The same type and values whatever the file's format and spelling."""
    column, named = reader.column(name), reader.table.labels.get(name)
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = pd.Series(np.asarray(column)).infer_objects()
    if named and column.dropna().isin(list(named)).all():
        return _labels(reader.grouping(name))
    if column.dtype.kind in "biu" and not reader.codes(name):
        kind = pa.bool_() if column.dtype.kind == "b" else pa.int64()
        return pa.chunked_array([pa.array(column, kind, from_pandas=True)])
    if numbers.is_text(column):
        some = numbers.without_missing(numbers.sample(column)).dropna()
        if len(some) and some.str.fullmatch("true|false", case=False).all():
            return pa.chunked_array([pa.array(numbers.without_missing(column)).cast(pa.bool_())])
        amounts = not reader.table.typed and numbers.mostly_numbers(some)
        if not (dates.mostly_dates(some) or (amounts and not numbers.zero_padded(column).any())):
            if some.nunique() > _MOST_LABELS:
                return pa.chunked_array([pa.array(column.str.strip().replace("", None))])
            return _labels(reader.grouping(name))
    values = reader.amounts(name)
    known = values[~np.isnan(values)]
    whole = bool((known == np.round(known)).all() and np.abs(known).max(initial=0) < 2**53)
    stored = pa.chunked_array([pa.array(values, from_pandas=True)])
    if name not in reader.dated:
        return stored.cast(pa.int64()) if whole else stored
    if whole:
        return stored.cast(pa.int32()).cast(pa.date32())
    return pc.round(pc.multiply(stored, 86_400_000)).cast(pa.int64()).cast(pa.timestamp("ms"))


def _labels(values: pd.Categorical) -> pa.ChunkedArray:
    levels = pa.array(list(values.categories), pa.large_string())
    return pa.chunked_array([levels.take(pa.array(values.codes, mask=values.codes < 0))])
