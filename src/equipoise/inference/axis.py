"""The times at which curves are shown: on a round grid, so that no person's time shows."""

from dataclasses import dataclass

import numpy as np

from equipoise.inference.interval import Measurement
from equipoise.numerics.arrays import Floats

_POINTS, _KNOTS = 60, 4


@dataclass(frozen=True)
class Axis:
    grid: Floats
    ticks: Floats
    knots: Floats  # where a standard error is worked out in full

    @classmethod
    def of(cls, followed: list[Floats], horizon: float | None) -> "Axis":
        end = max(horizon or 0, min(float(np.quantile(own, 0.95)) for own in followed)) or 1
        sizes = 10 ** np.floor(np.log10(end / 6)) * np.array([1, 2, 2.5, 5, 10])
        step = sizes[sizes >= end / 6][0]
        grid, ticks = (
            np.arange(end // spacing + 1) * spacing for spacing in (step * 6 / _POINTS, step)
        )
        knots = np.linspace(0, grid[-1], _KNOTS + 1)[1:]
        if horizon:
            knots[np.abs(knots - horizon).argmin()] = horizon
        return cls(grid, ticks, knots)

    def stepped(self, events: Floats, min_cell: int) -> Floats:
        """For each time, the last at which `min_cell` further events had passed."""
        shown, last, before = [], -1.0, 0
        passed = np.searchsorted(np.sort(events), self.grid, "right")
        for time, count in zip(self.grid, passed, strict=True):
            if count - before >= min_cell:
                last, before = time, count
            shown.append(last)
        return np.array(shown)

    def at_risk(self, times: Floats, min_cell: int) -> list[int]:
        counts = np.array([np.count_nonzero(times >= tick) for tick in self.ticks])
        if any(0 < left < min_cell for left in -np.diff(np.r_[len(times), counts, 0])):
            counts[1:] = np.minimum(np.round(counts[1:] / min_cell) * min_cell, counts[0])
        return counts.tolist()

    def errors(self, risk: Floats, at_knots: list[Measurement]) -> Floats:
        """Of the risks on the grid. A variance over F(1 - F) changes slowly, so it is interpolated.

        Each is as large as a normal interval needs, to be as wide as the knot's own.
        """
        known = {
            time: ((own.effect().ci_high - own.effect().ci_low) / (2 * 1.96)) ** 2 / spread
            for time, own in zip(self.knots, at_knots, strict=True)
            if (spread := own.value * (1 - own.value)) > 1e-9
        }
        ratio = np.interp(self.grid, list(known), list(known.values())) if known else 0.0
        return np.sqrt(ratio * (risk * (1 - risk)).clip(0))
