"""Follow-up cut into intervals at quantiles of the events' times."""

from dataclasses import dataclass

import numpy as np

from equipoise.core import Outcome
from equipoise.numerics.arrays import Floats, Ints, Mask, at_risk, sum_by
from equipoise.outcomes.time_to_event import CENSORED

_MAX_INTERVALS = 40
# Past any horizon, the table ends where an arm has only this many units left, or this share if
# that is fewer. Ten of a small arm would leave much of its follow-up out of the hazard ratio.
_MIN_AT_RISK, _MIN_SHARE_AT_RISK = 10, 0.05


@dataclass(frozen=True)
class LifeTable:
    event_times: Floats  # A sorted sample of the times of all kinds of event.
    ends: Floats  # The time at which each interval ends.
    mean_times: Floats  # The mean time of each interval's events.
    status: Floats  # How each unit's follow-up ended. One that outlasts the table is censored.
    intervals_at_risk: Ints  # The number of intervals in which each unit was at risk.

    @classmethod
    def of(
        cls, outcome: Outcome, kept: Mask, arms: list[slice], horizon: float | None
    ) -> "LifeTable":
        time = outcome.time
        assert time is not None
        end = max(min(_last_time(time[arm][kept[arm]]) for arm in arms), horizon or 0)
        event_times = time[kept & (outcome.values != CENSORED)]
        event_times = np.sort(event_times[event_times <= end][:: 1 + len(event_times) // 100_000])
        ends = np.unique(event_times)
        if len(ends) > _MAX_INTERVALS:
            quantiles = np.arange(1, _MAX_INTERVALS) / _MAX_INTERVALS
            ends = np.quantile(event_times, quantiles, method="lower")
        ends = np.unique(np.r_[ends, end, horizon or end])

        by_interval = np.split(event_times, np.searchsorted(event_times, ends[:-1], "right"))
        by_interval = [times if len(times) else ends[[k]] for k, times in enumerate(by_interval)]
        median_times = np.array([times[(len(times) - 1) // 2] for times in by_interval])
        mean_times = np.array([times.mean() for times in by_interval])
        status = np.where(time <= end, outcome.values, CENSORED)
        # A censored unit is at risk in an interval if it stayed for half of that interval's events.
        until_censored = np.searchsorted(median_times, time, "right")
        intervals = np.where(status == CENSORED, until_censored, np.searchsorted(ends, time) + 1)
        return cls(event_times, ends, mean_times, status, intervals)

    def __len__(self) -> int:
        return len(self.ends)

    def interpolate(self, incidence: Floats, times: Floats) -> Floats:
        """Read a cumulative incidence at any times. Inside an interval it rises with the events."""
        events_by_time = np.searchsorted(self.event_times, times, "right")
        events_by_end = np.searchsorted(self.event_times, self.ends, "right")
        return np.interp(events_by_time, np.r_[0, events_by_end], np.r_[0, incidence])

    def censoring(self, units: slice) -> tuple[Mask, Ints]:
        """Return who was censored inside the table, and before how many intervals each could be."""
        intervals = self.intervals_at_risk[units]
        censored = (self.status[units] == CENSORED) & (intervals < len(self))
        return censored, intervals + censored

    def weight_leaving(self, last_interval: Ints, weight: Floats) -> Floats:
        """Sum, for each interval, the weight of the units whose last it is."""
        return sum_by(last_interval, weight, len(self) + 1)[1:]

    def weight_at_risk(self, last_interval: Ints, weight: Floats) -> Floats:
        """Sum the weight of each interval's risk set. It is kept above 0, to be divided by."""
        return at_risk(last_interval, weight, len(self) + 1)[1:].clip(1e-300)


def _last_time(follow_up: Floats) -> float:
    n_left = min(_MIN_AT_RISK, int(np.ceil(_MIN_SHARE_AT_RISK * len(follow_up))))
    return float(np.sort(follow_up)[-n_left])
