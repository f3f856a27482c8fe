"""Weighted Kaplan-Meier curves, with each unit's influence on the risk and the restricted mean."""

from dataclasses import dataclass

import numpy as np

from equipoise.core.estimate import Curves
from equipoise.errors import DesignError
from equipoise.inference.statistic import Statistic
from equipoise.numerics.arrays import Floats, Ints, sum_by

_POINTS = 60


@dataclass(frozen=True)
class KaplanMeier:
    size: int  # of the cohort
    units: Ints
    weight: Floats
    event: Floats
    slot: Ints  # each unit's place in `times`
    times: Floats
    events: Floats
    at_risk: Floats
    survival: Floats

    @classmethod
    def fit(cls, time: Floats, event: Floats, weight: Floats, arm: slice) -> "KaplanMeier":
        units = arm.start + np.flatnonzero(weight[arm])
        times, slot = np.unique(time[units], return_inverse=True)
        events = sum_by(slot, weight[units] * event[units])
        at_risk = sum_by(slot, weight[units])[::-1].cumsum()[::-1]
        survival = np.cumprod((1 - events / at_risk).clip(0))
        return cls(
            len(time), units, weight[units], event[units], slot, times, events, at_risk, survival
        )

    def at(self, times: Floats) -> Floats:
        return np.r_[1, self.survival][np.searchsorted(self.times, times, side="right")]

    def risk(self, horizon: float) -> Statistic:
        alive = float(self.at(np.array([horizon]))[0])
        return self._statistic(1 - alive, np.where(self.times <= horizon, -alive, 0.0), horizon)

    def restricted_mean(self, horizon: float) -> Statistic:
        widths = np.diff(np.r_[0, self.times, np.inf].clip(max=horizon))
        later = (widths[1:] * self.survival)[::-1].cumsum()[::-1]
        return self._statistic(float(widths[0] + later[0]), later, horizon)

    def _statistic(self, value: float, slope: Floats, horizon: float) -> Statistic:
        """`slope` is the derivative by the log of the share that survives each time."""
        if horizon > self.times[-1] and self.survival[-1] > 0:
            raise DesignError(
                f"estimate.horizon ({horizon:g}) is past the end of an arm's follow-up. Choose an "
                "earlier one."
            )
        survivors = self.at_risk - self.events
        per_survivor = np.divide(
            slope, survivors, out=np.zeros(len(survivors)), where=survivors > 0
        )
        exposure = np.cumsum(per_survivor * self.events / self.at_risk)
        influence = np.zeros(self.size)
        influence[self.units] = self.weight * (
            exposure[self.slot] - self.event * per_survivor[self.slot]
        )
        return Statistic(value, influence, influence)


def curves(arms: dict[str, KaplanMeier], horizon: float | None) -> Curves:
    """On a round grid, since a step at every event would give away each person's time."""
    followed = {name: np.sort(arm.times[arm.slot]) for name, arm in arms.items()}
    end = (
        max(horizon or 0, min(float(np.quantile(times, 0.95)) for times in followed.values())) or 1
    )
    sizes = 10 ** np.floor(np.log10(end / 6)) * np.array([1, 2, 2.5, 5, 10])
    step = sizes[sizes >= end / 6][0]
    grid, ticks = (
        np.arange(end // spacing + 1) * spacing for spacing in (step * 6 / _POINTS, step)
    )
    return Curves(
        times=grid.tolist(),
        survival={name: arm.at(grid).tolist() for name, arm in arms.items()},
        ticks=ticks.tolist(),
        at_risk={name: len(own) - np.searchsorted(own, ticks) for name, own in followed.items()},
    )
