"""The sequentially doubly robust estimate of the mean under a strategy, at every horizon.

Q(row, a) is the expected outcome some periods on, if treatment a is given in that row and the
strategy is followed afterwards. It is learned backwards, by regressing the next row's value on
this row's features, pooled over periods and trials. The estimate is the mean of Q in the trials'
first rows, plus the weighted residuals of every later period (Bang and Robins, 2005; Díaz and
others, 2023). Every prediction comes from a model that has not seen the row's cluster.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from equipoise.core.person_periods import (
    FREE,
    REFERENCE,
    TREATED,
    Strategy,
    TrialPeriod,
)
from equipoise.learners.features import Features
from equipoise.numerics.arrays import Floats, Ints, expit
from equipoise.numerics.folds import FOLDS
from equipoise.outcomes.time_to_event import EVENT
from equipoise.overtime import regression
from equipoise.overtime.curves import Curve, by_cluster
from equipoise.overtime.models import Encoded
from equipoise.overtime.regression import Training
from equipoise.overtime.trials import Trials

Rules = tuple[int, ...]  # The rules of some consecutive periods, by their positions.
# This bounds a period's inverse probability in what the regressions learn from. The estimate's own
# weights are not bounded, so it stays consistent.
_LEAST_PROBABILITY = 0.01


class _Regressions:
    """The regressions for one treatment, among rows that take it while keeping to a strategy."""

    def __init__(self, encoded: Encoded, features: Features, rows: Ints, earliest: Ints) -> None:
        """`earliest` is the fewest periods that have elapsed when a row is part of a trial."""
        periods = encoded.periods
        self._rows = rows[np.lexsort((earliest[rows], periods.fold[rows]))]
        self._earliest, self._continues = earliest[self._rows], periods.continues[self._rows]
        self._training = Training.of(features, self._rows, periods.sampling_weight, periods.fold)
        bounds = np.searchsorted(periods.fold, np.arange(FOLDS + 1))
        self._folds = [features.matrix.rows(slice(*bounds[at : at + 2])) for at in range(FOLDS)]
        self._horizon = periods.horizon

    def probability(self, is_yes: np.ndarray) -> Floats:
        _, coefficients = regression.fit_logit(self._training, 1.0 * is_yes[self._rows])
        return expit(self._predict(coefficients))

    def mean(self, values: Floats) -> Floats:
        """Regress a value of the row itself, and predict it for every row."""
        training = self._training
        grams = [training.gram(rows, training.weight) for rows in training.folds]
        return self._regress(values[self._rows], training.weight, training.folds, grams)

    def mean_of_next(self, values: Floats, remaining: int) -> Floats:
        """Regress a value of the next row, among rows with so many periods of a trial left."""
        parts, grams = self._prefixes[self._horizon - remaining]
        next_values = values[self._rows + self._continues]
        return self._regress(next_values, self._training.weight * self._continues, parts, grams)

    @cached_property
    def _prefixes(self) -> list[tuple[list[slice], Floats]]:
        """For each number of periods elapsed: each fold's rows up to it, and their Gram matrix."""
        training, prefixes = self._training, []
        weight, parts = (
            training.weight * self._continues,
            [slice(rows.start, rows.start) for rows in training.folds],
        )
        grams = np.zeros((FOLDS, *[training.features.matrix.width] * 2))
        for elapsed in range(self._horizon - 1):
            stops = [
                rows.start + int(np.searchsorted(self._earliest[rows], elapsed, side="right"))
                for rows in training.folds
            ]
            added = [slice(part.stop, stop) for part, stop in zip(parts, stops, strict=True)]
            if any(rows.stop > rows.start for rows in added):
                grams = grams + np.array([training.gram(rows, weight) for rows in added])
            parts = [slice(part.start, stop) for part, stop in zip(parts, stops, strict=True)]
            prefixes.append((parts, grams))
        return prefixes

    def _regress(
        self, values: Floats, weight: Floats, parts: list[slice], grams: Floats | list[Floats]
    ) -> Floats:
        used = np.concatenate([values[rows][weight[rows] > 0] for rows in parts])
        mean, sd = (used.mean(), used.std()) if len(used) else (0.0, 0.0)
        if not sd:
            return np.full(sum(fold.height for fold in self._folds), mean)
        response = (values - mean) / sd
        by_fold = [
            self._training.cross_products(rows, gram, weight, response)
            for rows, gram in zip(parts, grams, strict=True)
        ]
        return mean + sd * self._predict(regression.fit_mean(self._training, np.array(by_fold)))

    def _predict(self, coefficients: Floats) -> Floats:
        pairs = zip(self._folds, coefficients, strict=True)
        return np.concatenate([fold.times(without_it) for fold, without_it in pairs if fold.height])


@dataclass(frozen=True)
class _Values:
    """What is expected of each row, under given rules for its period and those that remain."""

    expected: Floats  # Q, under the treatment that the rule requires or else the row's own.
    corrected: Floats  # The same, plus the weighted residuals that follow the row.
    continuation: Floats  # What the next row is expected to give, if there is one.
    residual: Floats  # The row's own period: what happened less what was expected.


def sequential_curve(
    trials: Trials,
    features: Features,
    strategy: Strategy,
    followed: list[TrialPeriod],
    outcome: Floats,
    is_event: bool,
) -> Curve:
    periods, horizon = trials.periods, trials.periods.horizon
    recursion = _Recursion(trials, features, strategy, followed, outcome, is_event)
    target = followed[0].at_risk
    sums = np.zeros((horizon, periods.n_clusters))
    shorter: dict[Rules, _Values] = {}
    for remaining in range(1, horizon + 1):
        spans = [
            tuple(strategy.rule_at[at : at + remaining]) for at in range(horizon - remaining + 1)
        ]
        values = recursion.step(set(spans), shorter)
        sums[remaining - 1] += by_cluster(periods, target, values[spans[0]].expected[target.rows])
        for elapsed, rules in enumerate(spans):
            here, period, total = values[rules], followed[elapsed], sums[elapsed + remaining - 1]
            total += by_cluster(periods, period.adherent, here.residual[period.adherent.rows])
            if remaining > 1:
                rows = period.staying.rows
                surprise = shorter[rules[1:]].expected[rows + 1] - here.continuation[rows]
                total += by_cluster(periods, period.staying, surprise)
        shorter = values
    size = by_cluster(periods, target, np.ones(len(target.rows)))
    means = sums.sum(axis=1) / size.sum()
    return Curve(means, (sums - means[:, None] * size) / size.sum())


class _Recursion:
    def __init__(
        self,
        trials: Trials,
        features: Features,
        strategy: Strategy,
        followed: list[TrialPeriod],
        outcome: Floats,
        is_event: bool,
    ) -> None:
        encoded, periods = trials.encoded, trials.periods
        self._periods, self._strategy, self._probabilities = periods, strategy, trials.probabilities
        self._is_event, self._outcome = is_event, 1.0 * (outcome == EVENT) if is_event else outcome
        earliest = np.full(len(periods), periods.horizon)
        for elapsed, period in reversed(list(enumerate(followed))):
            earliest[period.adherent.rows] = elapsed
        is_adherent = earliest < periods.horizon
        self._regressions = {
            int(treatment): _Regressions(
                encoded,
                features,
                encoded.sample(is_adherent & (periods.treatment == treatment)),
                earliest,
            )
            for treatment in np.unique(periods.treatment[is_adherent])
        }
        self._in_period, self._goes_on = {}, {}
        has_competing_events = is_event and not np.array_equal(periods.ends, self._outcome)
        for treatment, regressions in self._regressions.items():
            if is_event:
                risk = regressions.probability(self._outcome)
                ending = regressions.probability(periods.ends) if has_competing_events else risk
                self._in_period[treatment], self._goes_on[treatment] = risk, 1 - ending
            else:
                self._in_period[treatment] = regressions.mean(outcome)

    def step(self, spans: set[Rules], shorter: dict[Rules, _Values]) -> dict[Rules, _Values]:
        """Work out the values of spans of one length, from those that are a period shorter."""
        continuations: dict[Rules, dict[int, Floats]] = {}
        for later in {rules[1:] for rules in spans if len(rules) > 1}:
            continuations[later] = {
                treatment: regressions.mean_of_next(shorter[later].corrected, len(later) + 1)
                for treatment, regressions in self._regressions.items()
            }
        return {
            rules: self._values(rules[0], continuations.get(rules[1:]), shorter.get(rules[1:]))
            for rules in spans
        }

    def _values(
        self, rule: int, continuations: dict[int, Floats] | None, later: _Values | None
    ) -> _Values:
        periods, required = self._periods, self._strategy.rules[rule]
        given = np.where(required == FREE, periods.treatment, required)

        def under_rule(by_treatment: dict[int, Floats]) -> Floats:
            """A treatment that nobody adherent takes has no model. Its rows have no weight."""
            first, *others = by_treatment
            values = by_treatment[first]
            for treatment in others:
                values = np.where(given == treatment, by_treatment[treatment], values)
            return values

        continuation = under_rule(continuations) if continuations else np.zeros(len(periods))
        if self._is_event:
            continuation = continuation.clip(0, 1)
            expected = under_rule(self._in_period) + under_rule(self._goes_on) * continuation
            residual = self._outcome + ~periods.ends * continuation - expected
        elif continuations:
            expected, residual = continuation, np.zeros(len(periods))
        else:
            expected = under_rule(self._in_period)
            residual = self._outcome - expected
        correction = residual
        if later:
            surprise = np.roll(later.corrected, -1) - continuation
            of_staying = self._probabilities.of_staying.clip(_LEAST_PROBABILITY)
            correction = residual + periods.continues * surprise / of_staying
        of_treatment = self._probabilities.of_treatment.clip(_LEAST_PROBABILITY)
        of_adhering = np.select([required == REFERENCE, required == TREATED], list(of_treatment), 1)
        corrected = expected + (periods.treatment == given) * correction / of_adhering
        return _Values(expected, corrected, continuation, residual)
