"""A column's levels, or ranges of its values with round ends."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from equipoise.numerics.arrays import Floats, Ints, as_date


@dataclass(frozen=True)
class Segments:
    column: str
    labels: list[str]
    cuts: Floats | None  # A category has none. A value on a cut goes to the upper range.

    @classmethod
    def cut(cls, column: str, values: Floats, count: int, dated: bool = False) -> "Segments":
        """Cut into about `count` ranges of equal size, or into the values if they are no more."""
        remaining, as_text = np.sort(values), as_date if dated else "{:.12g}".format
        distinct = remaining[np.r_[True, remaining[1:] > remaining[:-1]]]
        if len(distinct) <= count:
            return cls(column, list(map(as_text, distinct)), (distinct[1:] + distinct[:-1]) / 2)
        are_integers, cuts = bool((distinct == distinct.round()).all()), list[float]()
        # Ranges are cut one at a time, so that the rest is still divided after a common value.
        while len(cuts) < count - 1 and remaining[0] < remaining[-1]:
            n_below = _nearest_break(remaining, len(remaining) // (count - len(cuts)))
            cuts.append(_round_cut(remaining, n_below, are_integers))
            remaining = remaining[np.searchsorted(remaining, cuts[-1]) :]
        return cls(column, _range_labels(cuts, are_integers, as_text), np.array(cuts))

    def numbers(self, values: Floats) -> Ints:
        """Return each value's segment number. A missing value gets one past the last."""
        segment = values if self.cuts is None else sum(values >= cut for cut in self.cuts)
        return np.where(np.isnan(values), len(self.labels), segment).astype(np.int64)


def _nearest_break(ordered: Floats, position: int) -> int:
    """Return the nearest position at which the sorted values can be split without parting ties."""
    ends = [int(np.searchsorted(ordered, ordered[position], side)) for side in ("left", "right")]
    return min((end for end in ends if 0 < end < len(ordered)), key=lambda end: abs(end - position))


def _round_cut(ordered: Floats, n_below: int, are_integers: bool) -> float:
    """Find the roundest number with about `n_below` values below it, which is nobody's own."""
    slack = min(n_below, len(ordered) - n_below) // 20
    fewest_decimals = -int(np.log10(np.abs(ordered[[0, -1]]).max())) - 1
    for decimals in range(fewest_decimals, 1 if are_integers else 300):
        cut = round(float(ordered[n_below]), decimals)
        if abs(np.searchsorted(ordered, cut) - n_below) <= slack:
            return cut + 0.0  # Adding 0.0 turns a negative zero into zero.
    return float(ordered[n_below])


def _range_labels(
    cuts: list[float], are_integers: bool, as_text: Callable[[float], str]
) -> list[str]:
    def label(low: float, high: float) -> str:
        if not are_integers:
            return f"{as_text(low)} to under {as_text(high)}"
        return as_text(low) if high == low + 1 else f"{as_text(low)} to {as_text(high - 1)}"

    inner = [label(low, high) for low, high in pairwise(cuts)]
    return [f"under {as_text(cuts[0])}", *inner, f"{as_text(cuts[-1])} or more"]
