"""An estimand is a target population."""

from dataclasses import dataclass, replace

import numpy as np

from equipoise.core.cohort import Cohort
from equipoise.numerics.arrays import Floats, Mask


@dataclass(frozen=True)
class Estimand:
    name: str
    title: str
    population: str
    arm: int | None = None  # the one arm that it is about; None is all of them
    tilted: bool = False  # whether the design's own weights define the population

    @staticmethod
    def of(name: str, cohort: Cohort) -> "Estimand":
        """Among several arms, the analyst says which one the ATT is about."""
        found = ESTIMANDS[name]
        return replace(found, arm=cohort.treatment.focal) if name == "ATT" else found

    def members(self, cohort: Cohort) -> Mask:
        every = self.arm is None
        return np.ones(len(cohort), dtype=bool) if every else cohort.treatment.codes == self.arm

    def target(self, cohort: Cohort, weight: Floats) -> Floats:
        """Each unit's weight in the population, of a design that gives these weights."""
        return weight if self.tilted else cohort.sampling * ((weight > 0) & self.members(cohort))


_OVERLAP = "units, weighted towards those who could have been in any arm"
ESTIMANDS = {
    "ATT": Estimand("ATT", "average effect on the treated", "treated units", arm=0),
    "ATC": Estimand("ATC", "average effect on the controls", "controls", arm=1),
    "ATE": Estimand("ATE", "average treatment effect", "units"),
    "ATO": Estimand("ATO", "average effect in the overlap population", _OVERLAP, tilted=True),
}
