"""A logit on each union of covariate groups, then one on their probabilities."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import ClassVar

import numpy as np

from equipoise.core import Cohort, Score, Terms
from equipoise.numerics.arrays import Floats, expit
from equipoise.numerics.matrix import Matrix
from equipoise.numerics.solve import independent, solve
from equipoise.propensity.logit import fit_logit, logit_influence
from equipoise.spec.model import Spec


@dataclass(frozen=True)
class StackedScore(Score):
    known: ClassVar[bool] = False
    groups: dict[str, list[str]]
    parts: dict[str, Floats]  # each sub-model's logit

    def metrics(self) -> dict[str, float]:
        stack, used = _stack(self.parts)
        weights = dict(zip(used, _coefficients(stack, self.logit)[1:].tolist(), strict=True))
        return {f"submodel_weight.{name}": weights.get(name, 0.0) for name in self.parts}

    def influence(self, gradient: Floats, cohort: Cohort, terms: Terms) -> Floats:
        """The second stage's equations, then each sub-model's through it."""
        (stack, used), [gradient] = _stack(self.parts), gradient
        probability = expit(self.logit)
        residual = cohort.sampling * (cohort.treated - probability)
        curvature = cohort.sampling * probability * (1 - probability)
        adjoint = solve(stack.gram(curvature), stack.cross(gradient))
        along, slopes = stack.times(adjoint), _coefficients(stack, self.logit)
        total, bases = residual * along, dict(_bases(terms, self.groups))
        for name, slope, pull in zip(used, slopes[1:], adjoint[1:], strict=True):
            own = expit(self.parts[name])
            by_logit = (slope * (gradient - curvature * along) + pull * residual) * own * (1 - own)
            total += logit_influence(bases[name], cohort, self.parts[name][None], by_logit[None])
        return total


def fit(cohort: Cohort, terms: Terms, spec: Spec) -> Score:
    assert isinstance(spec.propensity.groups, dict)
    groups = {name: list(members) for name, members in spec.propensity.groups.items()}
    treated, sampling = cohort.treated, cohort.sampling
    parts = {name: fit_logit(basis, treated, sampling) for name, basis in _bases(terms, groups)}
    # A unit that a sub-model separates is separated in the full model, and stays so.
    finite = np.isfinite(list(parts.values())[-1])
    logit, stack = np.where(treated, np.inf, -np.inf), _stack(parts)[0].rows(finite).full_rank()
    logit[finite] = fit_logit(stack, treated[finite], sampling[finite])
    return StackedScore(logit[None], groups, parts)


def _bases(terms: Terms, groups: Mapping[str, Sequence[str]]) -> Iterator[tuple[str, Matrix]]:
    square = terms.matrix.gram()
    for size in range(1, len(groups) + 1):
        for names in combinations(groups, size):
            members = {member for name in names for member in groups[name]}
            own = [term.column for term in terms.terms if members.issuperset(term.sources)]
            used = np.array([0, *sorted(own)])
            used = used[independent(square[np.ix_(used, used)])]
            yield "+".join(names), terms.matrix.columns(used)


def _stack(parts: dict[str, Floats]) -> tuple[Matrix, list[str]]:
    """The second stage's basis, and the sub-models in it."""
    fitted = expit(np.array(list(parts.values())))
    stack = Matrix(np.ones((1, fitted.shape[1]))).beside(fitted - fitted.mean(1, keepdims=True))
    kept = independent(stack.gram())
    return stack.columns(kept), [list(parts)[column - 1] for column in kept[1:]]


def _coefficients(stack: Matrix, logit: Floats) -> Floats:
    finite = np.isfinite(logit)
    return solve(stack.gram(finite * 1.0), stack.cross(np.where(finite, logit, 0)))
