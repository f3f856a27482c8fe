"""The mean outcome if all took one dose, as a spline.

This is Kennedy and others' (2017) pseudo-outcome with a series for the smoother: the outcome
model's curve, averaged over the target, plus a weighted regression of its residuals on the dose.
"""

from dataclasses import replace
from functools import cached_property

import numpy as np

from equipoise.core import Sample
from equipoise.inference.dose import Spline, crossed
from equipoise.inference.interval import MOST_REFITTED, influence
from equipoise.inference.means import bias_allowance
from equipoise.inference.statistic import Statistic
from equipoise.learners import ridge
from equipoise.numerics.arrays import Floats
from equipoise.numerics.folds import FOLDS, assign_folds
from equipoise.numerics.matrix import Matrix
from equipoise.numerics.solve import solve


class ResponseCurve:
    def __init__(self, sample: Sample, outcome: Floats, weight: Floats, model: str) -> None:
        self._sample, self._share = sample, weight / weight.sum()
        self._target = sample.target / sample.target.sum()
        self._spline = Spline.of(sample.cohort.dose, sample.target)
        self._basis = self._spline.at(sample.cohort.dose)
        # Each unit's predicted curve, as coefficients of the spline.
        self._own, self._by_trees, self._parameters = np.zeros_like(self._basis), np.zeros(0), 2
        if model != "none":
            self._fit(outcome, model == "flexible")
        self._residual = outcome - np.einsum("ij,ij->j", self._own, self._basis)

    @property
    def has_trees(self) -> bool:
        return bool(self._by_trees.any())

    @property
    def heaps(self) -> Floats:
        return self._spline.heaps

    def slope(self) -> Statistic:
        """Of the line that is nearest to the curve, over the doses that the target took."""
        line, curve = self._basis[:2], self._own @ self._target
        # A bent curve's line moves with the sample's doses.
        bend = self._target * line[1] * (curve[2:] @ self._basis[2:])
        found = self._coefficients(self._own[:2], self._residual, line)[1]
        found = replace(found, influence=found.influence + bend, parameters=self._parameters)
        if self.has_trees:
            found = replace(found, bias_allowance=bias_allowance(self._moved(line)[1]))
        return found.mapped(found.value * self._spline.per_unit, self._spline.per_unit)

    def at(self, dose: float) -> Statistic:
        parts = self._spline.at(np.array([dose]))[:, 0]
        values, influences, moves = self._completed
        found = Statistic(float(parts @ values), parts @ influences, np.zeros(0), self._parameters)
        if moves is None:
            return found
        return replace(
            found,
            bias_allowance=bias_allowance(
                Statistic(float(parts @ moves[0]), parts @ moves[1], np.zeros(0))
            ),
        )

    def support(self, dose: float) -> tuple[float, float]:
        """The effective sample behind the curve there, and its largest SMD from the target."""
        inverse, squares, terms = self._kernel
        parts = inverse @ self._spline.at(np.array([dose]))[:, 0]
        apart = terms @ parts - self._term_means
        return 1 / float(parts @ squares @ parts), float(np.abs(apart).max())

    @cached_property
    def _term_means(self) -> Floats:
        return self._sample.terms.basis.cross(self._target)

    @cached_property
    def _kernel(self) -> tuple[Floats, Floats, Floats]:
        basis = Matrix(self._basis)
        inverse = solve(basis.gram(self._share), np.eye(basis.width))
        return (
            inverse,
            basis.gram(self._share**2),
            self._sample.terms.basis.cross((self._basis * self._share).T),
        )

    @cached_property
    def _completed(self) -> tuple[Floats, Floats, tuple[Floats, Floats] | None]:
        """The coefficients with their influences, and the same for what trees moved them by."""
        every = self._coefficients(self._own, self._residual, self._basis)
        refit = len(self._share) <= MOST_REFITTED
        values = np.array([own.value for own in every])
        influences = np.array(
            [influence(own, self._sample) if refit else own.influence for own in every]
        )
        if not self.has_trees:
            return values, influences, None
        moved = self._moved(self._basis)
        return (
            values,
            influences,
            (np.array([at.value for at in moved]), np.array([at.influence for at in moved])),
        )

    def _moved(self, basis: Floats) -> list[Statistic]:
        return self._coefficients(np.eye(len(basis), 1) * self._by_trees, -self._by_trees, basis)

    def _coefficients(self, own: Floats, residual: Floats, basis: Floats) -> list[Statistic]:
        pull = solve(Matrix(basis).gram(self._share), np.eye(len(basis))) @ (basis * self._share)
        fit, modelled = pull @ residual, own @ self._target
        leverage = np.einsum("ij,ij->j", pull, basis).clip(0, 0.9)
        gradients = pull * ((residual - fit @ basis) / (1 - leverage))  # HC3
        return [
            Statistic(float(level + part), self._target * (row - level) + gradient, gradient)
            for level, part, row, gradient in zip(modelled, fit, own, gradients, strict=True)
        ]

    def _fit(self, outcome: Floats, flexible: bool) -> None:
        cohort, known = self._sample.cohort, self._share > 0
        found = crossed(cohort, self._sample.terms, self._sample.target, flexible)
        folds, matrix = assign_folds(len(cohort), cohort.cluster), found.expanded.matrix
        if flexible:
            from equipoise.learners.stack import predict_outcome

            each = [ridge.training_units(known, arm, len(cohort.groups)) for arm in cohort.groups]
            predicted, self._by_trees, fits = predict_outcome(
                cohort, found.expanded, outcome, np.concatenate(each)
            )
        else:
            fit = solve(matrix.gram(self._share), matrix.cross(self._share * outcome))
            predicted = matrix.times(fit)
            fits = np.tile(fit, (FOLDS, 1))
            self._parameters = len(fit)
        by_function = np.zeros((len(self._basis), FOLDS, found.covariates.width))
        by_function[found.of_dose, :, found.of_covariates] = fits.T
        self._own[1:] = (
            found.covariates.times_by(by_function[1:], folds)
            - (by_function[1:] @ found.centre)[:, folds]
        )
        self._own[0] = predicted - np.einsum("ij,ij->j", self._own[1:], self._basis[1:])
