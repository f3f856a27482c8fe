"""A treatment that is an amount."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

from equipoise.treatments.base import Treatment

if TYPE_CHECKING:
    from equipoise.numerics.arrays import Floats, Ints


@dataclass(frozen=True)
class Dose(Treatment):
    """The weights, the balance and the effect use the dose itself.

    Its groups are low, middle and high bands, which describe the cohort and check positivity.
    """

    name = "dose"
    parameter = "data.dose"
    supported_parameters = frozenset({"data.dose", "estimate.doses"})
    estimands = ("ATE",)
    balance_measure = "correlation"
    square_matrices = 2
    other_groups = "every other band of the dose"
    balance_checks = "balance.dose:DoseBalance"
    estimator = "estimators.dose_response:DoseResponse"

    values: "Floats"  # Each unit's dose.

    @classmethod
    def bytes_per_row(cls, arm_count: int) -> int:
        return 800

    @property
    def plurals(self) -> list[str]:
        return [f"units with a dose of {label}" for label in self.labels]

    @property
    def samples(self) -> dict[str, slice]:
        return {"": slice(None)}

    @property
    def within_groups(self) -> dict[str, "Floats"]:
        return {"the dose": self.values}

    @property
    def regressor(self) -> "Floats":
        return self.values - self.values.mean()

    def select(self, units_by_group: list["Ints"]) -> Self:
        import numpy as np

        values = self.values[np.concatenate(units_by_group)]
        return replace(super().select(units_by_group), values=values)
