"""The rule for small groups, and the means of keeping to it.

No published figure, alone or combined with the run's other figures, may be about a small cell:
1 to `min_cell` - 1 people of a treatment group. Of figures that together would be, the less
important one is rounded or suppressed. `differencing` finds the combinations across analyses.
"""

import math
import re

import numpy as np

from equipoise.core import Sample
from equipoise.numerics.arrays import Floats, Mask

_SAMPLE_FOR_MEDIAN = 1_000  # If nearly all values are the same, the median of so many is that one.


def is_small_cell(people: int | np.integer, min_cell: int) -> bool:
    return bool(0 < people < min_cell)


def few_stand_out(values: Floats, min_cell: int) -> bool:
    """Say whether all but a small cell have the same value. A mean is then about those few."""
    if len(values) < 2 * min_cell:
        distinct, counts = np.unique(values, return_counts=True)
        return len(distinct) == 2 and is_small_cell(counts.min(), min_cell)
    usual_value = np.median(values[: max(_SAMPLE_FOR_MEDIAN, 2 * min_cell)])
    return is_small_cell(np.count_nonzero(values != usual_value), min_cell)


def groups_exposing_a_few(sample: Sample, min_cell: int, among: Mask | None = None) -> list[str]:
    """Name the groups in which the design treats a few unlike the rest, as by leaving them out.

    The group's figures before and after the design would then give theirs by subtraction.
    """
    factor, names = sample.design.weight / sample.cohort.sampling_weight, []
    for name, group in sample.cohort.treatment.named_groups.items():
        factors = factor[group] if among is None else factor[group][among[group]]
        is_typical = np.isclose(factors, np.median(factors), rtol=1e-9, atol=0)
        if is_small_cell(np.count_nonzero(~is_typical), min_cell):
            names.append(name)
    return names


def is_unweighted(weight: Floats) -> bool:
    """Say whether the kept units all weigh the same, so that their mean gives their sum."""
    return bool(np.ptp(weight[weight > 0]) <= 1e-9 * weight.max())


def round_step(minimum: float) -> float:
    """Return 1, 2 or 5 times a power of ten, at least about as large as `minimum`."""
    power = 10.0 ** math.floor(math.log10(minimum))
    return next(size * power for size in (1, 2, 5, 10) if size * power >= 0.85 * minimum)


def rounded(value: float, step: float) -> float:
    """Round to a multiple of the step, unless that is 0."""
    if not step or not math.isfinite(value):
        return value
    return float(f"{round(value / step) * step:z.12g}")


def without_rows(note: str) -> str:
    """Remove the row numbers from a note, since each points at a person."""
    return re.sub(r" \(data rows? [\d, .]+\)", "", note)
