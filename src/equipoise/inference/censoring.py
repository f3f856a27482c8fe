"""How much of an arm was censored, and how long it was followed."""

import numpy as np

from equipoise.core.estimate import Censoring
from equipoise.numerics.arrays import Floats, at_risk
from equipoise.outcomes.time_to_event import CENSORED


def describe_censoring(time: Floats, status: Floats, horizon: float | None) -> Censoring:
    is_censored = status == CENSORED
    return Censoring(
        censored=int(np.count_nonzero(is_censored & (time < (horizon or np.inf)))),
        median_follow_up=_median_follow_up(time, is_censored * 1.0),
    )


def _median_follow_up(time: Floats, is_censored: Floats) -> float | None:
    """Return the median by reverse Kaplan-Meier. It is one person's time, so it is rounded."""
    times, exit_time = np.unique(time, return_inverse=True)
    hazard = np.bincount(exit_time, is_censored) / at_risk(exit_time, np.ones(len(time)))
    past_median = times[np.cumprod(1 - hazard) <= 0.5 + 1e-12]
    return float(f"{past_median[0]:.2g}") if len(past_median) else None
