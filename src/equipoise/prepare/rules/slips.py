"""Conditions that are valid SQL, but that nobody means as SQL reads them."""

from itertools import combinations

from equipoise.errors import quoted
from equipoise.prepare.rules.sql import ExpressionError
from equipoise.spec.expressions import Call, Literal, Node

_TESTS = ("=", "<>", "<", "<=", ">", ">=", "in", "between", "is null", "is not null", "~~", "!~~")


def refuse_slip(operation: Call) -> None:
    match operation:
        case Call(name, (Literal("text", text), *others)) if name in _TESTS:
            if all(isinstance(argument, Literal) for argument in others):
                raise ExpressionError(
                    f"{quoted(text)} is a text, not a column. Write a column's name without "
                    "quotes, or in double quotes."
                )
        case Call("or", conditions):
            if any(_differs_from_either(*pair) for pair in combinations(conditions, 2)):
                raise ExpressionError("x <> 4 OR x <> 5 is always true. Write x NOT IN (4, 5).")
        case Call("in", (_, *candidates)) if any(map(_is_range, candidates)):
            raise ExpressionError("IN (40-60) would subtract. Write x BETWEEN 40 AND 60.")
        case Call("regexp_full_match", (_, Literal("text", pattern))) if pattern.endswith("%"):
            raise ExpressionError(
                "% is no wildcard in SIMILAR TO or a regular expression. Write .* for any text, or "
                "[%] for a percent sign."
            )


def _differs_from_either(first: Node, second: Node) -> bool:
    """Tell whether both conditions say that the same value differs from a literal."""
    match first, second:
        case Call("<>", (first_value, Literal())), Call("<>", (second_value, Literal())):
            return first_value == second_value
    return False


def _is_range(candidate: Node) -> bool:
    match candidate:
        case Call("-", (Literal("number", low), Literal("number", high))):
            return float(low) < float(high)
    return False
