"""Translating AND, OR, CASE, coalesce and the other constructs that choose between values.

SQL lets several of them turn a missing value into a recorded one. That is sometimes meant and
sometimes not, so where the data make it matter the analyst is asked to say which.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import pandas as pd

from equipoise.prepare.rules import comparisons
from equipoise.prepare.rules.spellings import Spellings
from equipoise.prepare.rules.sql import Sql, call, compose, joined
from equipoise.prepare.rules.terms import (
    Kind,
    Term,
    as_truth,
    null_term,
    number_term,
    shared_kinds,
    term_of_kind,
    truth_term,
)


def connective(operator: str, *terms: Term) -> Term:
    """Join conditions with AND or OR. Each is checked only where those before it leave it open."""
    is_open = "({} IS NOT FALSE)" if operator == "AND" else "({} IS NOT TRUE)"
    conditions, guards = [], list[Sql]()
    for condition in map(as_truth, terms):
        conditions.append(condition.guarded(guards))
        guards.append(compose(is_open, condition))
    return truth_term(compose("({})", joined(f" {operator} ", conditions)))


def case(*terms: Term) -> Term:
    """Translate CASE, given each condition and its result, and then the ELSE."""
    conditions = [as_truth(term) for term in terms[:-1:2]]
    return _one_of([*terms[1::2], terms[-1]], partial(_checked_case, conditions))


def _case(conditions: Sequence[Sql], results: Sequence[Sql]) -> Sql:
    """Write a CASE whose last result is the ELSE. Each part is checked only where it is reached."""
    branches, passed = [], list[Sql]()
    for condition, result in zip(conditions, results, strict=False):
        taken = result.guarded([*passed, condition])
        branches.append(compose("WHEN {} THEN {}", condition.guarded(passed), taken))
        passed.append(compose("({} IS NOT TRUE)", condition))
    return compose("(CASE {} ELSE {} END)", joined(" ", branches), results[-1].guarded(passed))


def _checked_case(conditions: Sequence[Sql], results: Sequence[Sql]) -> Sql:
    """Write a CASE that is refused if its ELSE would give a value to an unknown condition."""
    any_holds = compose("({})", joined(" OR ", conditions))
    # An ELSE after several conditions that cover every recorded row is meant for the missing ones.
    is_reached_by_recorded = compose("(NOT {})", any_holds) if len(conditions) > 1 else None
    return _case(conditions, results).unless(
        compose("(CASE WHEN {} IS NULL THEN {} IS NOT NULL END)", any_holds, results[-1]),
        "a condition is unknown because a value is missing, and ELSE would hide that. To keep it "
        "missing, begin with CASE WHEN x IS NULL THEN NULL, or write (x > 6)::int. To give those "
        "rows a value, write that value in place of NULL.",
        is_reached_by_recorded,
    )


def coalesce(*terms: Term) -> Term:
    return _one_of(terms, _first_recorded)


def _first_recorded(values: Sequence[Sql]) -> Sql:
    are_null = [compose("({} IS NULL)", value) for value in values]
    guarded = (value.guarded(are_null[:position]) for position, value in enumerate(values))
    return compose("coalesce({})", joined(", ", guarded))


def nullif(term: Term, unwanted: Term) -> Term:
    is_unwanted = as_truth(comparisons.equals(term, unwanted))
    forms = {
        kind: _case([is_unwanted], [null_term().forms[kind], form])
        for kind, form in term.forms.items()
    }
    return replace(term, forms=forms, literal=None, with_nan=None)


def extreme(function: str, *terms: Term) -> Term:
    """Translate least or greatest. They skip a missing date, whose event did not occur."""
    kind = shared_kinds(terms, ordered=True)[0]
    values = [term.forms[kind] for term in terms]
    result = call(function, values)
    if kind is Kind.TEXT:
        comparisons.require_sortable(terms)
    if kind not in (Kind.DATE, Kind.TIMESTAMP):
        skipping = "list_min" if function == "least" else "list_max"
        result = unless_partly_missing(
            result,
            values,
            f"{function} would skip a missing value. If that is meant, write {skipping}([a, b]). "
            f"If not, write CASE WHEN a + b IS NOT NULL THEN {function}(a, b) END.",
        )
    return term_of_kind(kind, result, max((term.max_length for term in terms), default=0))


def unless_partly_missing(result: Sql, values: Sequence[Sql], problem: str) -> Sql:
    """Refuse a result that is not null although one of its values is."""
    any_missing = joined(" OR ", (compose("{} IS NULL", value) for value in values))
    return result.unless(compose("(({}) AND {} IS NOT NULL)", any_missing, result), problem)


def _one_of(results: Sequence[Term], choose: Callable[[Sequence[Sql]], Sql]) -> Term:
    """Return a term that is one of `results` in each row, in every form that they all have."""
    constants = {term.constant for term in results} - {None}
    if constants and constants <= {0, 1}:  # Beside 0 or 1, yes is 1 whatever its code in the file.
        results = [
            number_term(compose("{}::BIGINT", as_truth(term))) if term.kind is Kind.TRUTH else term
            for term in results
        ]
    forms = {kind: choose([term.forms[kind] for term in results]) for kind in shared_kinds(results)}
    spellings = [column for term in results for column in term.spellings]
    strings = [term.string for term in results if term.string is not None]
    if spellings and strings:
        are_numbers = spellings[0].are_numbers
        spellings.append(Spellings("", partial(pd.Series, strings), are_numbers=are_numbers))
    return Term(
        forms,
        spellings=tuple(spellings) if Kind.TEXT in forms else (),
        max_length=max(term.max_length for term in results),
        element=results[0].element,
        sorts_as_text=any(term.sorts_as_text for term in results),
        is_floating=any(term.is_floating for term in results),
    )
