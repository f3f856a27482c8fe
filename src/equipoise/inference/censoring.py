"""How much of an arm was censored, and how long it was followed, as far as may be published."""

import numpy as np

from equipoise.core.estimate import Censoring
from equipoise.numerics.arrays import Floats, at_risk
from equipoise.outcomes.time_to_event import CENSORED, EVENT


def describe_censoring(
    time: Floats, status: Floats, horizon: float | None, min_cell: int
) -> Censoring:
    is_censored, is_early = status == CENSORED, time < (horizon or np.inf)
    n_censored = np.count_nonzero(is_censored & is_early)
    n_events, n_early = np.count_nonzero(status == EVENT), np.count_nonzero(is_early)
    # These follow by subtraction from the published numbers of units, of events and at risk.
    n_early_endings = n_early - n_censored
    cells = [n_censored, len(time) - n_censored, len(time) - n_censored - n_events]
    cells += [n_early_endings, abs(n_events - n_early_endings)]
    is_small_cell = any(0 < cell < min_cell for cell in cells)
    has_median = np.count_nonzero(is_censored) >= min_cell
    return Censoring(
        censored=None if is_small_cell else int(n_censored),
        median_follow_up=_median_follow_up(time, is_censored * 1.0) if has_median else None,
    )


def _median_follow_up(time: Floats, is_censored: Floats) -> float | None:
    """Return the median by reverse Kaplan-Meier. It is one person's time, so it is rounded."""
    times, exit_time = np.unique(time, return_inverse=True)
    hazard = np.bincount(exit_time, is_censored) / at_risk(exit_time, np.ones(len(time)))
    past_median = times[np.cumprod(1 - hazard) <= 0.5 + 1e-12]
    return float(f"{past_median[0]:.2g}") if len(past_median) else None
