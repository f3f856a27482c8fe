"""An outcome that is yes or no, whose mean is a risk."""

from functools import cached_property

from equipoise.core import Effect
from equipoise.core.estimate import EValue
from equipoise.inference import sensitivity
from equipoise.inference.interval import Measurement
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
        values = self.outcome.values
        risks = arm_means(values, self.weight, self.sample, self.spec, bounds=(0, 1))
        return allow_for_few_events(risks, values, self.weight, self.sample.cohort.arms)

    def others(self) -> dict[str, Measurement]:
        return {"difference": self.measure(self.contrast("difference"))}

    def e_value(self, effect: Effect, control: float) -> EValue | None:
        return sensitivity.e_value_of_risks(effect, self.spec.estimate.scale, control)
