"""Values far from all the others, such as a slipped decimal point or 9999 for unknown."""

import numpy as np

from equipoise.numerics.arrays import Floats

_FEWEST_SDS = 10
OUTCOME_RANGES = 20  # far enough that a long natural tail does not reach it


def usual_range(values: Floats, ranges: float = 1.0) -> tuple[float, float] | None:
    """The range of the other values, if up to 1% lie over `ranges` times its width beyond it."""
    sample = values[:: 1 + len(values) // 5_000]
    low, high = np.nanmin(values), np.nanmax(values)
    lower, upper = (
        np.nanquantile(sample, [0.03, 0.97]) if not np.isnan(sample).all() else (low, high)
    )
    if max(high - upper, lower - low) <= ranges * (upper - lower):
        return None
    ordered = np.sort(values[~np.isnan(values)])
    most = min(max(3, len(ordered) // 100), len(ordered) // 10)
    core = ordered[most : len(ordered) - most]
    if len(np.unique(core)) < 2:
        return None

    def last_usual(tail: Floats, far: float) -> float:
        gaps = np.abs(np.diff(tail))
        apart = (gaps > ranges * np.abs(tail[:-1] - far)) & (gaps > _FEWEST_SDS * core.std())
        return float(tail[np.argmax(apart)] if apart.any() else tail[-1])

    usual = last_usual(ordered[most::-1], core[-1]), last_usual(ordered[-most - 1 :], core[0])
    return None if usual == (low, high) else usual


def usual_outcomes(values: Floats) -> tuple[float, float] | None:
    """An end value that up to a fifth share may be a code for unknown, and so counts once."""
    for end in (np.nanmin(values), np.nanmax(values)):
        if len(values) / 100 < np.count_nonzero(values == end) < len(values) / 5:
            values = np.r_[values[values != end], end]
    return usual_range(values, OUTCOME_RANGES)
