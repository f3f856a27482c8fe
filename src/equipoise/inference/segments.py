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
    cuts: Floats | None  # None for a category; a value on a cut goes to the upper range

    @classmethod
    def cut(cls, column: str, values: Floats, count: int, dated: bool = False) -> "Segments":
        """Into about `count` ranges of equal size, or into its values if they are no more."""
        ordered, show = np.sort(values), as_date if dated else "{:.12g}".format
        held = ordered[np.r_[True, ordered[1:] > ordered[:-1]]]
        if len(held) <= count:
            return cls(column, list(map(show, held)), (held[1:] + held[:-1]) / 2)
        whole, cuts, rest = bool((held == held.round()).all()), list[float](), ordered
        # One range at a time, so that after a value which many share the rest is still divided.
        while (left := count - len(cuts)) > 1 and rest[0] < rest[-1]:
            wanted = len(rest) // left
            ends = [np.searchsorted(rest, rest[wanted], side) for side in ("left", "right")]
            end = min((at for at in ends if 0 < at < len(rest)), key=lambda at: abs(at - wanted))
            cuts.append(_round_cut(rest, int(end), whole))
            rest = rest[np.searchsorted(rest, cuts[-1]) :]
        return cls(column, _ranges(cuts, whole, show), np.array(cuts))

    def codes(self, values: Floats) -> Ints:
        """Each unit's segment; one past the last for a missing value."""
        found = values if self.cuts is None else sum(values >= cut for cut in self.cuts)
        return np.where(np.isnan(values), len(self.labels), found).astype(np.int64)


def _round_cut(ordered: Floats, end: int, whole: bool) -> float:
    """The roundest number that leaves about `end` values below it, so not one person's value."""
    slack = min(end, len(ordered) - end) // 20
    for places in range(-int(np.log10(np.abs(ordered[[0, -1]]).max())) - 1, 1 if whole else 300):
        cut = round(float(ordered[end]), places)
        if abs(np.searchsorted(ordered, cut) - end) <= slack:
            return cut + 0.0
    return float(ordered[end])


def _ranges(cuts: list[float], whole: bool, show: Callable[[float], str]) -> list[str]:
    def between(low: float, high: float) -> str:
        if whole and high == low + 1:
            return show(low)
        return f"{show(low)} to " + (show(high - 1) if whole else f"under {show(high)}")

    inner = [between(*ends) for ends in pairwise(cuts)]
    return [f"under {show(cuts[0])}", *inner, f"{show(cuts[-1])} or more"]
