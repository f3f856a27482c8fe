"""A typed column as a term of an expression, with each of the forms that its type has."""

from collections.abc import Callable
from dataclasses import replace

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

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

    number = read("number", lambda: column.exact_numbers)
    if column.is_text:
        unreadable = read("not_number", lambda: pa.array(column.numbers.unreadable))
        number = number.checked(Check(unreadable, column.why_not_numbers))
    moment = read("date", lambda: exact.as_dates(column.days.values))
    if column.is_text:
        unreadable = read("not_date", lambda: pa.array(column.days.unreadable))
        moment = moment.checked(Check(unreadable, column.why_not_dates))
    text = read("text", lambda: pa.array(column.spellings))

    forms = {Kind.NUMBER: number}
    if column.type is ColumnType.DATE:
        has_times = (column.days.values % 1 > 0).any()
        forms = {Kind.TIMESTAMP: moment} if has_times else date_term(moment).forms
    elif column.type is ColumnType.TRUE_OR_FALSE:
        template = "(lower({}) = 'true')" if column.is_text else "({} = 1)"
        forms = truth_term(compose(template, text if column.is_text else number)).forms
    elif column.type is not ColumnType.NUMBER:
        forms = _forms_of_labels(column, text, number, moment)
    if not (column.is_text or column.value_labels):
        return Term(forms, is_floating=column.is_floating)
    term = Term(forms | {Kind.TEXT: text}, spellings=(_spellings(column),))
    return replace(term, max_length=_longest_text(column))


def _forms_of_labels(column: TypedColumn, text: Sql, number: Sql, moment: Sql) -> dict[Kind, Sql]:
    """Labels are text first. Those of a text file may be numbers or dates in the eligible rows."""
    forms = {Kind.TEXT: text, Kind.NUMBER: number}
    if column.is_text:
        forms[Kind.TIMESTAMP] = compose("{}::TIMESTAMP", moment)
    if column.spellings.dtype == "category":
        levels = column.spellings.cat.categories
        yes = labels.yes_level(levels) if len(levels) == 2 else None
    else:
        yes = None
    if yes is None:
        return forms
    truth = truth_term(compose("({} = {})", text, string(yes))).forms
    return {**truth, **forms} if column.value_labels else {**truth, Kind.TEXT: text}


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
