"""From an expression's tree to SQL that means what an analyst would take it to mean."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

from equipoise.prepare.rules import arithmetic, calendar, casts, choices, comparisons, texts
from equipoise.prepare.rules.slips import refuse_slip
from equipoise.prepare.rules.sql import ExpressionError, Sql, call, compose
from equipoise.prepare.rules.terms import (
    Kind,
    Term,
    as_date,
    as_integer,
    as_number,
    as_text,
    computed_number,
    literal_term,
    number_term,
    term_of_kind,
    truth_term,
)
from equipoise.spec import functions
from equipoise.spec.expressions import Call, Cast, Column, Literal, Node

# A computed text may have this many characters, beyond twice those of the columns that it is from.
_MOST_ADDED_CHARACTERS = 20_000
_BYTES_OF_ELEMENT = 16  # A split can make each character an element, which DuckDB stores in these.
_LENGTH_OF_HASH = 64  # No function with a signature lengthens a text beyond that of sha256.


def translate(node: Node, columns: Mapping[str, Term], stored_length: int) -> Term:
    """Translate an expression, given the term of each column that it names.

    `stored_length` is the most characters that a row has in the stored columns that it rests on.
    """

    def term_of(node: Node) -> Term:
        match _simplified(node):
            case Column(name):
                return columns[name]
            case Literal() as literal:
                return literal_term(literal)
            case Cast(operand) as cast:
                return casts.cast(cast, term_of(operand))
            case Call(name, arguments) as operation:
                refuse_slip(operation)
                term = _apply(name, list(map(term_of, arguments)))
        is_split = term.kind is Kind.LIST and name in functions.SIGNATURES
        most_added = _MOST_ADDED_CHARACTERS // (_BYTES_OF_ELEMENT if is_split else 1)
        if term.max_length > most_added + 2 * stored_length:
            raise ExpressionError(
                f"{name} could give a text of {term.max_length:,} characters in each row, which is "
                "too long. To recode labels, use CASE."
            )
        return term

    return term_of(node)


def _simplified(node: Node) -> Node:
    """Undo two of the parser's rewritings."""
    match node:
        case Call("contains", (Call("list_value", items), subject)) if items:  # x IN [1, 2]
            return Call("in", (subject, *items))
        case Call(name, (Cast(Call("trunc", (Cast(count),))),)) if name.startswith("to_"):
            return Call(name, (count,))  # The parser would make interval 1.5 year one year.
    return node


def _apply(name: str, arguments: Sequence[Term]) -> Term:
    if name in functions.SIGNATURES:
        return _by_signature(name, arguments)
    try:
        inspect.signature(TRANSLATIONS[name]).bind(*arguments)
    except TypeError:
        raise ExpressionError(f"{name} cannot take {len(arguments)} arguments.") from None
    return TRANSLATIONS[name](*arguments)


def _by_signature(name: str, arguments: Sequence[Term]) -> Term:
    """Call DuckDB's own function, with each argument in the form that its parameter needs."""
    signature = functions.SIGNATURES[name]
    parameters = signature.parameters + signature.parameters[-1:] * len(arguments)
    result = call(name, map(_argument, parameters, arguments))
    if signature.result == "number":
        return computed_number(result) if parameters[0] == "number" else number_term(result)
    max_length = max([term.max_length for term in arguments[:1]] + [_LENGTH_OF_HASH])
    return term_of_kind(Kind[signature.result.upper()], result, max_length)


def _argument(parameter: str, term: Term) -> Sql:
    if parameter == "any" or term.kind is Kind.LIST:
        return term.forms[term.kind]
    if parameter == "integer":
        # Some functions take options in text after their integers, and some take only 32 bits.
        is_option = term.string is not None and Kind.NUMBER not in term.forms
        return as_text(term) if is_option else compose("{}::INTEGER", as_integer(term))
    return {"number": arithmetic.operand, "text": as_text, "date": as_date}[parameter](term)


def _logical_or_bitwise(operator: str, left: Term, right: Term) -> Term:
    """Translate & or |, which join conditions unless one side is a constant mask of bits."""
    if (left.constant is None) == (right.constant is None) or Kind.TRUTH in (left.kind, right.kind):
        return choices.connective("AND" if operator == "&" else "OR", left, right)
    return number_term(compose(f"({{}} {operator} {{}})", as_integer(left), as_integer(right)))


def _is_finite(term: Term) -> Term:
    return truth_term(compose("coalesce(isfinite({}), false)", _date_or_number(term)))


def _is_infinite(term: Term) -> Term:
    return truth_term(compose("coalesce(isinf({}), false)", _date_or_number(term)))


def _date_or_number(term: Term) -> Sql:
    return as_date(term) if term.kind in (Kind.DATE, Kind.TIMESTAMP) else as_number(term)


def _null_on_error(term: Term) -> Term:
    """Translate try(). It catches DuckDB's errors, but not the checks of an unclear meaning."""
    forms = {kind: compose("TRY({})", form) for kind, form in term.forms.items()}
    return replace(term, forms=forms, literal=None, with_nan=None)


TRANSLATIONS: dict[str, Callable[..., Term]] = {
    "=": comparisons.equals,
    "<>": lambda left, right: comparisons.negation(comparisons.equals(left, right)),
    **{operator: partial(comparisons.ordering, operator) for operator in ("<", "<=", ">", ">=")},
    "between": comparisons.between,
    "in": comparisons.is_in,
    "is not distinct from": comparisons.is_not_distinct,
    "is distinct from": lambda a, b: comparisons.negation(comparisons.is_not_distinct(a, b)),
    "is null": comparisons.is_null,
    "is not null": lambda term: comparisons.negation(comparisons.is_null(term)),
    "isnan": comparisons.is_null,
    "isfinite": _is_finite,
    "isinf": _is_infinite,
    "not": comparisons.negation,
    "!": comparisons.negation,
    "and": partial(choices.connective, "AND"),
    "&&": partial(choices.connective, "AND"),
    "or": partial(choices.connective, "OR"),
    "&": partial(_logical_or_bitwise, "&"),
    "|": partial(_logical_or_bitwise, "|"),
    "case": choices.case,
    "if": lambda condition, then, otherwise: choices.case(condition, then, otherwise),
    "coalesce": choices.coalesce,
    "nullif": choices.nullif,
    "least": partial(choices.extreme, "least"),
    "greatest": partial(choices.extreme, "greatest"),
    "try": _null_on_error,
    "+": partial(arithmetic.plus_or_minus, "+"),
    "-": partial(arithmetic.plus_or_minus, "-"),
    "*": arithmetic.times,
    "/": arithmetic.divided,
    "//": arithmetic.floor_division,
    "%": arithmetic.remainder,
    "mod": arithmetic.mod,
    "^": arithmetic.power,
    "log": arithmetic.logarithm,
    "sign": lambda term: number_term(compose("sign({})::BIGINT", as_number(term))),
    "age": calendar.age,
    "date_diff": calendar.date_diff,
    "date_part": calendar.named_date_part,
    "epoch_ms": calendar.epoch_ms,
    **{part: partial(calendar.date_part, part) for part in functions.DATE_PARTS},
    **{
        f"to_{unit}": partial(calendar.interval, unit)
        for unit in (*functions.SECONDS_IN, *functions.MONTHS_IN)
    },
    "||": texts.concatenated,
    "concat": texts.concat,
    "concat_ws": texts.concat_ws,
    "lpad": partial(texts.padded, "lpad"),
    "rpad": partial(texts.padded, "rpad"),
    "replace": texts.replaced,
    "regexp_replace": texts.regexp_replace,
    "printf": partial(texts.formatted, "printf"),
    "format": partial(texts.formatted, "format"),
    "strftime": texts.strftime,
    "strptime": partial(texts.strptime, "strptime"),
    "try_strptime": partial(texts.strptime, "try_strptime"),
    "trim": texts.trim,
    **{operator: partial(texts.like, operator) for operator in ("~~", "!~~", "~~*", "!~~*")},
    "collate": texts.collated,
    "substring": texts.substring,
    "slice": texts.sliced,
    "contains": texts.contains,
    "list_value": texts.list_of,
    "list_extract": texts.list_element,
    "list_min": partial(texts.list_extreme, "list_min"),
    "list_max": partial(texts.list_extreme, "list_max"),
}
