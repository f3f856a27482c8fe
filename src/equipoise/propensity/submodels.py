"""A stacked score: a logistic regression on each union of groups, then one on their scores."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import ClassVar

import numpy as np

from equipoise.core import Cohort, Score, Terms
from equipoise.numerics.arrays import Floats, expit
from equipoise.numerics.matrix import Matrix
from equipoise.numerics.solve import independent_columns, solve
from equipoise.propensity.logit import fit_logit, logit_influence
from equipoise.spec.model import Spec


@dataclass(frozen=True)
class StackedScore(Score):
    known: ClassVar[bool] = False
    groups: dict[str, list[str]]
    submodel_logits: dict[str, Floats]

    def metrics(self) -> dict[str, float]:
        stack, names = _second_stage_basis(self.submodel_logits)
        weights = dict.fromkeys(self.submodel_logits, 0.0)
        weights.update(zip(names, self._slopes(stack).tolist(), strict=True))
        return {f"submodel_weight.{name}": weight for name, weight in weights.items()}

    def influence(self, gradient: Floats, cohort: Cohort, terms: Terms) -> Floats:
        """Add the influence through the second stage's fit to that through each sub-model's."""
        [gradient] = gradient
        stack, names = _second_stage_basis(self.submodel_logits)
        probability = expit(self.logit)
        residual = cohort.sampling_weight * (cohort.treated - probability)
        curvature = cohort.sampling_weight * probability * (1 - probability)
        adjoint = solve(stack.gram(curvature), stack.transpose_times(gradient))
        residual_multiplier = stack.times(adjoint)
        influence, bases = residual * residual_multiplier, dict(_submodel_bases(terms, self.groups))
        for name, slope, multiplier in zip(names, self._slopes(stack), adjoint[1:], strict=True):
            # A sub-model's score moves the final logit, and also the second stage's equations.
            score_gradient = slope * (gradient - curvature * residual_multiplier)
            score_gradient += multiplier * residual
            logit = self.submodel_logits[name]
            score = expit(logit)
            logit_gradient = score_gradient * score * (1 - score)
            influence += logit_influence(bases[name], cohort, logit[None], logit_gradient[None])
        return influence

    def _slopes(self, stack: Matrix) -> Floats:
        """Recover the second stage's coefficients, without the intercept, from its logits."""
        finite = np.isfinite(self.logit)
        cross_products = stack.transpose_times(np.where(finite, self.logit, 0))
        return solve(stack.gram(finite * 1.0), cross_products)[1:]


def fit(cohort: Cohort, terms: Terms, spec: Spec) -> Score:
    """Fit a logit on each union of groups, and then a logit on the scores that those give."""
    assert isinstance(spec.propensity.groups, dict)
    groups = {name: list(members) for name, members in spec.propensity.groups.items()}
    treated, sampling = cohort.treated, cohort.sampling_weight
    bases = _submodel_bases(terms, groups)
    submodel_logits = {name: fit_logit(basis, treated, sampling) for name, basis in bases}
    # The last sub-model has all the groups, so it separates every unit that any sub-model does.
    finite = np.isfinite(list(submodel_logits.values())[-1])
    stack = _second_stage_basis(submodel_logits)[0].rows(finite).full_rank()
    logit = np.where(treated, np.inf, -np.inf)
    logit[finite] = fit_logit(stack, treated[finite], sampling[finite])
    return StackedScore(logit[None], groups, submodel_logits)


def _submodel_bases(
    terms: Terms, groups: Mapping[str, Sequence[str]]
) -> Iterator[tuple[str, Matrix]]:
    """Yield the name and the full-rank model matrix of each union of groups, the smallest first."""
    gram = terms.matrix.gram()
    for size in range(1, len(groups) + 1):
        for names in combinations(groups, size):
            members = {member for name in names for member in groups[name]}
            included = [term.column for term in terms.terms if members.issuperset(term.sources)]
            columns = np.array([0, *sorted(included)])
            columns = columns[independent_columns(gram[np.ix_(columns, columns)])]
            yield "+".join(names), terms.matrix.columns(columns)


def _second_stage_basis(submodel_logits: dict[str, Floats]) -> tuple[Matrix, list[str]]:
    """Return an intercept with the centred scores that are not collinear, and their names."""
    names, scores = list(submodel_logits), expit(np.array(list(submodel_logits.values())))
    intercept = Matrix(np.ones((1, scores.shape[1])))
    stack = intercept.with_columns(scores - scores.mean(1, keepdims=True))
    columns = independent_columns(stack.gram())
    return stack.columns(columns), [names[column - 1] for column in columns[1:]]
