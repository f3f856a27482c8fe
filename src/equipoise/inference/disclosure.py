"""What the steps share to keep a few people from showing in published figures."""

import math
import re

import numpy as np

from equipoise.core import Sample


def round_step(least: float) -> float:
    """1, 2 or 5 times a power of ten, about as large as `least`."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(size * power for size in (1, 2, 5, 10) if size * power >= 0.85 * least)


def rounded(value: float, step: float) -> float:
    if not step or not math.isfinite(value):
        return value
    return float(f"{round(value / step) * step:z.12g}")


def few_apart(sample: Sample, min_cell: int) -> list[str]:
    """The arms in which the design treats a few unlike all the rest, as by leaving them out.

    The arm's figures before and after it would then give theirs by subtraction.
    """
    relative, found = sample.design.weight / sample.cohort.sampling, []
    for name, arm in sample.cohort.treatment.named_groups.items():
        own = relative[arm]
        if 0 < np.count_nonzero(~np.isclose(own, np.median(own), 1e-9, 0)) < min_cell:
            found.append(name)
    return found


def without_rows(note: str) -> str:
    """A row's number points at a person."""
    return re.sub(r" \(data rows? [\d, .]+\)", "", note)
