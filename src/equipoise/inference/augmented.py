"""Doubly robust curves: one-step augmented inverse probability of censoring weighting.

Follow-up is cut into intervals. In each arm, the event, competing events and censoring have a
hazard model. A curve is the target's mean prediction plus the arm's weighted mean of martingale
residuals, each over its probability of being uncensored. It is right if the models of the events
are, or if the weights and the model of censoring are.
"""

from dataclasses import dataclass

import numpy as np

from equipoise.core import Outcome, Sample
from equipoise.encode.features import features
from equipoise.errors import DesignError
from equipoise.inference.cox import NO_RATIO, solve_ratio
from equipoise.inference.means import Scores, corrected_mean
from equipoise.inference.statistic import Statistic
from equipoise.learners import ridge
from equipoise.learners.hazards import bounded, fit_hazard
from equipoise.numerics.arrays import Floats, Ints, Mask, at_risk, expit, sum_by
from equipoise.numerics.folds import FOLDS, assign_folds
from equipoise.numerics.threads import in_parallel
from equipoise.treatments import Pair

_INTERVALS = 40
_FEWEST_FOLLOWED = 10  # the hazard ratio ends where an arm has no more than these left
# A smaller probability of being uncensored would rest the curve on a few units.
_LEAST_UNCENSORED = 0.02
_MOST_TRAINED = 25_000  # fewer than for a number, since a hazard model takes a dozen passes
_BLOCK = 16_384
_CAUSES = ("the event", "competing events", "censoring", "censoring")


@dataclass(frozen=True)
class _Grid:
    events: Floats  # the sorted times of a sample of the events
    ends: Floats  # of the intervals
    middles: Floats  # the median time of each interval's events
    means: Floats

    @classmethod
    def of(cls, events: Floats, end: float, horizon: float | None) -> "_Grid":
        events = np.sort(events[events <= end][:: 1 + len(events) // 100_000])
        ends = np.unique(events)
        if len(ends) > _INTERVALS:
            ends = np.quantile(events, np.arange(1, _INTERVALS) / _INTERVALS, method="lower")
        ends = np.unique(np.r_[ends, end, horizon or end])
        parts = np.split(events, np.searchsorted(events, ends[:-1], "right"))
        filled = [part if len(part) else ends[[at]] for at, part in enumerate(parts)]
        middles = np.array([part[(len(part) - 1) // 2] for part in filled])
        return cls(events, ends, middles, np.array([part.mean() for part in filled]))

    def read(self, curve: Floats, times: Floats) -> Floats:
        """Inside an interval, a curve moves as the events fall."""
        passed, known = (np.searchsorted(self.events, at, "right") for at in (times, self.ends))
        return np.interp(passed, np.r_[0, known], np.r_[0, curve])


@dataclass(frozen=True)
class _Hazard:
    baseline: Floats  # of each interval
    relative: Floats  # of each unit


def _exposure(survival: Floats) -> tuple[Floats, Floats, Floats]:
    """The mean share at risk in each interval, and its derivatives by those at its start and end.

    Under a constant hazard that is the logarithmic mean. The plain mean would pull the ratio
    towards 1 when times are coarse.
    """
    ends = np.r_[1, survival].clip(1e-4)
    fall = -np.diff(np.log(ends)).clip(-3, 3)
    fall = np.where(np.abs(fall) < 1e-5, 1e-5, fall)
    mean = -np.expm1(-fall) / fall
    return ends[:-1] * mean, (1 - mean) / fall, (mean * np.exp(fall) - 1) / fall


class Augmented:
    """Each arm's cumulative incidence and survival, and statistics that are linear in them."""

    def __init__(
        self,
        sample: Sample,
        outcome: Outcome,
        weight: Floats,
        horizon: float | None,
        model: str,
        censoring: bool,
        times: Floats,
    ) -> None:
        """At `times`, the risks are known with their errors."""
        assert outcome.time is not None
        self._sample, self._weight, self._model, self._horizon = sample, weight, model, horizon
        time, arms, kept = outcome.time, sample.cohort.arms, weight > 0
        lasts = [np.sort(time[arm][kept[arm]])[-_FEWEST_FOLLOWED:][0] for arm in arms]
        end = max(min(lasts), horizon or 0)
        self._status = np.where(time <= end, outcome.values, 0)
        self._grid = grid = _Grid.of(time[kept & (outcome.values > 0)], end, horizon)
        # As in a life table, a censored unit counts in an interval if it saw half of its events.
        seen = np.searchsorted(grid.middles, time, "right")
        self._exposed = np.where(self._status > 0, np.searchsorted(grid.ends, time) + 1, seen)
        self._size, self._censoring = len(grid.ends), censoring
        self._known = outcome.observed
        self._fitted: set[str] = set()
        features(sample.cohort, sample.terms)  # made once, before the threads ask for them
        self._models = in_parallel(self._fit, arms, len(time))
        # The risk and the restricted mean at the horizon, as sums over the cumulative incidence.
        within = grid.ends <= (horizon or 0)
        lost = -np.diff(np.r_[within * ((horizon or 0) - grid.means), 0])
        at_times = np.array([grid.read(unit, times) for unit in np.eye(self._size)]).T
        of_incidence = np.vstack([grid.ends == horizon, -lost, at_times])
        sums = np.c_[of_incidence, np.zeros_like(of_incidence)]
        swept = [self._sweep(at, sums) for at in range(len(arms))]
        self._curves, self._scores = [one[0] for one in swept], [one[1] for one in swept]

    @property
    def fitted(self) -> list[str]:
        """What had enough cases for a model, in either arm."""
        return sorted(self._fitted, key=_CAUSES.index)

    def means(self, restricted: bool) -> list[Statistic]:
        """Each arm's risk at the horizon, or its restricted mean time without the event."""
        found = [self._mean(at, own) for at, own in enumerate(self.scores(restricted))]
        shift = (self._horizon or 0) * restricted
        return [mean.mapped(max(shift + mean.value, 0), 1) for mean in found]

    def scores(self, restricted: bool) -> list[Scores]:
        return [own[restricted] for own in self._scores]

    def risks(self, arm: int) -> list[Statistic]:
        return [self._mean(arm, own) for own in self._scores[arm][2:]]

    def free(self, arm: int, times: Floats) -> Floats:
        """The share without the event. Unlike the estimates it is made monotone, for plots."""
        incidence = self._grid.read(self._curves[arm][: self._size], times)
        return 1 - np.maximum.accumulate(incidence).clip(0, 1)

    def log_hazard_ratios(self, pairs: list[Pair]) -> dict[Pair, tuple[Statistic, Statistic]]:
        """Each with the score for its drift over time. An arm is swept once for all its pairs."""
        solved = {pair: self._cox(pair) for pair in pairs}
        parts: dict[tuple[Pair, int], list[Statistic]] = {}
        for arm in range(len(self._curves)):
            own = [pair for pair in pairs if arm in pair]
            sums = np.vstack([solved[pair][2][pair.index(arm)] for pair in own])
            found = [self._mean(arm, scores) for scores in self._sweep(arm, sums)[1]]
            parts |= {(pair, arm): found[2 * at : 2 * at + 2] for at, pair in enumerate(own)}
        ratios = {}
        for pair, (beta, score, _) in solved.items():
            ratio, slope = map(Statistic.__sub__, *(parts[pair, arm] for arm in pair))
            ratios[pair] = ratio.mapped(beta, 1), slope.mapped(score, 1)
        return ratios

    def _cox(self, pair: Pair) -> tuple[float, float, list[Floats]]:
        """Cox's score equation on two curves, as in an unconfounded trial with this censoring.

        Returns the log ratio, the score for its drift, and the derivatives of both by each curve.
        """
        followed, events, risk, slopes = [], [], [], []
        for curves, arm in ((self._curves[at], self._sample.cohort.arms[at]) for at in pair):
            incidence, survival = np.split(curves, 2)
            leaving, exposed, weight = *self._leaving(arm), self._weight[arm]
            rate = sum_by(exposed, weight * leaving, self._size + 1)[1:]
            rate /= at_risk(exposed, weight, self._size + 1)[1:].clip(1e-300)
            followed.append(weight.sum() * np.cumprod(1 - rate).clip(1e-12))
            events.append(followed[-1] * np.diff(np.r_[0, incidence]))
            exposure, *by_ends = _exposure(survival)
            risk.append(followed[-1] * exposure)
            slopes.append(by_ends)
            if not (events[-1].sum() > 0 and weight @ (self._status[arm] == 1)):
                raise DesignError(NO_RATIO)
        mass, offset = events[0] + events[1], np.log(risk[0] / risk[1])
        beta = solve_ratio(offset, mass, events[0].sum())
        share = expit(beta + offset)
        information = mass * share * (1 - share)
        clock = np.cumsum(mass) / mass.sum()
        drift = clock - information @ clock / information.sum()
        factors = np.array([np.full(self._size, 1 / information.sum()), drift])
        parts = []
        for at, (sign, by_events) in enumerate(((1, 1 - share), (-1, -share))):
            by_step = np.c_[factors * by_events * followed[at], np.zeros(2)]
            by_risk = np.c_[-sign * factors * information * followed[at] / risk[at], np.zeros(2)]
            start, end = slopes[at]
            by_survival = by_risk[:, :-1] * end + by_risk[:, 1:] * np.r_[start[1:], 0]
            sums = np.c_[-np.diff(by_step), by_survival]
            parts.append(sign * sums)
        return beta, float(drift @ (events[0] - mass * share)), parts

    def _leaving(self, units: slice | Ints) -> tuple[Mask, Ints]:
        """Who was censored, and before how many intervals each could have been."""
        left = (self._status[units] == 0) & (self._exposed[units] < self._size)
        return left, self._exposed[units] + left

    def _fit(self, arm: slice) -> tuple[list[_Hazard], list[_Hazard]]:
        """The hazards of the event and of competing ones; and of early and of late censoring."""
        cohort, (left, could) = self._sample.cohort, self._leaving(slice(None))
        expanded = features(cohort, self._sample.terms)
        folds = assign_folds(len(cohort), cohort.cluster)
        units = ridge.training_units(self._weight > 0, arm)[:_MOST_TRAINED]
        # Dropout tends to come early and the close of the study late, for other reasons.
        early = (
            int(np.searchsorted(self._grid.ends, self._horizon)) + 1
            if self._horizon
            else self._size // 2
        )
        causes = [(self._exposed, self._status == cause, self._model) for cause in (1, 2)]
        model = (
            "none" if not self._censoring else "linear" if self._model == "linear" else "flexible"
        )
        causes.append((could.clip(max=early), left & (could <= early), model))
        causes.append((np.where(could > early, could, 0), left & (could > early), model))
        for exposed, ended, kind in causes if cohort.codes else ():
            if kind != "none" and ended[units].any():
                from equipoise.inference.coded import with_hazard_of_codes

                expanded = with_hazard_of_codes(
                    expanded, exposed, ended, self._known, self._sample, arm
                )
        values, counts = expanded.matrix.block(units), ridge.as_counts(cohort.sampling[units])
        fits = np.zeros((len(causes), FOLDS, len(values)))
        for fit, (exposed, ended, kind) in zip(fits, causes, strict=True):
            if kind != "none":
                given = exposed[units], ended[units], counts, folds[units]
                fit[:] = fit_hazard(expanded, values, *given, linear=kind == "linear")
        self._fitted |= {name for name, fit in zip(_CAUSES, fits, strict=True) if fit.any()}
        predictors = expanded.matrix.times_by(fits, folds)
        relatives = [np.exp(bounded(predictor)) for predictor in predictors]

        def hazards(first: int, together: Mask) -> list[_Hazard]:
            """Baselines under which, without covariates, the curves are Aalen and Johansen's."""
            weight, found = self._weight[arm], []
            for at in (first, first + 1):
                exposed, ended = (part[arm] for part in causes[at][:2])
                own, every = (
                    sum_by(exposed, weight * part, self._size + 1)[1:]
                    for part in (ended, ended | together)
                )
                plain, risky = (
                    at_risk(exposed, part, self._size + 1)[1:].clip(1e-300)
                    for part in (weight, weight * relatives[at][arm])
                )
                total = -np.log1p(-(every / plain).clip(max=1 - 1e-12)) * plain / risky
                found.append(_Hazard(total * own / every.clip(1e-300), relatives[at]))
            return found

        return hazards(0, self._status[arm] > 0), hazards(2, np.zeros(1, dtype=bool))

    def _sweep(self, position: int, sums: Floats) -> tuple[Floats, list[Scores]]:
        """An arm's incidence and then survival at each interval's end, and these sums of them."""
        sample, arm = self._sample, self._sample.cohort.arms[position]
        (event, rival), censoring = self._models[position]
        target, share = sample.target / sample.target.sum(), np.zeros(len(self._weight))
        share[arm] = self._weight[arm] / self._weight[arm].sum()
        predicted, residual = np.zeros((2, len(sums), len(share)))

        def run(units: Ints) -> Floats:
            size, own = self._size, share[units[0]] > 0
            fitted, errors = np.zeros((2, 2 * size, len(units)))
            incidence, wrong, unexplained, censored = np.zeros((4, len(units)))
            alive, exposed, status = np.ones(len(units)), self._exposed[units], self._status[units]
            first, second, early, late = (of.relative[units] for of in (event, rival, *censoring))
            for step in range(size):
                mine = event.baseline[step] * first
                total = mine + rival.baseline[step] * second
                ending = -np.expm1(-total)
                ours = ending * mine / total.clip(1e-300)
                fitted[step] = incidence = incidence + alive * ours
                fitted[size + step] = alive = alive * (1 - ending)
                if own:
                    censored += (
                        censoring[0].baseline[step] * early + censoring[1].baseline[step] * late
                    )
                    inverse = (exposed > step) / np.exp(-censored).clip(_LEAST_UNCENSORED)
                    now = status * (exposed == step + 1)
                    errors[step] = wrong = (
                        wrong + inverse * ((now == 1) - ours) - ours * unexplained
                    )
                    unexplained = unexplained * (1 - ending) + inverse * ((now > 0) - ending)
                    errors[size + step] = -unexplained
            predicted[:, units], residual[:, units] = sums @ fitted, sums @ errors
            return fitted @ target[units] + errors @ share[units]

        groups = np.flatnonzero(share), np.flatnonzero((share == 0) & (target > 0))
        blocks = [
            units[at : at + _BLOCK] for units in groups for at in range(0, len(units), _BLOCK)
        ]
        curves = np.sum(in_parallel(run, blocks, len(share)), axis=0)
        return curves, list(map(Scores, predicted, residual))

    def _mean(self, position: int, scores: Scores) -> Statistic:
        arm = self._sample.cohort.arms[position]
        return corrected_mean(scores.residual, scores.predicted, self._weight, self._sample, arm)
