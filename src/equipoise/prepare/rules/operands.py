"""A typed column as a term of an expression, with each of the forms that its type has."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from equipoise.numerics.arrays import Floats, Mask
from equipoise.prepare.rules.spellings import Spellings
from equipoise.prepare.rules.sql import Check, Sql, compose, string
from equipoise.prepare.rules.terms import Kind, Term, date_term, null_term, truth_term
from equipoise.tables import exact, labels
from equipoise.tables.values import ColumnType, TypedColumn

# This takes the rows that are still eligible from an array of the whole table.
Eligible = Callable[[pa.Array], pa.Array]


def input_sql(column: str, form: str, read: Callable[[], pa.Array]) -> Sql:
    """Name an input for DuckDB, which would take the columns T and t for one."""
    name = f"{form.lower()}_{column.encode().hex()}"
    return Sql(name, {name: read})


def column_term(column: TypedColumn, eligible: Eligible) -> Term:
    """Return the term of a stored column. A form is read only if the SQL comes to use it."""
    if column.stored.isna().all():
        return null_term()

    def read(form: str, values: Callable[[], pa.Array]) -> Sql:
        return input_sql(column.name, form, lambda: eligible(values()))

    text = read("text", lambda: pa.array(column.spellings))
    number = read("number", lambda: column.exact_numbers)
    date = read("date", lambda: exact.as_dates(column.days.values))
    if column.is_text:
        not_number = read("not_number", lambda: pa.array(column.numbers.unreadable))
        not_date = read("not_date", lambda: pa.array(column.days.unreadable))
        number = number.checked(Check(not_number, partial(_why_not_numbers, column)))
        date = date.checked(Check(not_date, column.why_not_dates))
    forms = _forms(column, text, number, date)
    if not (column.is_text or column.value_labels):
        return Term(forms, is_floating=column.is_floating)
    forms[Kind.TEXT] = text
    return Term(forms, spellings=(_spellings(column),), max_length=_longest_text(column))


def _why_not_numbers(column: TypedColumn, rows: Mask) -> str:
    return f"{column.why_not_numbers(rows)} If they are codes, put the value in single quotes."


def _forms(column: TypedColumn, text: Sql, number: Sql, date: Sql) -> dict[Kind, Sql]:
    """Choose the forms that go with the column's type, its own form first."""
    match column.type:
        case ColumnType.DATE:
            has_times = (np.floor(column.days.values) < column.days.values).any()
            return {Kind.TIMESTAMP: date} if has_times else date_term(date).forms
        case ColumnType.TRUE_OR_FALSE if column.is_text:
            return truth_term(compose("(lower({}) = 'true')", text)).forms
        case ColumnType.TRUE_OR_FALSE:
            return truth_term(compose("({} = 1)", number)).forms
        case ColumnType.NUMBER if _is_zero_or_one(column.numbers.values):
            return {Kind.NUMBER: number, Kind.TRUTH: compose("({} = 1)", number)}
        case ColumnType.NUMBER:
            return {Kind.NUMBER: number}
    # Labels are text first, though the eligible rows may hold only numbers or dates.
    forms = {Kind.TEXT: text, Kind.NUMBER: number}
    if column.is_text:
        forms[Kind.TIMESTAMP] = compose("{}::TIMESTAMP", date)
    is_category = column.spellings.dtype == "category"
    yes = labels.yes_level(column.spellings.cat.categories) if is_category else None
    if yes is None:
        return forms
    truth = truth_term(compose("({} = {})", text, string(yes))).forms
    return truth | forms if column.value_labels else truth  # A labelled yes keeps its own number.


def _is_zero_or_one(values: Floats) -> bool:
    return bool(((values == 0) | (values == 1) | np.isnan(values)).all())


def _spellings(column: TypedColumn) -> Spellings:
    dtype = column.stored.dtype
    is_ordered = isinstance(dtype, pd.CategoricalDtype) and bool(dtype.ordered)
    return Spellings(
        column.name,
        lambda: column.spellings,
        heeds_case=column.heeds_case,
        are_numbers=not column.is_text or column.type in (ColumnType.NUMBER, ColumnType.DIGITS),
        file_labels=tuple(column.value_labels.values()),
        has_own_order=is_ordered or bool(column.value_labels),
    )


def _longest_text(column: TypedColumn) -> int:
    if column.value_labels or column.stored.dtype == "category":
        return int(column.spellings.drop_duplicates().astype("str").str.len().fillna(0).max())
    return pc.max(pc.binary_length(pa.array(column.stored))).as_py()
