"""The target's mean outcome under each arm's treatment."""

from dataclasses import dataclass, replace

import numpy as np

from equipoise.core import Outcome, Sample
from equipoise.encode.features import features
from equipoise.errors import DesignError
from equipoise.inference.statistic import Statistic
from equipoise.learners.ridge import training_units
from equipoise.numerics.arrays import Floats
from equipoise.numerics.solve import solve

# On Kang and Schafer's design the bias that remains is about twice what trees remove.
_DOUBT = 2.0
# Codes too weak for the score's lasso leave about this share of what the outcome's lasso removes.
_DOUBT_OF_CODES = 1 / 3
OUTCOME_MODELS = {
    "none": "without an outcome model",
    "linear": "with a weighted linear regression in each arm, averaged over the target",
    "flexible": "with a cross-fitted stack of ridge regressions{trees} as the outcome model "
    "(doubly robust)",
}


@dataclass(frozen=True)
class Scores:
    """An arm's doubly robust scores, in their two parts."""

    predicted: Floats  # every unit's outcome under the arm's treatment
    residual: Floats  # it counts for the arm's own units alone
    parameters: int = 1  # that were fitted to those residuals


@dataclass(frozen=True)
class ArmFit:
    mean: Statistic
    predicted: Floats | None = None  # None where the outcomes stand for themselves

    def scores(self, outcome: Floats) -> Scores:
        predicted = outcome if self.predicted is None else self.predicted
        return Scores(predicted, outcome - predicted, self.mean.parameters)


def fit_arms(
    observed: Outcome,
    weight: Floats,
    sample: Sample,
    model: str,
    bounds: tuple[float, float] = (-np.inf, np.inf),
) -> list[ArmFit]:
    design, outcome = sample.design, observed.values

    def fit(position: int, arm: slice) -> ArmFit:
        is_target = position == design.estimand.arm and np.array_equal(
            weight[arm], design.weight[arm]
        )
        if is_target or (model == "none" and design.normalised):
            return ArmFit(weighted_mean(outcome, weight, arm))
        if model == "none":
            return ArmFit(corrected_mean(outcome, np.zeros(len(outcome)), weight, sample, arm))
        if sample.cohort.codes is None:
            return modelled(outcome, arm, bounds)
        from equipoise.inference.coded import of_codes

        coded = of_codes(outcome, observed.observed, sample, arm)
        rest = modelled(outcome - coded, arm, (-np.inf, np.inf))
        assert rest.predicted is not None
        less = corrected_mean(np.zeros(len(coded)), -coded, weight, sample, arm)
        moved = corrected_mean(-coded, coded, weight, sample, arm).value
        less = replace(less, bias_allowance=(_DOUBT_OF_CODES * moved) ** 2)
        return ArmFit(rest.mean - less, rest.predicted + coded)

    def modelled(outcome: Floats, arm: slice, bounds: tuple[float, float]) -> ArmFit:
        if model == "linear":
            return _regression(outcome, weight, sample, arm)
        from equipoise.learners.stack import predict_outcome

        learning = features(sample.cohort, sample.terms), outcome, training_units(weight > 0, arm)
        predicted, by_trees, _ = predict_outcome(sample.cohort, *learning)
        predicted = predicted.clip(*bounds)
        found = corrected_mean(outcome - predicted, predicted, weight, sample, arm)
        moved = corrected_mean(-by_trees, by_trees, weight, sample, arm)
        return ArmFit(replace(found, bias_allowance=bias_allowance(moved)), predicted)

    return [fit(*each) for each in enumerate(sample.cohort.arms)]


def bias_allowance(moved: Statistic) -> float:
    """Where trees move an estimate, there is confounding that the smooth features miss.

    Trees never find all of it, so a multiple of their move counts as uncertain.
    """
    square = moved.value**2 + moved.influence @ moved.influence  # it may be small by chance
    return _DOUBT**2 * float(square)


def corrected_mean(
    residual: Floats, predicted: Floats, weight: Floats, sample: Sample, arm: slice
) -> Statistic:
    """The target's mean prediction, plus the arm's weighted mean residual."""
    design, counted, share = sample.design, sample.target, np.zeros(len(weight))
    target = counted / counted.sum()
    share[arm] = weight[arm] / (weight[arm] if design.normalised else counted).sum()
    weighted = share * residual
    level, correction = float(target @ predicted), float(weighted.sum())
    of_target = target * (predicted - level)
    of_arm = weighted - correction * share if design.normalised else weighted
    influence = of_target + of_arm - (0 if design.normalised else correction * target)
    gradient = of_target * design.estimand.tilted + of_arm
    return Statistic(level + correction, influence, gradient)


def weighted_mean(outcome: Floats, weight: Floats, arm: slice) -> Statistic:
    share = weight[arm] / weight[arm].sum()
    mean = float(share @ outcome[arm])
    influence = np.zeros(len(outcome))
    influence[arm] = share * (outcome[arm] - mean)
    return Statistic(mean, influence, influence)


def _regression(outcome: Floats, weight: Floats, sample: Sample, arm: slice) -> ArmFit:
    """A weighted regression in the arm, averaged over the target."""
    design, terms, counted = sample.design, sample.terms, sample.target
    units = arm.start + np.flatnonzero(weight[arm])
    weights, target = weight[units], counted / counted.sum()
    if len(units) <= terms.rank + 1:
        raise DesignError(
            f"An arm keeps {len(units)} units, too few for a regression on "
            f"{terms.rank - 1} terms. Set estimate.outcome_model to none, or use fewer terms."
        )
    share = weights / weights.sum()
    # Centred in the arm, a term that is constant there drops out and leaves the intercept alone.
    varying = terms.basis.columns(slice(1, None))
    centre = (own := varying.rows(units)).cross(share)
    centred = own.less(centre)
    del own
    square = centred.gram(share)
    live = np.diag(square) > 1e-24
    mean = share @ outcome[units]
    slopes, reach = np.zeros((2, terms.rank - 1))
    if live.any():
        right = np.c_[
            centred.cross(share * (outcome[units] - mean)), varying.cross(target) - centre
        ]
        slopes[live], reach[live] = solve(square[np.ix_(live, live)], right[live]).T
    predicted = varying.times(slopes) + (mean - slopes @ centre)
    value = float(target @ predicted)
    fitted = np.zeros(len(outcome))
    fitted[units] = share * (outcome[units] - predicted[units]) * (1 + centred.times(reach))
    influence = fitted + target * (predicted - value)
    # Overlap weights define their own target, which so moves with them.
    gradient = influence if design.estimand.tilted else fitted
    return ArmFit(Statistic(value, influence, gradient, 1 + int(live.sum())), predicted)
