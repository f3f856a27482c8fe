"""Inverse probability of censoring weights, calibrated to the target that is free of events.

Where some units can hardly be followed, no inverse probability makes up for them, and the hazard
models extrapolate. Calibration passes their weight to those who are followed. That refits the
baseline hazards, and the slopes that the extrapolation rests on, inside the influence function, so
their error is part of the standard error. Where the weights are right it changes next to nothing.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from equipoise.inference.arm_hazards import ArmHazards
from equipoise.inference.life_table import LifeTable
from equipoise.numerics.arrays import Floats, Ints
from equipoise.numerics.solve import solve

# A smaller probability of being uncensored would rest the curve on a few units.
_MIN_UNCENSORED = 0.02


class Interval(NamedTuple):
    """What the models predict for some units in one interval."""

    p_event: Floats
    p_any_event: Floats
    censoring_weight: Floats  # It is 0 for a unit that is not at risk, or not in the arm.


def predict_intervals(
    hazards: ArmHazards, table: LifeTable, units: Ints, in_arm: bool
) -> Iterator[Interval]:
    event, competing, early, late = (hazard.relative[units] for hazard in hazards)
    intervals_at_risk = table.intervals_at_risk[units]
    censoring_hazard, weight = np.zeros((2, len(units)))
    for k in range(len(table)):
        event_hazard = hazards.event.baseline[k] * event
        if hazards.competing.baseline[k]:
            total_hazard = event_hazard + hazards.competing.baseline[k] * competing
            p_any_event = -np.expm1(-total_hazard)
            p_event = p_any_event * event_hazard / total_hazard
        else:
            p_event = p_any_event = -np.expm1(-event_hazard)
        if in_arm:
            for hazard, relative in (
                (hazards.early_censoring, early),
                (hazards.late_censoring, late),
            ):
                if hazard.baseline[k]:
                    censoring_hazard += hazard.baseline[k] * relative
            weight = (intervals_at_risk > k) / np.exp(-censoring_hazard).clip(_MIN_UNCENSORED)
        yield Interval(p_event, p_any_event, weight)


@dataclass(frozen=True)
class Calibration:
    """What is added to the weight of a unit at risk: a shift by interval, and one by its scores."""

    by_interval: Floats
    slopes: Floats

    @classmethod
    def solving(cls, equations: Floats, n_intervals: int) -> "Calibration":
        solution = solve(equations[:, :-1], equations[:, -1])
        return cls(solution[:n_intervals], solution[n_intervals:])

    def shifts(self, hazards: ArmHazards, units: Ints) -> Floats:
        return self.slopes @ _scores(hazards, units)


def calibration_equations(
    hazards: ArmHazards, table: LifeTable, units: Ints, target_share: Floats, arm_share: Floats
) -> Floats:
    """Return these units' part of the equations, whose right side is the last column.

    They ask that the weighted units at risk expect as many events as the target does, in each
    interval and along each score.
    """
    scores, n_intervals = _scores(hazards, units), len(table)
    intervals_at_risk, survival = table.intervals_at_risk[units], np.ones(len(units))
    equations = np.zeros((n_intervals + len(scores), n_intervals + len(scores) + 1))
    in_arm = bool(arm_share.any())
    total_expected, total_gap = np.zeros((2, len(units)))
    for k, interval in enumerate(predict_intervals(hazards, table, units, in_arm)):
        expected = arm_share * (intervals_at_risk > k) * interval.p_any_event
        gap = target_share * survival * interval.p_any_event - expected * interval.censoring_weight
        equations[k, k], equations[k, -1] = expected.sum(), gap.sum()
        equations[k, n_intervals:-1] = equations[n_intervals:, k] = scores @ expected
        total_expected += expected
        total_gap += gap
        survival *= 1 - interval.p_any_event
    equations[n_intervals:, n_intervals:-1] = (scores * total_expected) @ scores.T
    equations[n_intervals:, -1] = scores @ total_gap
    return equations


def _scores(hazards: ArmHazards, units: Ints) -> Floats:
    """Return the log relative hazards: those who leave differ from those who stay along these."""
    return np.log([hazard.relative[units] for hazard in hazards])
