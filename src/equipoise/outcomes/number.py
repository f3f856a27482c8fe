"""An outcome that is a number."""

from functools import cached_property

import numpy as np

from equipoise.core.estimate import Details, Effect, EValue
from equipoise.errors import DesignError, quoted
from equipoise.inference import sensitivity
from equipoise.inference.means import OUTCOME_MODELS, arm_means
from equipoise.inference.statistic import Statistic
from equipoise.inference.wild import OUTCOME_RANGES, usual_outcomes
from equipoise.outcomes.kind import Kind


class Number(Kind):
    description = "a number"
    scales = {"difference": ("Difference in {outcome}", "changed {outcome} by", " on average")}

    @cached_property
    def _means(self) -> list[Statistic]:
        weight, values = self.weight, np.where(self.outcome.observed, self.outcome.values, np.nan)
        if not self.spec.balance.override and (usual := usual_outcomes(values)):
            rows = self.sample.cohort.where((values < usual[0]) | (values > usual[1]))
            raise DesignError(
                f"In {rows}, {quoted(self.outcome.name)} lies over {OUTCOME_RANGES} times "
                "the range of the other values beyond them, and would decide the result. Correct "
                "it; or, if it is right, say so in balance.override."
            )
        return arm_means(self.outcome.values, weight, self.sample, self.spec)

    def means(self, scale: str) -> list[Statistic]:
        return self._means

    def details(self, effect: Effect, means: list[float], others: dict[str, Effect]) -> Details:
        values, cohort, design = self.outcome.values, self.sample.cohort, self.sample.design
        # Rosenbaum's bound takes the pairs as independent, fixed and observed.
        plain = cohort.cluster is None and not cohort.imputed and self.weight is design.weight
        pairs = design.fit.pairs(design) if plain else None
        return Details(
            e_value=self.e_value(effect, means[-1]),
            rosenbaum=sensitivity.rosenbaum(values[pairs.treated] - values[pairs.control])
            if pairs
            else None,
            robustness=sensitivity.robustness(
                others.get("difference", effect), self.outcome, self.sample
            ),
        )

    def e_value(self, effect: Effect, control: float) -> EValue | None:
        spread = self.outcome.values[self.outcome.observed].std()
        return sensitivity.e_value_of_difference(effect, spread)

    def method(self, scale: str) -> str:
        trees = " and boosted trees" * any(mean.doubt for mean in self._means)
        return OUTCOME_MODELS[self.spec.estimate.outcome_model].format(trees=trees)
