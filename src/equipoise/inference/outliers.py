"""Values far from all the others, such as a slipped decimal point or 9999 for unknown."""

import numpy as np

from equipoise.numerics.arrays import Floats

_MIN_GAP_IN_SDS = 10
OUTCOME_RANGES = 20  # An outcome's gap must be so wide that no natural long tail has it.


def inlier_range(values: Floats, ranges: float = 1.0) -> tuple[float, float] | None:
    """Return the range without the outliers, or None if there are none.

    Outliers are up to 1% of the values, beyond a gap of over `ranges` times the others' range.
    """
    low, high = np.nanmin(values), np.nanmax(values)
    sample = values[:: 1 + len(values) // 5_000]
    lower, upper = (low, high) if np.isnan(sample).all() else np.nanquantile(sample, [0.03, 0.97])
    if max(high - upper, lower - low) <= ranges * (upper - lower):
        return None
    ordered = np.sort(values[~np.isnan(values)])
    max_outliers = min(max(3, len(ordered) // 100), len(ordered) // 10)
    bulk = ordered[max_outliers : len(ordered) - max_outliers]
    if len(np.unique(bulk)) < 2:
        return None

    def last_before_gap(tail: Floats, opposite_end: float) -> float:
        gaps, range_so_far = np.abs(np.diff(tail)), np.abs(tail[:-1] - opposite_end)
        is_wide = (gaps > ranges * range_so_far) & (gaps > _MIN_GAP_IN_SDS * bulk.std())
        return float(tail[np.argmax(is_wide)] if is_wide.any() else tail[-1])

    usual_low = last_before_gap(ordered[max_outliers::-1], bulk[-1])
    usual_high = last_before_gap(ordered[-max_outliers - 1 :], bulk[0])
    return None if (usual_low, usual_high) == (low, high) else (usual_low, usual_high)


def outcome_inlier_range(values: Floats) -> tuple[float, float] | None:
    """Return an outcome's range without the outliers, or None if there are none.

    An extreme value that up to a fifth share may be a marker for unknown, and so counts once.
    """
    for extreme in (np.nanmin(values), np.nanmax(values)):
        if len(values) / 100 < np.count_nonzero(values == extreme) < len(values) / 5:
            values = np.r_[values[values != extreme], extreme]
    return inlier_range(values, OUTCOME_RANGES)
