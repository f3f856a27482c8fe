"""The treatment: two arms, several, or a dose. A dose's arms are its low, middle and high bands."""

from dataclasses import dataclass
from itertools import accumulate, combinations, pairwise

import numpy as np
from numpy.typing import NDArray

from equipoise.numerics.arrays import Mask
from equipoise.spec.methods import TreatmentKind

TWO_ARMS = ("treated", "control")
_NAMED = "arm "  # before a value, so that no arm's name is that of another column of a table

Pair = tuple[int, int]  # an arm, and the one that it is set against


@dataclass(frozen=True)
class Treatment:
    """Its arms lie one after another in the cohort, in this order."""

    labels: list[str]  # the column's own values
    sizes: list[int]
    kind: TreatmentKind = "two"
    focal: int = 0  # the arm that the ATT is about

    @property
    def names(self) -> list[str]:
        return [*TWO_ARMS] if self.kind == "two" else [_NAMED + label for label in self.labels]

    @property
    def plurals(self) -> list[str]:
        if self.kind == "two":
            return ["treated", "controls"]
        words = "units with a dose of" if self.kind == "dose" else "units of arm"
        return [f"{words} {label}" for label in self.labels]

    @property
    def pairs(self) -> list[Pair]:
        """Treated against control, or each arm against every earlier one, the reference first."""
        if self.kind == "two":
            return [(0, 1)]
        return [pair[::-1] for pair in combinations(range(len(self.sizes)), 2)]

    def pair_name(self, pair: Pair) -> str:
        """As in the metrics. The one contrast of two arms has no name."""
        return "" if self.kind == "two" else "{}_vs_{}".format(*(self.labels[at] for at in pair))

    @property
    def contrasts(self) -> dict[str, Pair]:
        """What is estimated, by name. A dose has its slope alone."""
        if self.kind == "dose":
            return {"": (len(self.sizes) - 1, 0)}
        return {self.pair_name(pair): pair for pair in self.pairs}

    @property
    def arms(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise(accumulate(self.sizes, initial=0))]

    @property
    def named_arms(self) -> dict[str, slice]:
        return dict(zip(self.names, self.arms, strict=True))

    @property
    def codes(self) -> NDArray[np.int8]:
        """Each unit's arm, by its position."""
        return np.repeat(np.arange(len(self.sizes), dtype=np.int8), self.sizes)

    def count(self, units: Mask) -> dict[str, int]:
        return {name: int(np.count_nonzero(units[arm])) for name, arm in self.named_arms.items()}


def arm_metric(key: str, arm: str) -> str:
    """As in `ess_treated` and `n_treated_kept`, or with several arms `ess.ARM` and `n_kept.ARM`."""
    if arm.startswith(_NAMED):
        return f"{key}.{arm.removeprefix(_NAMED)}"
    return f"n_{arm}_kept" if key == "n_kept" else f"{key}_{arm}"


def contrast_metric(prefix: str, contrast: str) -> str:
    return ".".join(filter(None, [prefix, contrast and f"contrast.{contrast}"]))
