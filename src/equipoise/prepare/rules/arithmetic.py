"""Translating arithmetic on numbers, dates and durations."""

from equipoise.prepare.rules import calendar
from equipoise.prepare.rules.sql import ExpressionError, Sql, call, compose
from equipoise.prepare.rules.terms import (
    Kind,
    Term,
    as_number,
    computed_number,
    null_term,
)

# This remainder has the sign of the divisor, as in R, Stata and Python. DuckDB's has the other's.
_REMAINDER = "(CASE WHEN sign({0} % {1}) * sign({1}) < 0 THEN {0} % {1} + {1} ELSE {0} % {1} END)"


def operand(term: Term) -> Sql:
    """Return a number for further arithmetic, through which a NaN passes as a null would."""
    return term.with_nan or as_number(term)


def plus_or_minus(sign: str, left: Term, right: Term | None = None) -> Term:
    if right is None:
        return _in_unit_of(left, compose(f"({sign} {{}})", _amount(left)))
    if left.is_empty or right.is_empty:
        return null_term()
    if calendar.is_date(right) and sign == "-":
        return calendar.days_between(left, right)
    if calendar.is_date(right):
        left, right = right, left
    if calendar.is_date(left) and right.kind is Kind.TEXT and not right.literal and sign == "-":
        return calendar.days_between(left, right)
    if calendar.is_date(left) or (
        left.kind is Kind.TEXT and right.kind in (Kind.DAYS, Kind.MONTHS)
    ):
        return calendar.shifted(left, sign, right)
    if left.kind is right.kind is Kind.MONTHS:
        return _in_unit_of(left, compose(f"({{}} {sign} {{}})", _amount(left), _amount(right)))
    total = compose(f"({{}} {sign} {{}})", operand(left), operand(right))
    return _in_unit_of(left, total) if left.kind is right.kind else computed_number(total)


def times(left: Term, right: Term) -> Term:
    if right.kind in (Kind.DAYS, Kind.MONTHS):
        left, right = right, left
    return _in_unit_of(left, compose("({} * {})", _amount(left), operand(right)))


def divided(left: Term, right: Term) -> Term:
    return computed_number(compose("({} / {})", operand(left), operand(right)))


def power(base: Term, exponent: Term) -> Term:
    if base.kind is exponent.kind is Kind.TRUTH:
        raise ExpressionError("^ raises to a power. For one condition but not both, write a <> b.")
    return computed_number(call("pow", [operand(base), operand(exponent)]))


def remainder(dividend: Term, divisor: Term) -> Term:
    return computed_number(compose(_REMAINDER, operand(dividend), operand(divisor)))


def mod(dividend: Term, divisor: Term) -> Term:
    """Translate mod(), which SAS and SQL define in one way for negatives, and Stata in another."""
    values = operand(dividend), operand(divisor)
    result = compose("({} % {})", *values).unless(
        compose("(sign({0} % {1}) * sign({1}) < 0)", *values),
        "mod has a negative argument, for which languages disagree. Write a % b for a remainder "
        "with the sign of b, or a - b * trunc(a / b) for one with the sign of a.",
    )
    return computed_number(result)


def floor_division(dividend: Term, divisor: Term) -> Term:
    """Round the quotient down. This way of writing it keeps integers exact, however long."""
    values = operand(dividend), operand(divisor)
    return computed_number(compose(f"round(({{0}} - {_REMAINDER}) // {{1}})", *values))


def logarithm(first: Term, second: Term | None = None) -> Term:
    """Translate log(), whose base and order of arguments differ between SQL and other languages."""
    if second is None:
        raise ExpressionError(
            "log(x) has the base 10 in SQL, but e in R, Stata, SAS and Python. Write ln(x) or "
            "log10(x)."
        )
    if (first.constant is None) == (second.constant is None):
        raise ExpressionError("Either argument of log could be the base. Write ln(x) / ln(base).")
    base, value = (second, first) if first.constant is None else (first, second)
    return computed_number(call("log", [operand(base), operand(value)]))


def _amount(term: Term) -> Sql:
    """Return a number, or the length of a duration in its own unit."""
    return term.forms[Kind.MONTHS] if term.kind is Kind.MONTHS else operand(term)


def _in_unit_of(term: Term, amount: Sql) -> Term:
    """Return the amount in the unit of `term`, if that is a duration."""
    if term.kind in (Kind.DAYS, Kind.MONTHS):
        return Term({term.kind: amount})
    number = computed_number(amount)
    if Kind.DAYS in term.forms and term.kind is Kind.NUMBER:
        return calendar.number_of_days(as_number(number))
    return number
