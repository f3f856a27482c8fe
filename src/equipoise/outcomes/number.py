"""An outcome that is a number."""

from functools import cached_property
from typing import ClassVar

import numpy as np

from equipoise.core.estimate import Details, Effect, EValue
from equipoise.core.treatment import Pair
from equipoise.errors import DesignError, InputError, quoted
from equipoise.inference import sensitivity
from equipoise.inference.interval import Measurement
from equipoise.inference.means import OUTCOME_MODELS, ArmFit, Scores, fit_arms
from equipoise.inference.outliers import OUTCOME_RANGES, usual_outcomes
from equipoise.inference.statistic import Statistic
from equipoise.outcomes.kind import Kind


class Number(Kind):
    description = "a number"
    scales = {
        "difference": ("Difference in {outcome}", "changed {outcome} by", " on average"),
        "ratio": ("Ratio of means of {outcome}", "multiplied the mean of {outcome} by", ""),
    }
    bounds: ClassVar = (-np.inf, np.inf)  # of a prediction

    def refuse_wild_values(self) -> None:
        values = np.where(self.outcome.observed, self.outcome.values, np.nan)
        if (
            self.weight.any()
            and not self.spec.balance.override
            and (usual := usual_outcomes(values))
        ):
            rows = self.sample.cohort.where((values < usual[0]) | (values > usual[1]))
            raise DesignError(
                f"In {rows}, {quoted(self.outcome.name)} lies over {OUTCOME_RANGES} times "
                "the range of the other values beyond them, and would decide the result. Correct "
                "it; or, if it is right, say so in balance.override."
            )

    @cached_property
    def _fits(self) -> list[ArmFit]:
        self.refuse_wild_values()
        model = self.spec.estimate.outcome_model
        return fit_arms(self.outcome, self.weight, self.sample, model, self.bounds)

    def means(self, scale: str) -> list[Statistic]:
        if scale == "ratio" and (negative := self.outcome.values < 0).any():
            raise InputError(
                f"estimate.scale ratio needs an outcome that is never negative, but "
                f"{quoted(self.outcome.name)} is in {self.sample.cohort.where(negative)}. Set the "
                "scale to difference."
            )
        return [fit.mean for fit in self._fits]

    def scores(self) -> list[Scores]:
        fits = self._fits
        if self.spec.estimate.outcome_model == "none":
            fits = fit_arms(self.outcome, self.weight, self.sample, "linear")
        return [fit.scores(self.outcome.values) for fit in fits]

    def others(self, pair: Pair) -> dict[str, Measurement]:
        if self.spec.estimate.scale == "difference":
            return {}
        return {"difference": self.measure(self.contrast("difference", pair))}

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
            )
            if cohort.treatment.kind == "two"
            else None,
        )

    def e_value(self, effect: Effect, control: float) -> EValue | None:
        if self.spec.estimate.scale == "ratio":
            ends = effect.estimate, effect.ci_low, effect.ci_high
            return sensitivity.e_value(*ends, basis="the ratio of the means")
        spread = self.outcome.values[self.outcome.observed].std()
        return sensitivity.e_value_of_difference(effect, spread)

    def method(self, scale: str) -> str:
        trees = " and boosted trees" * any(fit.mean.doubt for fit in self._fits)
        model = self.spec.estimate.outcome_model
        coded = ", after a cross-fitted lasso on the codes" * bool(
            self.spec.data.codes and model != "none"
        )
        return OUTCOME_MODELS[model].format(trees=trees) + coded
