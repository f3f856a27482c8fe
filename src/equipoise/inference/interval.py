"""From the arms' means to an effect with its standard error and interval, under any design."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist, fmean, variance

import numpy as np

from equipoise.core import Effect, Sample
from equipoise.errors import DesignError
from equipoise.inference.statistic import Statistic
from equipoise.numerics.arrays import Floats, effective_size, sum_by
from equipoise.numerics.solve import solve

MOST_REFITTED = 100_000  # units; past it a curve's band treats the weights as known


@dataclass(frozen=True)
class Measurement:
    """An estimate on the scale of its standard error: a ratio as its logarithm."""

    value: float
    variance: float
    degrees_of_freedom: float = math.inf  # of Student's t
    skew: float = 0.0  # of the estimate's error
    is_logarithm: bool = False

    def effect(self) -> Effect:
        se = math.sqrt(self.variance)
        z = self.value / se if se else math.copysign(math.inf, self.value) if self.value else 0.0
        # Hall's (1992) cubic takes the skew out of a t statistic. It may only widen the interval,
        # since a sample shows its skew poorly.
        skew = self.skew
        unskewed = z + skew * (z * z / 3 + 1 / 6) + skew**2 * z**3 / 27 if skew and se else z
        distance = min(abs(z), max(0, unskewed * math.copysign(1, z)))
        if math.isinf(self.degrees_of_freedom):
            critical, p_value = NormalDist().inv_cdf(0.975), math.erfc(distance / math.sqrt(2))
        else:
            from scipy.special import stdtr, stdtrit

            critical, p_value = (
                stdtrit(self.degrees_of_freedom, 0.975),
                2 * stdtr(self.degrees_of_freedom, -distance),
            )
        below, above = (
            max(
                critical, side * 3 / skew * (math.cbrt(1 + skew * (side * critical - skew / 6)) - 1)
            )
            if skew
            else critical
            for side in (1, -1)
        )
        low, middle, high = (
            math.exp(min(point, 700)) if self.is_logarithm else point
            for point in (self.value - below * se, self.value, self.value + above * se)
        )
        return Effect(estimate=middle, se=se, ci_low=low, ci_high=high, p_value=p_value)


def pooled(parts: Sequence[Measurement]) -> Measurement:
    """Over imputations: Rubin's rules, with Barnard and Rubin's degrees of freedom."""
    if len(parts) == 1:
        return parts[0]
    between = (1 + 1 / len(parts)) * variance([float(part.value) for part in parts])
    total = fmean(part.variance for part in parts) + between
    lost, complete = (
        between / total if total else 0.0,
        fmean(part.degrees_of_freedom for part in parts),
    )
    observed = complete * (1 - 2 / (complete + 3)) * max(1 - lost, 1e-9)
    inverse = lost**2 / (len(parts) - 1) + 1 / observed
    value, skew = fmean(part.value for part in parts), fmean(part.skew for part in parts)
    return Measurement(
        value,
        total,
        1 / inverse if inverse else math.inf,
        skew * (1 - lost) ** 1.5,
        parts[0].is_logarithm,
    )


def wald_p(values: Floats, covariance: Floats, freedom: float) -> float:
    """That all are zero: Wald's test, as Hotelling's F where the degrees of freedom are finite."""
    from scipy.special import chdtrc, fdtrc

    count, wald = len(values), values @ solve(covariance, values)
    if math.isinf(freedom):
        return float(chdtrc(count, wald))
    left = max(freedom - count + 1, 1)
    return float(fdtrc(count, left, wald * left / (count * max(freedom, count))))


def influence(statistic: Statistic, sample: Sample) -> Floats:
    """Each unit's part of the error, directly and through the fit of the weights."""
    if not statistic.gradient.any():
        return statistic.influence
    return statistic.influence + sample.design.fit.influence(statistic.gradient, sample)


def measure(statistic: Statistic, sample: Sample, small_sample: bool = False) -> Measurement:
    """With `small_sample`, the interval allows for how few units its variance rests on."""
    cohort, weight = sample.cohort, sample.design.weight
    kept = int(np.count_nonzero(weight))
    if kept <= statistic.parameters + 1:
        raise DesignError(f"The design keeps {kept} units, too few for a standard error.")
    parts = influence(statistic, sample)
    spread = sample.design.fit.variance(parts, sample) * (kept - 1) / (kept - statistic.parameters)
    freedom, skew, weights = math.inf, 0.0, [weight[arm] for arm in cohort.groups]
    if cohort.cluster is not None:
        weights = [sum_by(cohort.cluster[arm], weight[arm]) for arm in cohort.groups]
        freedom, parts = min(map(effective_size, weights)) - 1, sum_by(cohort.cluster, parts)
    if small_sample and parts.any():
        # Satterthwaite's degrees of freedom: from the arms' effective sizes, unless the influences'
        # own fourth moment shows that heavy weights or a long tail leave fewer.
        sizes, parts = np.array(list(map(effective_size, weights))), parts / np.linalg.norm(parts)
        by_size = np.sum(1 / sizes) ** 2 / np.sum(1 / sizes**2 / (sizes - 1).clip(1))
        squares = parts * parts
        by_tail = 2 / max(float(squares @ squares) - 1 / np.count_nonzero(parts), 1e-12)
        if cohort.cluster is None:
            # A small arm may lack the long tail that the larger one shows.
            by_tail = min(
                by_tail,
                *(4 * by_size / _kurtosis(parts[arm], weight[arm]) for arm in cohort.groups),
            )
        freedom, skew = min(float(by_size), max(by_tail, 4)), float(squares @ parts)
    return Measurement(
        statistic.value,
        spread + statistic.extra_variance + statistic.bias_allowance,
        max(freedom, 1),
        skew,
    )


def _kurtosis(influence: Floats, weight: Floats) -> float:
    """Of the residuals behind these influences, in the weighted arm."""
    kept = weight > weight.mean() / 10
    squares, share = (influence[kept] / weight[kept]) ** 2, weight[kept] / weight[kept].sum()
    return float(share @ squares**2 / max(share @ squares, 1e-150) ** 2) or 1.0
