"""A treatment that puts each unit in one arm."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from equipoise.treatments.base import Pair, Treatment

if TYPE_CHECKING:
    from equipoise.numerics.arrays import Floats

_FOR_ANY_ARMS = frozenset({"data.treated", "data.time", "weight.trim", "estimate.scale"})


@dataclass(frozen=True)
class Arms(Treatment):
    """The groups are arms, and the effects are contrasts between pairs of them."""

    focal: int = 0  # The arm that the ATT is about.

    @property
    def contrasts(self) -> dict[str, Pair]:
        return {self.pair_name(pair): pair for pair in self.pairs}


class TwoArms(Arms):
    """The treated come first, and then the controls."""

    name = "two"
    parameter = "two arms"
    supported_parameters = _FOR_ANY_ARMS | {
        "data.codes",
        "data.score",
        "propensity.model",
        "estimate.modifiers",
    }
    estimands = ("ATT", "ATC", "ATE", "ATO")
    treated_group = 0
    other_groups = "the other arm"

    @classmethod
    def bytes_per_row(cls, arm_count: int) -> int:
        return 0

    @property
    def plurals(self) -> list[str]:
        return ["treated", "controls"]

    @property
    def names(self) -> list[str]:
        return ["treated", "control"]

    @property
    def pairs(self) -> list[Pair]:
        return [(0, 1)]

    def pair_name(self, pair: Pair) -> str:
        """The only contrast needs no name."""
        return ""

    @property
    def regressor(self) -> "Floats":
        return (self.group_of_unit == 0).astype(float)


class SeveralArms(Arms):
    """The arms are in the order of data.arms, so the reference comes first."""

    name = "arms"
    parameter = "data.arms"
    supported_parameters = _FOR_ANY_ARMS | {"data.arms"}
    estimands = ("ATE", "ATT", "ATO")
    other_groups = "every other arm"

    @classmethod
    def bytes_per_row(cls, arm_count: int) -> int:
        return 100 * arm_count

    @property
    def plurals(self) -> list[str]:
        return [f"units of arm {label}" for label in self.labels]
