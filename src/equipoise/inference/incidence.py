"""Weighted Aalen-Johansen curves, which without competing events are Kaplan and Meier's."""

from dataclasses import dataclass

import numpy as np

from equipoise.inference.statistic import Statistic
from equipoise.numerics.arrays import Floats, Ints, at_risk, sum_by


@dataclass(frozen=True)
class AalenJohansen:
    size: int  # of the cohort
    units: Ints
    weight: Floats
    status: Floats
    slot: Ints  # each unit's place in `times`
    times: Floats
    at_risk: Floats
    ending: Floats  # at each time, the share of those at risk who have any event
    steps: Floats  # of the cumulative incidence
    before: Floats  # the share free of any event just before

    @classmethod
    def fit(cls, time: Floats, status: Floats, weight: Floats, arm: slice) -> "AalenJohansen":
        units = arm.start + np.flatnonzero(weight[arm])
        times, slot = np.unique(time[units], return_inverse=True)
        own, how = weight[units], status[units]
        exposed = at_risk(slot, own)
        ending, event = (sum_by(slot, own * ended) / exposed for ended in (how > 0, how == 1))
        before = np.r_[1, np.cumprod((1 - ending[:-1]).clip(0))]
        return cls(len(time), units, own, how, slot, times, exposed, ending, before * event, before)

    def free(self, times: Floats) -> Floats:
        """One minus the cumulative incidence."""
        return 1 - np.r_[0, np.cumsum(self.steps)][np.searchsorted(self.times, times, "right")]

    def risk(self, horizon: float) -> Statistic:
        return self._sum((self.times <= horizon).astype(np.float64))

    def restricted_mean(self, horizon: float) -> Statistic:
        lost = self._sum((horizon - self.times).clip(0))
        return lost.mapped(horizon - lost.value, -1)

    def _sum(self, factor: Floats) -> Statistic:
        """Of the incidence's steps, each times `factor`, with each unit's influence."""
        parts = factor * self.steps
        later, survivors = parts[::-1].cumsum()[::-1] - parts, self.at_risk * (1 - self.ending)
        by_event = factor * self.before / self.at_risk
        by_ending = np.divide(later, survivors, out=np.zeros(len(later)), where=survivors > 0)
        expected = np.cumsum(parts / self.at_risk - by_ending * self.ending)
        own = (self.status == 1) * by_event[self.slot] - (self.status > 0) * by_ending[self.slot]
        influence = np.zeros(self.size)
        influence[self.units] = self.weight * (own - expected[self.slot])
        return Statistic(float(parts.sum()), influence, influence)
