"""Translating casts, none of which may round a number without saying so."""

from dataclasses import replace

from equipoise.prepare.rules import calendar
from equipoise.prepare.rules.sql import ExpressionError, Sql, compose
from equipoise.prepare.rules.terms import (
    Kind,
    Term,
    as_date,
    as_integer,
    as_number,
    as_text,
    as_truth,
    computed_number,
    date_term,
    number_term,
    text_term,
    truth_term,
)
from equipoise.spec.expressions import Cast

_TEXT_TYPES = ("varchar", "text", "string", "char", "bpchar", "nvarchar")
_FRACTIONAL_TYPES = ("double", "float", "real", "float4", "float8", "decimal", "numeric")


def cast(node: Cast, term: Term) -> Term:
    target = node.type_name
    if target in _TEXT_TYPES:
        text = text_term(as_text(term), term.max_length)
        is_spelt = term.kind not in (Kind.DATE, Kind.TIMESTAMP)
        return replace(text, spellings=term.spellings if is_spelt else (), sorts_as_text=True)
    if target == "interval":
        return calendar.interval_from_text(term)
    if target in ("boolean", "bool", "logical"):
        return truth_term(_truth_from(term, node.is_try))
    if target in ("date", "datetime") or target.startswith("timestamp"):
        return _to_date(term, target, node.is_try)
    if target in _FRACTIONAL_TYPES or "int" in target or target in ("long", "short", "signed"):
        return _to_number(term, node)
    raise ExpressionError(
        f"Expressions have no type {target}. Cast to int, double, varchar, boolean, date or "
        "timestamp. For a time of day, use hour(x) and minute(x)."
    )


def _truth_from(term: Term, is_try: bool) -> Sql:
    if Kind.TRUTH not in term.forms and (term.kind is Kind.TEXT or term.literal):
        return compose(f"{_cast_word(is_try)}({{}} AS BOOLEAN)", as_text(term))
    return term.forms.get(Kind.TRUTH) or as_truth(term)


def _to_date(term: Term, target: str, is_try: bool) -> Term:
    if term.kind is Kind.TEXT and not term.literal and (is_try or Kind.TIMESTAMP not in term.forms):
        moment = compose(f"{_cast_word(is_try)}({{}} AS TIMESTAMP)", as_text(term))
        moment = moment.unless(
            compose("(year({}) < 100)", moment),
            "a text does not begin with a four-digit year. Write strptime(x, '%d/%m/%y').",
        )
    else:
        moment = as_date(term)
    if target == "date":
        return date_term(compose("{}::DATE", moment))
    has_zone = target in ("timestamptz", "timestamp with time zone")
    return Term(
        {Kind.TIMESTAMP: compose("{}::TIMESTAMPTZ" if has_zone else "{}::TIMESTAMP", moment)}
    )


def _to_number(term: Term, node: Cast) -> Term:
    is_fractional = node.type_name in _FRACTIONAL_TYPES
    if term.kind is Kind.TRUTH:  # Yes is 1, whatever its code in the file.
        term = number_term(compose("{}::BIGINT", as_truth(term)))
    elif Kind.NUMBER in term.forms and node.is_try:  # An unreadable cell is then null.
        term = replace(term, forms=term.forms | {Kind.NUMBER: replace(as_number(term), checks=())})
    if not is_fractional:
        integer = as_integer(term)
        if (
            term.kind is Kind.TEXT and not term.spellings
        ):  # A double would lose a long key's digits.
            integer = compose("coalesce(TRY_CAST({} AS BIGINT), {})", as_text(term), integer)
        return number_term(integer)
    # Without its digits DuckDB's DECIMAL keeps three places, and its FLOAT keeps seven digits.
    if node.type_name in ("decimal", "numeric") and node.modifiers:
        digits = ", ".join(str(int(modifier)) for modifier in node.modifiers)
        return number_term(compose(f"{{}}::DECIMAL({digits})", as_number(term)))
    return computed_number(compose("{}::DOUBLE", as_number(term)))


def _cast_word(is_try: bool) -> str:
    return "TRY_CAST" if is_try else "CAST"
