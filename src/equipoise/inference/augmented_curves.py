"""Doubly robust curves: one-step augmented inverse probability of censoring weighting.

Follow-up is cut into intervals. In each arm, the event, competing events and censoring have a
hazard model. A curve is the target's mean prediction plus the arm's weighted mean of martingale
residuals, each over its probability of being uncensored. It is right if the models of the events
are, or if the weights and the model of censoring are. With models of the events, the inverse
probabilities are calibrated, so that the error of any extrapolation is in the influences.

An arm's curves are one vector: the cumulative incidence at the end of each interval, and then the
survival from any event. A summary is a linear function of that vector, given as its coefficients.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from equipoise.core import Outcome, Sample
from equipoise.encode.features import flexible_features
from equipoise.errors import DesignError
from equipoise.inference.arm_hazards import ArmHazards, fit_arm_hazards, list_causes
from equipoise.inference.censoring_weights import (
    Calibration,
    calibration_equations,
    predict_intervals,
)
from equipoise.inference.codes_together import CodesTogether
from equipoise.inference.cox import NO_HAZARD_RATIO
from equipoise.inference.cox_on_curves import ExpectedCounts, cox_on_curves
from equipoise.inference.life_table import LifeTable
from equipoise.inference.means import Scores, augmented_mean
from equipoise.inference.statistic import Statistic
from equipoise.numerics.arrays import Floats, Ints
from equipoise.numerics.threads import parallel_map
from equipoise.outcomes.time_to_event import CENSORED, EVENT
from equipoise.treatments import Pair

_UNITS_PER_BLOCK = 16_384
_HAZARD_NAMES = ("the event", "competing events", "censoring", "censoring")
_RISK, _MINUS_TIME_LOST, _FIRST_TIME = range(3)  # These are the rows of `_standard_summaries`.


class AugmentedCurves:
    def __init__(
        self,
        sample: Sample,
        outcome: Outcome,
        weight: Floats,
        horizon: float | None,
        model: str,
        models_censoring: bool,
        times: Floats,
    ) -> None:
        """Fit the curves. `risks` will give their values at `times`, with the influences."""
        self._sample, self._weight, self._horizon = sample, weight, horizon or 0
        self._table = LifeTable.of(outcome, weight > 0, sample.cohort.arms, horizon)
        flexible_features(sample.terms)  # They are made once, before the threads ask for them.
        causes = list_causes(self._table, horizon, model, models_censoring)
        self.codes = CodesTogether()
        if sample.cohort.codes and model != "none":
            from equipoise.inference.weak_codes import fit_to_event

            self.codes = fit_to_event(causes[0], weight, sample)
        if self.codes.adjustment:
            # Its factors balance the arms with each other, so neither may have its own lasso.
            causes[:2] = [replace(cause, has_lasso=False) for cause in causes[:2]]
        fit = partial(fit_arm_hazards, sample, self._table, causes, weight, outcome.observed)
        self._hazards = parallel_map(fit, sample.cohort.arms, len(sample.cohort))
        self._calibrations = [
            None if model == "none" else self._calibrate(arm) for arm in range(len(self._hazards))
        ]
        summaries = self._standard_summaries(times)
        estimates = [self._estimate(arm, summaries) for arm in range(len(self._hazards))]
        self._curves = [curves for curves, _ in estimates]
        self._scores = [scores for _, scores in estimates]

    @property
    def modelled(self) -> list[str]:
        """Name what had enough cases for a model, in any arm."""
        names = [
            name
            for position, name in enumerate(_HAZARD_NAMES)
            if any(hazards[position].has_covariates for hazards in self._hazards)
        ]
        return list(dict.fromkeys(names))

    def means(self, restricted: bool) -> list[Statistic]:
        """Return each arm's risk at the horizon, or its restricted mean time without the event."""
        means = [self._mean(arm, scores) for arm, scores in enumerate(self.scores(restricted))]
        origin = self._horizon if restricted else 0
        return [mean.mapped(max(origin + mean.value, 0), 1) for mean in means]

    def scores(self, restricted: bool) -> list[Scores]:
        return [scores[_MINUS_TIME_LOST if restricted else _RISK] for scores in self._scores]

    def risks(self, arm: int) -> list[Statistic]:
        return [self._mean(arm, scores) for scores in self._scores[arm][_FIRST_TIME:]]

    def event_free(self, arm: int, times: Floats) -> Floats:
        """Return the share without the event. It is made monotone for plots, unlike `risks`."""
        incidence = self._table.interpolate(self._curves[arm][: len(self._table)], times)
        return 1 - np.maximum.accumulate(incidence).clip(0, 1)

    def log_hazard_ratios(self, pairs: list[Pair]) -> dict[Pair, tuple[Statistic, Statistic]]:
        """Return each pair's log hazard ratio, and the score for its trend over time."""
        arms = range(len(self._curves))
        counts = [self._expected_counts(arm) for arm in arms]
        fits = {pair: cox_on_curves(counts[pair[0]], counts[pair[1]]) for pair in pairs}
        # By the delta method each is a summary of the curves. One pass serves all an arm's pairs.
        ratio, trend = {}, {}
        for arm in arms:
            its_pairs = [pair for pair in pairs if arm in pair]
            summaries = np.vstack([fits[pair].derivatives[pair.index(arm)] for pair in its_pairs])
            means = [self._mean(arm, scores) for scores in self._estimate(arm, summaries)[1]]
            for k, pair in enumerate(its_pairs):
                ratio[pair, arm], trend[pair, arm] = means[2 * k], means[2 * k + 1]
        return {
            pair: (
                (ratio[pair, pair[0]] - ratio[pair, pair[1]]).mapped(fit.log_ratio, 1),
                (trend[pair, pair[0]] - trend[pair, pair[1]]).mapped(fit.trend_score, 1),
            )
            for pair, fit in fits.items()
        }

    def _standard_summaries(self, times: Floats) -> Floats:
        """Return the risk at the horizon, minus the time lost by then, and the risks at `times`."""
        table = self._table
        lost_by_an_event = (table.ends <= self._horizon) * (self._horizon - table.mean_times)
        minus_time_lost = np.diff(np.r_[lost_by_an_event, 0])
        at_times = np.array([table.interpolate(step, times) for step in np.eye(len(table))]).T
        on_incidence = np.vstack([table.ends == self._horizon, minus_time_lost, at_times])
        return np.c_[on_incidence, np.zeros_like(on_incidence)]

    def _expected_counts(self, arm: int) -> ExpectedCounts:
        """Apply the arm's overall rate of censoring to its curves, as in a randomised trial."""
        table, units = self._table, self._sample.cohort.arms[arm]
        weight, (censored, intervals) = self._weight[units], table.censoring(units)
        rate = table.weight_leaving(intervals, weight * censored)
        rate /= table.weight_at_risk(intervals, weight)
        uncensored = weight.sum() * np.cumprod(1 - rate).clip(1e-12)
        incidence, survival = np.split(self._curves[arm], 2)
        counts = ExpectedCounts.of(incidence, survival, uncensored)
        if not (counts.events.sum() > 0 and weight @ (table.status[units] == EVENT)):
            raise DesignError(NO_HAZARD_RATIO)
        return counts

    def _shares(self, arm: int) -> tuple[Floats, Floats]:
        """Return each unit's share of the target, and of this arm's weight."""
        members, target = self._sample.cohort.arms[arm], self._sample.target
        arm_share = np.zeros(len(target))
        arm_share[members] = self._weight[members] / self._weight[members].sum()
        return target / target.sum(), arm_share

    def _calibrate(self, arm: int) -> Calibration:
        target_share, arm_share = self._shares(arm)

        def equations(units: Ints) -> Floats:
            return calibration_equations(
                self._hazards[arm], self._table, units, target_share[units], arm_share[units]
            )

        parts = parallel_map(equations, _blocks(target_share, arm_share), len(arm_share))
        return Calibration.solving(np.sum(parts, axis=0), len(self._table))

    def _estimate(self, arm: int, summaries: Floats) -> tuple[Floats, list[Scores]]:
        """Return an arm's curves, and every unit's doubly robust score for each summary."""
        target_share, arm_share = self._shares(arm)
        hazards, calibration = self._hazards[arm], self._calibrations[arm]
        predicted, residual = np.zeros((2, len(summaries), len(arm_share)))

        def estimate_block(units: Ints) -> Floats:
            in_arm = arm_share[units[0]] > 0
            curves, residuals = _unit_curves(hazards, calibration, self._table, units, in_arm)
            if self.codes.adjustment:
                residuals *= self.codes.adjustment.residual_factors[units]
            predicted[:, units] = summaries @ curves
            if not in_arm:
                return curves @ target_share[units]
            residual[:, units] = summaries @ residuals
            return curves @ target_share[units] + residuals @ arm_share[units]

        parts = parallel_map(estimate_block, _blocks(target_share, arm_share), len(arm_share))
        scores = partial(Scores, error_inflation=self.codes.bias_allowance)
        return np.sum(parts, axis=0), list(map(scores, predicted, residual))

    def _mean(self, arm: int, scores: Scores) -> Statistic:
        units = self._sample.cohort.arms[arm]
        mean = augmented_mean(scores.predicted, scores.residual, self._weight, self._sample, units)
        return self.codes.with_allowance(mean)


def _blocks(target_share: Floats, arm_share: Floats) -> list[Ints]:
    """Cut the arm's units into blocks, and then the rest of the target."""
    rest_of_target = np.flatnonzero((arm_share == 0) & (target_share > 0))
    return [
        units[start : start + _UNITS_PER_BLOCK]
        for units in (np.flatnonzero(arm_share), rest_of_target)
        for start in range(0, len(units), _UNITS_PER_BLOCK)
    ]


def _unit_curves(
    hazards: ArmHazards,
    calibration: Calibration | None,
    table: LifeTable,
    units: Ints,
    in_arm: bool,
) -> tuple[Floats, Floats]:
    """Return these units' predicted curves and, if they are `in_arm`, the curves' residuals.

    A residual sums the martingale increments so far, each divided by the probability of being
    uncensored and carried forward through the predicted hazards of the later intervals.
    """
    n_intervals = len(table)
    predicted, residual = np.zeros((2, 2 * n_intervals, len(units)))
    incidence, incidence_residual, any_event_residual = np.zeros((3, len(units)))
    survival = np.ones(len(units))
    intervals_at_risk, status = table.intervals_at_risk[units], table.status[units]
    had_event, had_any_event = status == EVENT, status != CENSORED
    shifts = calibration.shifts(hazards, units) if calibration else 0.0
    intervals = predict_intervals(hazards, table, units, in_arm)
    for k, (p_event, p_any_event, censoring_weight) in enumerate(intervals):
        incidence = incidence + survival * p_event
        survival = survival * (1 - p_any_event)
        predicted[k], predicted[n_intervals + k] = incidence, survival
        if not in_arm:
            continue
        if calibration:
            censoring_weight += (intervals_at_risk > k) * (calibration.by_interval[k] + shifts)
        ends_here = intervals_at_risk == k + 1
        incidence_residual += censoring_weight * ((ends_here & had_event) - p_event)
        incidence_residual -= p_event * any_event_residual
        any_event_residual *= 1 - p_any_event
        any_event_residual += censoring_weight * ((ends_here & had_any_event) - p_any_event)
        residual[k], residual[n_intervals + k] = incidence_residual, -any_event_residual
    return predicted, residual
