"""An outcome that is yes or no, whose mean is a risk."""

from contextlib import suppress
from functools import cached_property

from equipoise.core.estimate import EValue
from equipoise.errors import DesignError
from equipoise.inference import sensitivity
from equipoise.inference.means import arm_means
from equipoise.inference.statistic import Statistic, allow_for_few_events
from equipoise.outcomes.number import Number


class Binary(Number):
    description = "yes or no"
    scales = {
        "difference": ("Difference in {outcome}", "changed the risk of {outcome} by", ""),
        "risk_ratio": ("Risk ratio for {outcome}", "multiplied the risk of {outcome} by", ""),
        "odds_ratio": ("Odds ratio for {outcome}", "multiplied the odds of {outcome} by", ""),
    }

    @cached_property
    def _means(self) -> list[Statistic]:
        risks = arm_means(self.outcome.values, self.sample, self.spec, bounds=(0, 1))
        return allow_for_few_events(risks, self.outcome.values, self.sample)

    def e_value(self) -> EValue | None:
        with suppress(DesignError):  # an arm without events
            return sensitivity.e_value_of_risks(self.effect("risk_ratio"))
        return None
