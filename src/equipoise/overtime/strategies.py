"""The two strategies: the treatment that each requires of a row, in each period of a trial."""

from collections.abc import Callable, Mapping
from contextlib import closing

import numpy as np
import pandas as pd

from equipoise.core.person_periods import FREE, REFERENCE, TREATED, Strategy, Treatments
from equipoise.errors import InputError, quoted
from equipoise.overtime.history import carried_forward
from equipoise.overtime.timeline import Timeline
from equipoise.spec.expressions import columns_of
from equipoise.spec.model import Spec
from equipoise.spec.names import fold
from equipoise.spec.trials import ELAPSED, PREVIOUS
from equipoise.tables.values import TypedTable

Rule = Callable[[int], np.ndarray | int]  # It takes the periods that have elapsed in the trial.


def strategies(
    table: TypedTable, timeline: Timeline, treatment: Treatments, previous: Treatments, spec: Spec
) -> list[Strategy]:
    if spec.trial.strategies:
        first, second = (
            _strategy(name, text, _expression(name, text, table, timeline, previous), timeline)
            for name, text in spec.trial.strategies.items()
        )
        if first.rule_at == second.rule_at and np.array_equal(first.rules, second.rules):
            raise InputError(
                f"The strategies {quoted(first.name)} and {quoted(second.name)} require the same "
                "of every row, so there is nothing to compare. Change one in trial.strategies."
            )
        return [first, second]
    reference, other = spec.data.arms or ("untreated", "treated")
    grace = grace_in_periods(spec, timeline)
    if spec.trial.follow == "sustained":
        return [
            _strategy(reference, "throughout", lambda _: REFERENCE, timeline),
            _strategy(
                other, f"{_when(grace)} and from then on", _sustained(grace, previous), timeline
            ),
        ]
    since_treated = timeline.lagged(timeline.periods_since(treatment == TREATED) + 1, np.inf)

    def not_starting(elapsed: int) -> int:
        return REFERENCE if elapsed <= grace else FREE

    def starting(elapsed: int) -> np.ndarray | int:
        return np.where(since_treated > grace, TREATED, FREE) if elapsed == grace else FREE

    return [
        _strategy(reference, _when(grace) if grace else "at first", not_starting, timeline),
        _strategy(other, _when(grace), starting, timeline),
    ]


def grace_in_periods(spec: Spec, timeline: Timeline) -> int:
    if spec.trial.grace >= timeline.horizon:
        raise InputError(
            f"trial.grace is {spec.trial.grace} periods, so it does not end within a trial of "
            f"{timeline.horizon}."
        )
    return spec.trial.grace


def _when(grace: int) -> str:
    return f"within the first {grace + 1} periods" if grace else "at once"


def _sustained(grace: int, previous: Treatments) -> Rule:
    """Require treatment once the grace period is over, and within it of all who have started."""

    def rule(elapsed: int) -> np.ndarray | int:
        if elapsed >= grace:
            return TREATED
        return np.where(previous == TREATED, TREATED, FREE)

    return rule


def _strategy(name: str, description: str, rule: Rule, timeline: Timeline) -> Strategy:
    """Apply the rule to every period of a trial, and keep each distinct result once."""
    positions: dict[bytes, int] = {}
    rule_at = []
    for elapsed in range(timeline.horizon):
        required = np.broadcast_to(rule(elapsed), len(timeline.row)).astype(np.int8)
        rule_at.append(positions.setdefault(required.tobytes(), len(positions)))
    rules = [np.frombuffer(content, dtype=np.int8) for content in positions]
    return Strategy(name, description, rules, rule_at)


def _expression(
    name: str, text: str, table: TypedTable, timeline: Timeline, previous: Treatments
) -> Rule:
    key = f"trial.strategies.{name}"
    names = {fold(column): column for column in columns_of(key, text)}
    columns = {}
    for folded, column in names.items():
        if folded == PREVIOUS:
            columns[column] = pd.Series(previous.astype(np.int64))
        elif folded != ELAPSED:
            columns[column] = carried_forward(table, column, timeline)
    if ELAPSED not in names:
        required = _evaluate(key, text, table, timeline, columns)
        return lambda _: required

    def rule(elapsed: int) -> Treatments:
        at_elapsed = {names[ELAPSED]: pd.Series(np.full(len(previous), elapsed))}
        return _evaluate(key, text, table, timeline, columns | at_elapsed)

    return rule


def _evaluate(
    key: str, text: str, table: TypedTable, timeline: Timeline, columns: Mapping[str, pd.Series]
) -> Treatments:
    from equipoise.prepare.rules.evaluator import Evaluator

    result = "(the required treatment)"
    try:
        with closing(Evaluator(table.select(timeline.row, columns), {result: text})) as evaluator:
            values = evaluator.derived_column(result)
    except InputError as error:
        raise InputError(str(error).replace(f"cohort.derive.{result}", key)) from None
    if not values.dropna().isin([0, 1]).all():
        raise InputError(
            f"{key} is {quoted(text)}, but it must give 1 or true for treatment, 0 or false for "
            "none, or null where people do as they would."
        )
    return values.astype("Int8").fillna(FREE).to_numpy(dtype=np.int8)
