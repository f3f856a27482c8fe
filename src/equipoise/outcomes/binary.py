"""An outcome that is yes or no, whose mean is a risk."""

from typing import ClassVar

from equipoise.core import Effect
from equipoise.core.estimate import EValue
from equipoise.inference import sensitivity
from equipoise.inference.statistic import Statistic, allow_for_few_events
from equipoise.numerics.arrays import Mask
from equipoise.outcomes.number import Number


class Binary(Number):
    description = "yes or no"
    scales = {
        "difference": ("Risk difference for {outcome}", "changed the risk of {outcome} by", ""),
        "risk_ratio": ("Risk ratio for {outcome}", "multiplied the risk of {outcome} by", ""),
        "ratio": ("Risk ratio for {outcome}", "multiplied the risk of {outcome} by", ""),
        "odds_ratio": ("Odds ratio for {outcome}", "multiplied the odds of {outcome} by", ""),
    }
    bounds: ClassVar = (0, 1)

    def means(self, scale: str) -> list[Statistic]:
        given = self.outcome.values, self.weight, self.sample.cohort.arms
        return allow_for_few_events(super().means(scale), *given)

    def events(self) -> Mask:
        return self.outcome.values == 1

    def e_value(self, effect: Effect, control: float) -> EValue | None:
        return sensitivity.e_value_of_risks(effect, self.spec.estimate.scale, control)
