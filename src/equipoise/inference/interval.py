"""From the arms' means to an effect with its standard error and interval, under any design."""

import math
from statistics import NormalDist

import numpy as np

from equipoise.core import Sample
from equipoise.core.estimate import Effect
from equipoise.errors import DesignError
from equipoise.inference.statistic import Statistic
from equipoise.numerics.arrays import Floats, effective_size, sum_by
from equipoise.spec.model import RATIOS


def contrast(means: list[Statistic], scale: str) -> Statistic:
    """A ratio is returned as its logarithm."""
    treated, control = means
    return _link(treated, scale) - _link(control, scale)


def _link(mean: Statistic, scale: str) -> Statistic:
    if scale not in RATIOS:
        return mean
    risk = mean.value
    if risk < 1e-12 or (scale == "odds_ratio" and risk > 1 - 1e-12):
        raise DesignError(
            f"An arm's estimated risk is {risk:z.3f}, so the {scale.replace('_', ' ')} does not "
            "exist. Set estimate.scale to difference."
        )
    if scale == "odds_ratio":
        return mean.mapped(math.log(risk / (1 - risk)), 1 / (risk * (1 - risk)))
    return mean.mapped(math.log(risk), 1 / risk)


def influence(statistic: Statistic, sample: Sample) -> Floats:
    """Each unit's part of the error, directly and through the fit of the weights."""
    if not statistic.gradient.any():
        return statistic.influence
    return statistic.influence + sample.design.fit.influence(statistic.gradient, sample)


def effect(statistic: Statistic, sample: Sample, scale: str = "difference") -> Effect:
    kept = int(np.count_nonzero(sample.design.weight))
    if kept <= statistic.parameters + 1:
        raise DesignError(f"The design keeps {kept} units, too few for a standard error.")
    variance = sample.design.fit.variance(influence(statistic, sample), sample)
    variance = variance * (kept - 1) / (kept - statistic.parameters) + statistic.extra_variance
    return _interval(statistic.value, variance, scale, _degrees_of_freedom(sample))


def _degrees_of_freedom(sample: Sample) -> float | None:
    """For Student's t: the effective number of clusters in the arm that has fewest, less one."""
    cluster, weight = sample.cohort.cluster, sample.design.weight
    if cluster is None:
        return None
    sizes = [effective_size(sum_by(cluster[arm], weight[arm])) for arm in sample.cohort.arms]
    return max(1, min(sizes) - 1)


def _interval(value: float, variance: float, scale: str, freedom: float | None) -> Effect:
    se = math.sqrt(variance)
    distance = abs(value) / se if se else math.inf if value else 0.0
    if freedom is None:
        margin, p_value = NormalDist().inv_cdf(0.975) * se, math.erfc(distance / math.sqrt(2))
    else:
        from scipy.special import stdtr, stdtrit

        margin, p_value = stdtrit(freedom, 0.975) * se, 2 * stdtr(freedom, -distance)
    low, middle, high = (
        math.exp(min(point, 700)) if scale in RATIOS else point
        for point in (value - margin, value, value + margin)
    )
    return Effect(estimate=middle, se=se, ci_low=low, ci_high=high, p_value=p_value)
