"""cohort.derive and cohort.include: from the table as it was read to the rows that are eligible."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from equipoise.core.attrition import Attrition, Cause, Reason
from equipoise.errors import InputError, listing, numbered_as, quoted
from equipoise.numerics.arrays import Ints
from equipoise.prepare.operands import operand, respelt
from equipoise.spec.expressions import Use, columns_of, connect, use_of
from equipoise.spec.lineage import ancestors, shared_with_outcomes
from equipoise.spec.model import Spec
from equipoise.spec.names import fold
from equipoise.tables import cells
from equipoise.tables.table import Table, on_demand
from equipoise.tables.values import Interpreter

_HINT = " date_diff('day', a, b) gives the days between dates, and (a > 1)::int counts a condition."


def eligible(table: Table, spec: Spec) -> tuple[Table, Attrition | None]:
    """Also returns the rule that each row of `table` failed first, if there are rules."""
    if not table.size:
        raise InputError("The table has no rows.")
    if not (spec.cohort.derive or spec.cohort.include):
        return table, None
    with connect() as connection:
        rows = _Rows(connection, table, spec)
        codes = np.zeros(len(rows.kept), dtype=np.int16)
        for code, (name, text) in enumerate(spec.cohort.include.items(), start=1):
            codes[rows.require(f"cohort.include.{name}", text)] = code
        names = list(dict.fromkeys(name for _, name in spec.roles()))
        made = [name for name in names if fold(name) in map(fold, spec.cohort.derive)]
        derived, kept = {name: cells.from_arrow(rows.derived(name)) for name in made}, rows.kept

    def read(group: tuple[str, ...]) -> dict[str, pd.Series]:
        return {name: table.columns[name].take(kept).reset_index(drop=True) for name in group}

    columns = on_demand(read, [(name,) for name in names]) | derived
    # A simulated table's truth is that of all its rows, and of its own columns.
    chosen = replace(table, columns=columns, derived=frozenset(derived), origin=None, whole=table)
    chosen = replace(chosen, notes=(*table.notes, *rows.notes, *shared_with_outcomes(spec)))
    return chosen, Attrition(
        [Reason(kind=Cause.INELIGIBLE, rule=name) for name in spec.cohort.include], codes
    ) if spec.cohort.include else None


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

    A column is read or derived when it is needed, so a rule such as `cost > 0` guards `ln(cost)`.
    """

    def __init__(self, connection: Any, table: Table, spec: Spec) -> None:
        self._connection, self._spec, self._table = connection, spec, table
        self._derived: dict[str, pa.ChunkedArray] = {}
        self._size = table.size
        self.kept: Ints = np.arange(self._size)
        self.notes: list[str] = []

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
        self._derived = {name: column.filter(met) for name, column in self._derived.items()}
        return removed

    def derived(self, name: str) -> pa.ChunkedArray:
        self._derive((name,))
        column = self._derived[fold(name)]
        return column.cast(pa.timestamp("us")) if pa.types.is_date(column.type) else column

    def _derive(self, names: tuple[str, ...]) -> None:
        needed = ancestors(names, self._spec)
        for name, text in self._spec.cohort.derive.items():
            if fold(name) in needed and fold(name) not in self._derived:
                self._derived[fold(name)] = self._evaluate(f"cohort.derive.{name}", text)

    def _evaluate(self, key: str, text: str) -> pa.ChunkedArray:
        import duckdb

        names = {name.lower(): name for name in columns_of(key, text)}.values()
        given = {name: self._operand(key, name, use_of(text, name)) for name in names}
        try:
            try:
                return self._select(text, given)
            except duckdb.BinderException:  # a date takes only a short whole number of days
                whole = [name for name in given if given[name].type == pa.int64()]
                short = {name: given[name].cast(pa.int32()) for name in whole}
                return self._select(text, given | short)
        except (duckdb.Error, pa.ArrowInvalid) as error:
            read = listing(f"{quoted(name)} ({_kind(given[name])})" for name in names)
            cause = str(error).splitlines()[0].partition(" You might")[0][:300]
            hint = _HINT if isinstance(error, duckdb.BinderException) else ""
            raise InputError(
                f"{key} cannot be computed from {read or 'no column'}: {cause}{hint}"
            ) from None

    def _select(self, text: str, given: dict[str, Any]) -> pa.ChunkedArray:
        self._connection.register("rows", pa.table(given or {"row": self.kept}))
        found = self._connection.sql(f"SELECT ({text}\n) AS value FROM rows")
        kind = str(found.types[0])
        if kind.startswith(("INTERVAL", "DECIMAL", "HUGEINT")):  # a duration is in days
            found = found.select("epoch(value) / 86400" if kind == "INTERVAL" else "value::DOUBLE")
        return found.to_arrow_table()[0]

    def _operand(self, key: str, name: str, use: Use) -> pa.Array:
        if fold(name) in self._derived:
            column = self._derived[fold(name)].combine_chunks()
        else:
            own = self._table.columns[name]
            if len(self.kept) < self._size:
                own = own.take(self.kept).reset_index(drop=True)
            reader = Interpreter(
                replace(self._table, columns={name: own}, whole=self._table), self._spec.data
            )
            try:
                with numbered_as(self.kept):
                    column = operand(reader, name, use)
            except InputError as error:
                raise InputError(f"{key}: {error}") from None
        column = respelt(column, use.texts)
        if "string" in str(column.type) and not use.ordered:
            absent = [text for text in use.texts if pc.index(column, text).as_py() < 0]
            if absent:
                named = listing(map(quoted, absent))
                self.notes.append(f"{key} compares {quoted(name)} with {named}, which no row has.")
        return column


def _kind(column: pa.ChunkedArray) -> str:
    if pa.types.is_temporal(column.type):
        return "dates"
    if pa.types.is_boolean(column.type):
        return "true or false"
    return "text" if "string" in str(column.type) else "numbers"
