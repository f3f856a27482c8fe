"""What the steps share to keep a few people from showing in published figures."""

import math
import re

import numpy as np

from equipoise.core import Sample


def round_step(minimum: float) -> float:
    """Return 1, 2 or 5 times a power of ten, at least about as large as `minimum`."""
    power = 10.0 ** math.floor(math.log10(minimum))
    return next(size * power for size in (1, 2, 5, 10) if size * power >= 0.85 * minimum)


def rounded(value: float, step: float) -> float:
    """Round to a multiple of the step, unless that is 0."""
    if not step or not math.isfinite(value):
        return value
    return float(f"{round(value / step) * step:z.12g}")


def groups_exposing_a_few(sample: Sample, min_cell: int) -> list[str]:
    """Name the groups in which the design treats a few unlike the rest, as by leaving them out.

    The group's figures before and after the design would then give theirs by subtraction.
    """
    factor, names = sample.design.weight / sample.cohort.sampling_weight, []
    for name, group in sample.cohort.treatment.named_groups.items():
        is_typical = np.isclose(factor[group], np.median(factor[group]), rtol=1e-9, atol=0)
        if 0 < np.count_nonzero(~is_typical) < min_cell:
            names.append(name)
    return names


def without_rows(note: str) -> str:
    """Remove the row numbers from a note, since each points at a person."""
    return re.sub(r" \(data rows? [\d, .]+\)", "", note)
