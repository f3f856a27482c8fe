"""Translating dates and durations. A day has a fixed length, and a month does not."""

import re

from equipoise.prepare.rules.sql import ExpressionError, Sql, call, compose, string
from equipoise.prepare.rules.terms import Kind, Term, as_date, as_number, date_term, number_term
from equipoise.spec.functions import MONTHS_IN, SECONDS_IN

_SECONDS_A_DAY = SECONDS_IN["days"]


def is_date(term: Term) -> bool:
    return term.kind in (Kind.DATE, Kind.TIMESTAMP) or (
        term.string is not None and Kind.TIMESTAMP in term.forms
    )


def number_of_days(days: Sql) -> Term:
    return Term({Kind.NUMBER: days, Kind.DAYS: days})


def days_between(later: Term, earlier: Term) -> Term:
    template = f"(epoch({{}}::TIMESTAMP - {{}}::TIMESTAMP) / {_SECONDS_A_DAY})"
    if Kind.DATE in later.forms and Kind.DATE in earlier.forms:
        template = "({} - {})"
    return number_of_days(compose(template, as_date(later), as_date(earlier)))


def shifted(date: Term, sign: str, duration: Term) -> Term:
    """Move a date by some months, or by some days, which a plain number also means."""
    if Kind.DATE in date.forms and duration.constant is not None and duration.constant % 1 == 0:
        return date_term(
            compose(f"({{}} {sign} {{}}::INTEGER)", as_date(date), as_number(duration))
        )
    if duration.kind is Kind.MONTHS:
        months = duration.forms[Kind.MONTHS]
        interval = compose("to_months({}::INTEGER)", months).unless(
            compose("({} % 1 <> 0)", months),
            "a date is moved by part of a month. Write it in days.",
        )
    else:
        microseconds = f"({{}}::DOUBLE * {_SECONDS_A_DAY * 10**6})::BIGINT"
        interval = compose(f"to_microseconds({microseconds})", as_number(duration))
    return Term({Kind.TIMESTAMP: compose(f"({{}} {sign} {{}})", as_date(date), interval)})


def interval(unit: str, count: Term) -> Term:
    if unit in MONTHS_IN:
        return Term({Kind.MONTHS: compose(f"({{}} * {MONTHS_IN[unit]})", as_number(count))})
    days = compose(f"({{}} * {SECONDS_IN[unit]} / {_SECONDS_A_DAY})", as_number(count))
    return Term({Kind.DAYS: days, Kind.NUMBER: days})


def interval_from_text(text: Term) -> Term:
    """Translate interval '90 days' or interval '1 year 6 months'."""
    if text.string is None or Kind.NUMBER in text.forms:
        raise ExpressionError("Write a duration as interval 90 day, or as interval (x) month.")
    units = re.findall("[a-z]+", text.string.lower())
    by_calendar = {unit.startswith(("y", "mon", "q", "dec")) for unit in units}
    parsed = compose("{}::INTERVAL", string(text.string))
    if by_calendar == {True}:
        return Term({Kind.MONTHS: compose("(12 * year({0}) + month({0}))", parsed)})
    if True in by_calendar:
        raise ExpressionError("Add months and days apart: x + interval 1 month + interval 2 day.")
    return interval("seconds", number_term(call("epoch", [parsed])))


def age(later: Term, earlier: Term) -> Term:
    """Translate age(), as the true number of days, or as calendar months beside months or years."""
    by_calendar = call("age", [as_date(later), as_date(earlier)])
    # No month has 32 days, so the odd days never add up to another month.
    months = compose("(12 * year({0}) + month({0}) + day({0}) / 32)", by_calendar)
    return Term({Kind.DAYS: as_number(days_between(later, earlier)), Kind.MONTHS: months})


def date_part(part: str, term: Term) -> Term:
    """Take the year, the month or the like from a date or from a duration."""
    if Kind.TIMESTAMP in term.forms or not {Kind.DAYS, Kind.MONTHS} & set(term.forms):
        return number_term(call("date_part", [string(part), as_date(term)]))
    unit = part.lower().removesuffix("s")
    if unit == "epoch" and Kind.DAYS in term.forms:
        seconds = f"round({{}}::DOUBLE * {_SECONDS_A_DAY}, 6)"
        return number_term(compose(seconds, term.forms[Kind.DAYS]))
    if unit == "day" and Kind.MONTHS not in term.forms:
        return number_term(compose("trunc({})::BIGINT", term.forms[Kind.DAYS]))
    if unit in ("year", "month") and Kind.MONTHS in term.forms:
        template = "trunc({} / 12)::BIGINT" if unit == "year" else "(trunc({})::BIGINT % 12)"
        return number_term(compose(template, term.forms[Kind.MONTHS]))
    raise ExpressionError(
        f"The {unit} of a duration is not its length. Write date_sub('{unit}', a, b) for the "
        f"completed {unit}s from a to b."
    )


def named_date_part(part: Term, term: Term) -> Term:
    return date_part(_unit(part), term)


def date_diff(part: Term, start: Term, end: Term) -> Term:
    unit = _unit(part).lower().removesuffix("s")
    if unit not in ("day", "d", "week", "w", "minute", "second", "millisecond", "microsecond"):
        raise ExpressionError(
            f"date_diff counts each new {unit} that begins, so that a moment can count as one. "
            f"Write date_sub('{unit}', a, b) for completed {unit}s. For calendar years, write "
            "year(b) - year(a)."
        )
    return number_term(call("date_diff", [string(unit), as_date(start), as_date(end)]))


def _unit(part: Term) -> str:
    if part.string is None:
        raise ExpressionError("The unit comes first, in single quotes: date_diff('day', a, b).")
    return part.string


def epoch_ms(term: Term) -> Term:
    """Convert a date to milliseconds since 1970, or the reverse."""
    if is_date(term):
        return number_term(call("epoch_ms", [as_date(term)]))
    return Term({Kind.TIMESTAMP: compose("epoch_ms({}::BIGINT)", as_number(term))})
