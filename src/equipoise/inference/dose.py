"""Functions of a dose, and their products with functions of the covariates."""

from dataclasses import dataclass

import numpy as np

from equipoise.core import Cohort, Terms
from equipoise.encode.features import CURVE, INTERCEPT, PRODUCT, TERM, Features, features
from equipoise.numerics.arrays import Floats, Ints, effective_size
from equipoise.numerics.generated import Generated, Piece
from equipoise.numerics.matrix import Matrix
from equipoise.numerics.solve import independent
from equipoise.numerics.stored import kept


@dataclass(frozen=True)
class Spline:
    """A natural cubic spline, orthonormal in the target. It starts with 1 and the dose itself."""

    knots: Floats
    heaps: Floats  # doses that a tenth share, such as none at all; the curve may step there
    origin: float | None  # under a long tail, the spline is of the log distance from this
    mixing: Floats

    @classmethod
    def of(cls, dose: Floats, target: Floats) -> "Spline":
        """It has more knots in a larger study, so that its bias stays under its standard error."""
        held, count = dose[target > 0], int(np.clip(1.3 * effective_size(target) ** 0.2, 4, 12))
        values, sizes = np.unique(held, return_counts=True)
        heaps = values[sizes >= len(held) / 10]
        rest = held[~np.isin(held, heaps)]
        rest = rest if len(rest) else held
        centred, origin = rest - rest.mean(), None
        if np.mean(centred * centred * centred) > rest.std() ** 3:
            origin = float(values[0] - (np.quantile(held[held > values[0]], 0.02) - values[0]))
        # Knots far out keep a poor fit in the tails from bending the middle.
        far = np.clip(5 / len(rest), 0.001, 0.04)
        places = np.r_[far, np.linspace(0.04, 0.96, count), 1 - far]
        knots = np.unique(np.quantile(rest, places, method="lower"))
        raw = cls(knots, heaps, origin, np.empty(0))._raw(dose)
        square = Matrix(raw).gram(target / target.sum())
        free = independent(square)
        inverse = np.linalg.inv(np.linalg.cholesky(square[np.ix_(free, free)]))
        return cls(knots, heaps, origin, inverse @ np.eye(len(raw))[free])

    def at(self, doses: Floats) -> Floats:
        """A row for each function."""
        return self.mixing @ self._raw(doses)

    @property
    def per_unit(self) -> float:
        """How much the second function rises with one unit of the dose."""
        return float(
            np.diff(self.at(self.knots[0] + np.array([0, self._width]))[1])[0] / self._width
        )

    @property
    def _width(self) -> float:
        return float(np.ptp(self.knots) or abs(self.knots[0]) or 1)

    def _raw(self, doses: Floats) -> Floats:
        line = (doses - self.knots[0]) / self._width
        scaled, knots, logarithm = line, (self.knots - self.knots[0]) / self._width, []
        if self.origin is not None:
            scaled, knots = (
                np.log((own - self.origin).clip(1e-300) / self._width)
                for own in (doses, self.knots)
            )
            logarithm = [scaled]

        def cube(knot: float) -> Floats:
            past = (scaled - knot).clip(0)
            return past * past * past

        last = cube(knots[-1])
        bends = [(cube(knot) - last) / (knots[-1] - knot) for knot in knots[:-1]]
        curved = [*logarithm, *(own - bends[-1] for own in bends[:-1])]
        return np.array(
            [np.ones(len(doses)), line, *curved, *(doses == heap for heap in self.heaps)]
        )


@dataclass(frozen=True)
class Crossed:
    """Each column is a function of the dose times a centred one of the covariates, or either alone.

    Where the dose is independent of the covariates, all but the first have a mean of 0.
    """

    expanded: Features
    of_dose: Ints  # each column's function of the `Spline`
    of_covariates: Ints  # and its column of `covariates`
    covariates: Matrix
    centre: Floats  # what was subtracted from each of those


def crossed(cohort: Cohort, terms: Terms, target: Floats, flexible: bool) -> Crossed:
    """The dose with every term; if `flexible`, also curves of both, and further products."""
    doses = Spline.of(cohort.dose, target).at(cohort.dose)
    plain = np.r_[INTERCEPT, np.full(terms.rank - 1, TERM)]
    own = (
        features(cohort, terms)
        if flexible
        else Features(terms.basis, plain, np.arange(terms.rank), np.empty((0, 0), np.uint8))
    )
    linear, bent = np.flatnonzero(own.family <= TERM), np.flatnonzero(own.family > TERM)
    # The function of the dose, the covariates' columns that it multiplies, and their family.
    parts: list[tuple[int, Ints, Ints | int]]
    parts = [(0, linear, own.family[linear]), (1, linear, TERM)]
    if flexible:
        parts += [(at, linear[:1], CURVE) for at in range(2, len(doses))]
        parts += [(0, bent, own.family[bent]), (1, bent, own.family[bent] + PRODUCT - TERM)]
        parts += [(2, linear[1:], PRODUCT)] * (len(doses) > 2)
    of_dose = np.concatenate([np.full(len(columns), at) for at, columns, _ in parts])
    of_covariates = np.concatenate([columns for _, columns, _ in parts])
    family = np.concatenate([np.broadcast_to(kind, len(columns)) for _, columns, kind in parts])
    # The dose's own curve is one group.
    power = np.where(of_covariates == 0, of_dose.clip(max=2), of_dose)
    group = np.unique(3 * own.group[of_covariates] + power, return_inverse=True)[1]
    centre = np.r_[0, own.matrix.cross(target)[1:] / target.sum()]

    def fill(out: Floats, values: Floats, *functions: Floats) -> None:
        first = 0
        for at, columns, _ in (part for part in parts if len(part[1])):
            run = slice(columns[0], columns[-1] + 1)  # they are adjacent
            made = out[first : (first := first + len(columns))]
            np.subtract(values[run], centre[run, None], out=made)
            if at:  # the first function is 1
                made *= functions[at]

    inputs = own.matrix, *(kept(function, own.matrix.on_disk) for function in doses)
    matrix = Generated.of([Piece(len(family), fill, inputs)], len(cohort)).held_if_small()
    expanded = Features(matrix, family, group, own.bins)
    return Crossed(expanded, of_dose, of_covariates, own.matrix, centre)
