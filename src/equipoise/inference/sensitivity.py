"""How much unmeasured confounding it would take to undo the result."""

import math
from statistics import NormalDist

import numpy as np

from equipoise.core import Cohort, Outcome, Sample, Terms
from equipoise.core.estimate import Effect, EValue, Robustness, Rosenbaum
from equipoise.learners.ranks import normal_scores
from equipoise.numerics.arrays import Floats, run_starts, stable_order
from equipoise.numerics.matrix import Matrix
from equipoise.numerics.solve import solve
from equipoise.scales import Scale

_MOST_RANKED = 50_000
_GAMMAS = (1, 1.25, 1.5, 2, 3, 4, 5)


def e_value(risk_ratio: float, low: float, high: float, basis: str) -> EValue:
    """VanderWeele and Ding (2017)."""

    def of(ratio: float) -> float:
        ratio = max(ratio, 1 / ratio)
        return ratio + math.sqrt(ratio) * math.sqrt(ratio - 1)

    limit = 1 if low <= 1 <= high else of(low if low > 1 else high)
    return EValue(point=of(risk_ratio), limit=limit, basis=basis)


def e_value_of_risks(effect: Effect, scale: Scale, control_risk: float) -> EValue | None:
    """Convert the reported interval to risk ratios, and return their E-values."""
    if control_risk <= 0:
        return None
    reported = effect.estimate, effect.ci_low, effect.ci_high
    ratios = [scale.as_risk_ratio(figure, control_risk) for figure in reported]
    if ratios[0] is None or not ratios[0] > 0:
        return None
    point, *limits = np.array(ratios).clip(1e-12, 1e12)
    return e_value(point, min(limits), max(limits), scale.risk_ratio_basis)


def e_value_of_hazards(ratio: Effect, share_with_event: float) -> EValue | None:
    """For a rare event the two ratios agree; for a common one, VanderWeele's (2020) conversion."""
    hazards = np.array([ratio.estimate, ratio.ci_low, ratio.ci_high]).clip(1e-12, 1e12)
    converted = (1 - 0.5 ** np.sqrt(hazards)) / (1 - 0.5 ** np.sqrt(1 / hazards))
    point, low, high = hazards if share_with_event < 0.15 else converted
    return e_value(point, low, high, "a risk ratio approximated from the hazard ratio")


def e_value_of_difference(effect: Effect, sd: float) -> EValue:
    """A standardised difference d is about a risk ratio of exp(0.91 d)."""
    point, low, high = np.exp(
        (0.91 / sd * np.array([effect.estimate, effect.ci_low, effect.ci_high])).clip(-700, 700)
    )
    return e_value(
        point, low, high, "a risk ratio approximated from the effect in SDs of the outcome"
    )


def rosenbaum(differences: Floats) -> Rosenbaum | None:
    """Normal bounds on the signed-rank test, which for 0/1 outcomes is McNemar's.

    The side is chosen after the fact, so each has 2.5%.
    """
    sizes = np.abs(differences)
    order = stable_order(sizes)
    starts = run_starts(sizes[order])
    ranks = np.repeat((starts[:-1] + starts[1:] + 1) / 2, np.diff(starts)) * (sizes[order] > 0)
    total, spread = ranks.sum(), math.sqrt(ranks @ ranks)
    if not total:
        return None
    positive = ranks @ (differences[order] > 0)
    observed = max(positive, total - positive)

    def p_value(gamma: float) -> float:
        probability = gamma / (1 + gamma)
        return NormalDist().cdf(
            (probability * total - observed) / (spread * math.sqrt(probability * (1 - probability)))
        )

    # The deviate equals the critical value where this quadratic in sqrt(gamma) is zero.
    critical, rest = NormalDist().inv_cdf(0.975) * spread, total - observed
    root = 2 * observed / (critical + math.sqrt(critical**2 + 4 * rest * observed))
    return Rosenbaum(
        gamma=max(1.0, float(root) ** 2), bounds=[(gamma, p_value(gamma)) for gamma in _GAMMAS]
    )


def robustness(effect: Effect, outcome: Outcome, sample: Sample) -> Robustness | None:
    """Cinelli and Hazlett (2020), with partial R2s from regressions in the whole cohort.

    The benchmark is taken on normal scores: a line through a skewed covariate understates it.
    """
    cohort, terms, weight = sample.cohort, sample.terms, sample.cohort.sampling * outcome.observed
    treatment = cohort.treatment.regressor
    if treatment is None:
        return None
    values = outcome.values - outcome.values[outcome.observed].mean()

    def regressions(basis: Matrix, units: slice) -> list[tuple[float, dict[str, float]]]:
        responses = treatment[units], values[units]
        weighted = [own * weight[units] for own in responses]
        cross = np.array(list(map(basis.cross, weighted))).T
        corner = np.array([[one @ other for one in responses] for other in weighted])
        known = basis is terms.basis and (weight == 1).all()
        square = terms.square if known else basis.gram(weight[units])
        square = np.block([[square, cross], [cross.T, corner]])
        fits = [_partial_r2s(square[:end, :end], cohort, terms) for end in (-1, None)]
        exact = any(
            left < 1e-9 * total for (left, _), total in zip(fits, np.diag(corner), strict=True)
        )
        return [] if exact or not fits[0][1] else fits

    some = slice(None, None, 1 + len(cohort) // _MOST_RANKED)
    curved = [
        at.column for at in terms.terms if at.column < terms.rank and not (at.binary or at.extra)
    ]
    rows, order = terms.basis.rows(some), np.arange(terms.rank)
    order[curved] = terms.rank + np.arange(len(curved))
    ranked = rows.beside(*(normal_scores(rows.column(at)) for at in curved)).columns(order)
    plain = regressions(terms.basis, slice(None))
    benchmarks = regressions(ranked, some) if curved else plain
    if not plain or not benchmarks:
        return None
    (treatment_left, _), (outcome_left, _) = plain
    (_, by_treatment), (_, by_outcome) = benchmarks
    scale = math.sqrt(outcome_left / treatment_left)
    biases = {
        name: scale * bias_factor(by_treatment[name], by_outcome[name]) for name in by_treatment
    }
    strongest = max(biases, key=lambda name: biases[name])
    nearest = (
        0 if effect.ci_low <= 0 <= effect.ci_high else min(abs(effect.ci_low), abs(effect.ci_high))
    )
    return Robustness(
        value=robustness_value(abs(effect.estimate) / scale),
        limit=robustness_value(nearest / scale),
        benchmark=strongest,
        r2_treatment=by_treatment[strongest],
        r2_outcome=by_outcome[strongest],
        bias=biases[strongest],
        difference=effect.estimate,
    )


def robustness_value(cohen_f: float) -> float:
    return 2 * cohen_f / (math.hypot(cohen_f, 2) + cohen_f)


def bias_factor(r2_treatment: float, r2_outcome: float) -> float:
    """The most that a confounder as strong as a covariate with these partial R2s can do."""
    if r2_treatment >= 0.5:
        return math.inf
    odds = r2_treatment / (1 - r2_treatment)
    on_outcome = min(1, (1 + odds) / (1 - odds) * r2_outcome / max(1 - r2_outcome, 1e-300))
    return math.sqrt(on_outcome * odds / (1 - odds))


def _partial_r2s(square: Floats, cohort: Cohort, terms: Terms) -> tuple[float, dict[str, float]]:
    """Regress the last variable on the rest: the residual sum, and partial R2s by covariate."""
    inverse = solve(square[:-1, :-1], np.eye(len(square) - 1))
    fit = inverse @ square[:-1, -1]
    left = max(float(square[-1, -1] - fit @ square[:-1, -1]), 0)
    shares = {}
    for name in cohort.covariates:
        if rows := terms.columns_of(name):
            explained = float(fit[rows] @ solve(inverse[np.ix_(rows, rows)], fit[rows]))
            shares[name] = explained / (explained + left or 1)
    return left, shares
