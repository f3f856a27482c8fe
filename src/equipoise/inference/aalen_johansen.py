"""Weighted Aalen-Johansen curves, which without competing events are Kaplan and Meier's."""

import numpy as np

from equipoise.inference.statistic import Statistic
from equipoise.numerics.arrays import Floats, at_risk, sum_by
from equipoise.outcomes.time_to_event import CENSORED, EVENT


class AalenJohansen:
    """One arm's cumulative incidence of the event."""

    def __init__(self, time: Floats, status: Floats, weight: Floats, arm: slice) -> None:
        self._cohort_size, self._units = len(time), arm.start + np.flatnonzero(weight[arm])
        self._weight, self._status = weight[self._units], status[self._units]
        self._times, self._exit = np.unique(time[self._units], return_inverse=True)
        self._at_risk = at_risk(self._exit, self._weight)
        all_events = sum_by(self._exit, self._weight * (self._status != CENSORED))
        events = sum_by(self._exit, self._weight * (self._status == EVENT))
        self._all_cause_hazard = all_events / self._at_risk
        self._survival_before = np.r_[1, np.cumprod((1 - self._all_cause_hazard[:-1]).clip(0))]
        self._increments = self._survival_before * (events / self._at_risk)

    def event_free(self, times: Floats) -> Floats:
        """Return one minus the cumulative incidence."""
        incidence = np.r_[0, np.cumsum(self._increments)]
        return 1 - incidence[np.searchsorted(self._times, times, "right")]

    def risk(self, horizon: float) -> Statistic:
        return self._integrate((self._times <= horizon).astype(np.float64))

    def restricted_mean(self, horizon: float) -> Statistic:
        time_lost = self._integrate((horizon - self._times).clip(0))
        return time_lost.mapped(horizon - time_lost.value, -1)

    def _integrate(self, function_of_time: Floats) -> Statistic:
        """Integrate a function of time against the cumulative incidence.

        An event adds to the integral directly. Any kind of event also lowers the survival, and
        with it all later terms. A unit's influence is its observed less its expected part in both.
        """
        terms = function_of_time * self._increments
        later_terms = terms[::-1].cumsum()[::-1] - terms
        survivors = self._at_risk * (1 - self._all_cause_hazard)
        gain = function_of_time * self._survival_before / self._at_risk
        loss = np.divide(later_terms, survivors, out=np.zeros(len(terms)), where=survivors > 0)
        observed = (self._status == EVENT) * gain[self._exit]
        observed -= (self._status != CENSORED) * loss[self._exit]
        expected = np.cumsum(terms / self._at_risk - loss * self._all_cause_hazard)[self._exit]
        influence = np.zeros(self._cohort_size)
        influence[self._units] = self._weight * (observed - expected)
        return Statistic(float(terms.sum()), influence, influence)
