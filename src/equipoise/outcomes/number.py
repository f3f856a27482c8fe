"""An outcome that is a number."""

from functools import cached_property

from equipoise.core.estimate import Details, EValue
from equipoise.inference import sensitivity
from equipoise.inference.means import OUTCOME_MODELS, arm_means
from equipoise.inference.statistic import Statistic
from equipoise.outcomes.kind import Kind


class Number(Kind):
    description = "a number"
    scales = {"difference": ("Difference in {outcome}", "changed {outcome} by", " on average")}

    @cached_property
    def _means(self) -> list[Statistic]:
        return arm_means(self.outcome.values, self.sample, self.spec)

    def means(self, scale: str) -> list[Statistic]:
        return self._means

    def details(self, scale: str) -> Details:
        values, design = self.outcome.values, self.sample.design
        pairs = design.fit.pairs(design)
        differences = values[pairs.treated] - values[pairs.control] if pairs else values[:0]
        return Details(
            e_value=self.e_value(),
            rosenbaum=sensitivity.rosenbaum(differences) if pairs else None,
            robustness=sensitivity.robustness(self.effect("difference"), values, self.sample),
        )

    def e_value(self) -> EValue | None:
        spread = self.outcome.values.std()
        return sensitivity.e_value_of_difference(self.effect("difference"), spread)

    def method(self, scale: str) -> str:
        return OUTCOME_MODELS[self.spec.estimate.outcome_model]
