"""A modifier's levels, or ranges of its values, as the blind design's target has them."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from equipoise.core import Sample
from equipoise.numerics.arrays import Floats, Ints, as_date

_MOST_RANGES, _UNITS_A_RANGE = 4, 50
_FEW_VALUES = 5
_SAMPLE = 50_000  # of the target, which is in random order


@dataclass(frozen=True)
class Segments:
    column: str
    labels: list[str]
    cuts: Floats | None  # None for a category; a value on a cut goes to the upper range

    @classmethod
    def of(cls, sample: Sample, column: str) -> "Segments":
        cohort = sample.cohort
        if column in cohort.levels:
            return cls(column, cohort.levels[column], None)
        values = cohort.columns[column][(sample.target > 0) & cohort.known(column)]
        count = int(np.clip(len(values) // _UNITS_A_RANGE, 2, _MOST_RANGES))
        some = values[:: 1 + len(values) // _SAMPLE]
        show = as_date if column in cohort.dated else "{:.12g}".format
        if len(np.unique(some)) <= _FEW_VALUES and len(held := np.unique(values)) <= _FEW_VALUES:
            return cls(column, list(map(show, held)), (held[1:] + held[:-1]) / 2)
        # Rounded, since a quantile is one person's value.
        spread = np.ptp(np.quantile(some, [0.25, 0.75])) or np.ptp(some) or 1
        whole, places = (values == values.round()).all(), 1 - int(np.floor(np.log10(spread)))
        cuts = np.quantile(some, np.arange(1, count) / count, method="higher")
        cuts = np.unique(cuts.round(min(places, 0) if whole else places))
        if not len(cuts := cuts[cuts > values.min()]):  # most share the lowest value
            cuts = np.array([np.median(values[values > values.min()]).round(places)])
        return cls(column, _ranges(cuts, whole, show), cuts)

    def codes(self, values: Floats) -> Ints:
        """Each unit's segment; one past the last for a missing value."""
        found = values if self.cuts is None else sum(values >= cut for cut in self.cuts)
        return np.where(np.isnan(values), len(self.labels), found).astype(np.int64)


def _ranges(cuts: Floats, whole: bool, show: Callable[[float], str]) -> list[str]:
    def between(low: float, high: float) -> str:
        if whole and high == low + 1:
            return show(low)
        return f"{show(low)} to " + (show(high - 1) if whole else f"under {show(high)}")

    inner = [between(*ends) for ends in pairwise(cuts)]
    return [f"under {show(cuts[0])}", *inner, f"{show(cuts[-1])} or more"]
