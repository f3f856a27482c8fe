"""Translating =, IN, <, BETWEEN and the tests for a missing value."""

import re
from collections.abc import Sequence
from dataclasses import replace

from equipoise.errors import listing, quoted
from equipoise.prepare.rules.spellings import Spellings
from equipoise.prepare.rules.sql import ExpressionError, Sql, compose, joined, string
from equipoise.prepare.rules.terms import Kind, Term, as_truth, shared_kinds, truth_term
from equipoise.spec import limits
from equipoise.spec.names import fold
from equipoise.tables.exact import LARGEST_EXACT_INTEGER
from equipoise.tables.numbers import MISSING

# The alphabet orders codes such as E11, single letters, and periods such as 2020-01, but no words.
_SORTS_BY_SPELLING = re.compile(r"[A-Za-z]{0,2}\d[\w.]*|[A-Za-z]?|\d{4}.*")
# 0.7 - 0.4 is not quite 0.3 in binary. The cap keeps long integers apart.
_NEARLY_EQUAL = "(abs({0}::DOUBLE - {1}::DOUBLE) <= 1e-11 * least(abs({1}::DOUBLE), 1e6))"
_MOST_COMPARED_NEARLY = 20  # A longer list is one of codes.


def is_null(term: Term) -> Term:
    return truth_term(compose("({} IS NULL)", term.forms[term.kind]))


def negation(term: Term) -> Term:
    return truth_term(compose("(NOT {})", as_truth(term)))


def equals(left: Term, right: Term) -> Term:
    _refuse_null([left, right])
    if left.literal:
        left, right = right, left
    if right.literal:
        return truth_term(_among_literals(left, [right]))
    kind = shared_kinds([left, right])[0]
    columns = (*left.spellings, *right.spellings)
    are_both_spelt = bool(left.spellings and right.spellings)
    template = "({} = {})"
    if kind is Kind.TEXT and are_both_spelt and not any(column.heeds_case for column in columns):
        template = "(lower({}) = lower({}))"
    equal = compose(template, left.forms[kind], right.forms[kind])
    if nearly_equal := _nearly_equal(kind, left, right):
        equal = compose("({} OR {})", equal, nearly_equal)
    if kind is Kind.NUMBER and are_both_spelt:
        equal = _unless_codes(_unless_codes(equal, left), right)
    return truth_term(equal)


def _nearly_equal(kind: Kind, left: Term, right: Term) -> Sql | None:
    """Test whether two numbers are equal but for rounding, if either was computed."""
    if kind is not Kind.NUMBER or not (left.is_computed or right.is_computed):
        return None
    return compose(_NEARLY_EQUAL, left.forms[kind], right.forms[kind])


def is_in(subject: Term, *candidates: Term) -> Term:
    _refuse_null(candidates)
    if all(candidate.literal for candidate in candidates):
        return truth_term(_among_literals(subject, candidates))
    tests = (as_truth(equals(subject, candidate)) for candidate in candidates)
    return truth_term(compose("({})", joined(" OR ", tests)))


def is_not_distinct(left: Term, right: Term) -> Term:
    """Compare as = does, except that a missing value equals another and differs from the rest."""
    both_null = compose("({} AND {})", as_truth(is_null(left)), as_truth(is_null(right)))
    if left.is_null or right.is_null:
        return truth_term(both_null)
    return truth_term(compose("coalesce({}, {})", as_truth(equals(left, right)), both_null))


def ordering(operator: str, left: Term, right: Term) -> Term:
    _refuse_null([left, right])
    kind, template = shared_kinds([left, right], ordered=True)[0], f"({{}} {operator} {{}})"
    holds = compose(template, left.forms[kind], right.forms[kind])
    if nearly_equal := _nearly_equal(kind, left, right):
        holds = compose("({} OR {})" if "=" in operator else "({} AND NOT {})", holds, nearly_equal)
    if operator in ("<=", ">"):
        holds = _unless_bound_is_split(holds, kind, left, right)
    else:
        holds = _unless_bound_is_split(holds, kind, right, left)
    if kind is not Kind.TEXT or not _sorts_a_column([left, right]):
        return truth_term(holds)
    require_sortable([left, right])
    if Kind.NUMBER in left.forms and Kind.NUMBER in right.forms:
        as_numbers = compose(template, left.forms[Kind.NUMBER], right.forms[Kind.NUMBER])
        holds = holds.unless(
            compose("({} <> {})", holds, as_numbers),
            "digits sort one way as text and another way as numbers. Write the number without "
            "quotes, or x::varchar to compare spellings.",
        )
    return truth_term(holds)


def _unless_bound_is_split(holds: Sql, kind: Kind, subject: Term, bound: Term) -> Sql:
    """Refuse an upper bound, such as 'E11' or a day, if rows that belong to it sort after it."""
    if not bound.string or subject.sorts_as_text:
        return holds
    values = subject.forms[kind], bound.forms[kind]
    if kind is Kind.TEXT:
        return holds.unless(
            compose("({0} > {1} AND starts_with({0}, {1}))", *values),
            f"a longer code begins with {quoted(bound.string)}, and so sorts after it. Compare "
            f"left(x, {len(bound.string)}), or x::varchar if that is meant.",
        )
    if kind is Kind.TIMESTAMP and Kind.DATE in bound.forms:
        return holds.unless(
            compose("({0} > {1} AND {0}::DATE = {1})", *values),
            f"the time is after the midnight with which {quoted(bound.string)} begins. Compare "
            f"x::date, or write '{bound.string} 00:00' if that is meant.",
        )
    return holds


def between(subject: Term, low: Term, high: Term) -> Term:
    def within(lower: Term, upper: Term) -> Sql:
        bounds = ordering(">=", subject, lower), ordering("<=", subject, upper)
        return compose("({} AND {})", *map(as_truth, bounds))

    holds = within(low, high)
    problem = "the value is between the bounds, but the upper one is written first. Swap them."
    return truth_term(holds.unless(within(high, low), problem, only_if_none=holds))


def _sorts_a_column(terms: Sequence[Term]) -> bool:
    """Tell whether a column's own text is sorted, without a cast that asks for the alphabet."""
    return any(term.spellings for term in terms) and not any(term.sorts_as_text for term in terms)


def require_sortable(terms: Sequence[Term]) -> None:
    """Refuse to sort labels, such as mild and severe, by the alphabet."""
    if not _sorts_a_column(terms):
        return
    columns = [column for term in terms for column in term.spellings]
    bounds = [term.string for term in terms if term.string is not None]
    has_own_order = any(column.has_own_order for column in columns)
    if has_own_order or not bounds or not all(map(_SORTS_BY_SPELLING.fullmatch, bounds)):
        raise ExpressionError(
            f"The labels of {quoted(columns[0].column)} would be compared by their spelling. List "
            "them with IN, or write x::varchar if the order of the alphabet is meant."
        )


def _refuse_null(terms: Sequence[Term]) -> None:
    if any(term.is_null for term in terms):
        raise ExpressionError(
            "A comparison with NULL is never true. Write x IS NULL or x IS NOT NULL."
        )


def _among_literals(subject: Term, literals: Sequence[Term]) -> Sql:
    """Test whether the subject equals any literal. '' and 'NA' also stand for a missing value."""
    blanks = [literal for literal in literals if _means_missing(literal, subject)]
    if Kind.TEXT not in subject.forms or subject.kind in (Kind.DATE, Kind.TIMESTAMP, Kind.TRUTH):
        literals = [literal for literal in literals if literal not in blanks]
    if not literals:
        return as_truth(is_null(subject))
    kind = shared_kinds([subject, *literals])[0]
    values, notes = [literal.forms[kind] for literal in literals], list[str]()
    if kind is Kind.TEXT and subject.spellings:
        texts = [literal.string or "" for literal in literals if literal not in blanks]
        spellings, notes = _spellings_meant(texts, subject.spellings)
        values += map(string, spellings)
    among = compose("({} IN ({}))", subject.forms[kind], joined(", ", values))
    if kind is Kind.TEXT and not subject.spellings:
        lowered = joined(", ", (compose("lower({})", value) for value in values))
        among = among.unless(
            compose("(lower({}) IN ({}))", subject.forms[kind], lowered),
            "a computed text matches but for its letter case, and no row matches exactly. Compare "
            "lower(x) with small letters, or use LIKE if letter case counts.",
            only_if_none=among,
        )
    if len(literals) <= _MOST_COMPARED_NEARLY:
        nearly_among = filter(None, (_nearly_equal(kind, subject, literal) for literal in literals))
        among = compose("({})", joined(" OR ", [among, *nearly_among]))
    if kind is Kind.NUMBER:
        among = _with_checks_on_digits(among, subject, literals)
    if blanks:
        among = compose("({} IS NULL OR {})", subject.forms[kind], among)
    return replace(among, notes=(*among.notes, *notes))


def _means_missing(literal: Term, subject: Term) -> bool:
    """Tell whether the literal is how the file spelt a missing value, which is now null."""
    text = literal.string
    if text is None or fold(text) not in MISSING or fold(text) == "none":
        return False
    if Kind.TEXT in subject.forms and not subject.spellings:  # A function computed this text.
        return False
    return not any(column.matching([text])[text] for column in subject.spellings)


def _spellings_meant(
    texts: Sequence[str], columns: Sequence[Spellings]
) -> tuple[list[str], list[str]]:
    """Return the columns' spellings of these texts, and a note on the texts that no row has."""
    spellings, listed, present = [], set(texts), set()
    for column in columns:
        for text, matches in column.matching(texts).items():
            if not listed.issuperset(matches):
                column.require_one_code(text, matches)
            if matches:
                present.add(text)
            spellings += matches
    absent = [text for text in texts if text not in present]
    if not absent:
        return spellings, []
    name, file_labels = quoted(columns[0].column), columns[0].file_labels
    unknown = [text for text in absent if fold(text) not in map(fold, file_labels)]
    if file_labels and unknown:
        raise ExpressionError(
            f"{name} has the labels {listing(map(quoted, file_labels))}, not {quoted(unknown[0])}."
        )
    return spellings, [f"compares {name} with {listing(map(quoted, absent))}, which no row has."]


def _with_checks_on_digits(equal: Sql, subject: Term, literals: Sequence[Term]) -> Sql:
    """Refuse an equality of numbers that would join different keys or codes."""
    if subject.is_floating:
        number = subject.forms[Kind.NUMBER]
        equal = equal.unless(
            compose(f"({{}} AND abs({{}}) >= {LARGEST_EXACT_INTEGER})", equal, number),
            "the file holds a long key as a floating-point number, which has lost its last "
            "digits. Save that column as text.",
        )
    if any(literal.literal and "." in literal.literal.text for literal in literals):
        return _unless_codes(equal, subject)
    return equal


def _unless_codes(equal: Sql, term: Term) -> Sql:
    """Refuse the equality if it holds for a number that the column spells in two ways."""
    twins = [text for column in term.spellings for text in column.same_number_twice]
    if not twins or Kind.TEXT not in term.forms:
        return equal
    listed = joined(", ", map(string, twins[: limits.LEVELS]))
    return equal.unless(
        compose("({} AND {} IN ({}))", equal, term.forms[Kind.TEXT], listed),
        "the number is spelt in two ways, such as 250.1 and 250.10. If these are different codes, "
        "compare x::varchar with text in single quotes. If they are amounts, write x + 0.",
    )
