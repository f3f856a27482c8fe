"""Covariates and extra terms as one standardised matrix, which every later step shares."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import compress, product
from math import prod, sqrt

import numpy as np

from equipoise.core import Cohort, Term, Terms
from equipoise.core.terms import MISSING, Factor
from equipoise.errors import InputError, quoted
from equipoise.numerics import memory
from equipoise.numerics.arrays import Floats, Ints
from equipoise.numerics.generated import Generated, Piece
from equipoise.numerics.matrix import Matrix
from equipoise.numerics.solve import independent
from equipoise.numerics.threads import by_column
from equipoise.spec import limits
from equipoise.spec.terms import parse_term

_ADVICE = "Use fewer covariates or terms, or group rare levels."
_RARE, _FEWEST_SPARSE = 0.04, 100
_PER_ENTRY = 200  # bytes of the budget for each entry of a sparse column

_Moments = tuple[float, float, bool]  # the mean, the SD, and whether it is binary


@dataclass(frozen=True)
class _Recipe:
    name: str
    make: Callable[..., Floats]  # from any rows of the factors' columns
    factors: tuple[Factor, ...]
    extra: bool = False
    first: bool = False  # a category's first level, which a product leaves out, as R does
    place: int = 0  # among its category's columns: by size, so that no model depends on the labels
    reference: bool = False  # its commonest level: in the balance table, not in a model
    share: float = 1.0  # of the units that have a 1, if all the others have a 0

    @property
    def column(self) -> str:
        return self.factors[0].column


def encode(cohort: Cohort, extra_terms: Sequence[str]) -> Terms:
    plain = {name: _recipes(cohort, name) for name in cohort.covariates}
    recipes = [recipe for group in plain.values() for recipe in group]
    for text in extra_terms:
        recipes += _products(cohort, plain, text, limits.TERMS - len(recipes))
    limits.enforce(len(recipes), limits.TERMS, "terms once categories are expanded", _ADVICE)

    owner = np.cumsum(
        [at.extra or not n or at.column != recipes[n - 1].column for n, at in enumerate(recipes)]
    )
    # Reference levels go last, where they are already known to be redundant.
    order = sorted(
        range(len(recipes)), key=lambda at: (recipes[at].reference, owner[at], recipes[at].place)
    )
    rows = 1 + np.argsort(order)
    matrix, moments = _assembled([recipes[at] for at in order], cohort)
    moments, basis = [moments[row - 1] for row in rows], independent(square := matrix.gram())
    if basis[-1] >= len(basis):
        moved = np.r_[basis, np.setdiff1d(np.arange(matrix.width), basis)]
        matrix, rows = matrix.columns(moved), np.argsort(moved)[rows]
    named = zip(_distinct_names(recipes), recipes, rows, moments, strict=True)
    terms = [Term(name, at.factors, at.extra, int(row), *moment) for name, at, row, moment in named]
    if cohort.cluster is not None:
        terms = [
            replace(at, by_cluster=cohort.by_cluster(matrix.column(at.column))) for at in terms
        ]
    return Terms(matrix, terms, square[np.ix_(basis, basis)])


def _assembled(recipes: list[_Recipe], cohort: Cohort) -> tuple[Matrix, list[_Moments]]:
    """The intercept and these, with their moments. Many rare levels are held sparse."""
    size, shares = len(cohort), np.array([recipe.share for recipe in recipes])
    rare = shares < _RARE
    rare &= (
        rare.sum() >= _FEWEST_SPARSE and _PER_ENTRY * size * shares[rare].sum() < memory.budget()
    )
    limits.enforce(int(np.sum(~rare)) * size, limits.CELLS, "cells (rows times terms)", _ADVICE)

    def measured(at: int) -> tuple[_Moments, Piece | Ints]:
        recipe = recipes[at]
        values = recipe.make(*(cohort.columns[factor.column] for factor in recipe.factors))
        if rare[at]:
            share = len(units := np.flatnonzero(values)) / size
            return (share, sqrt(share * (1 - share)), True), units
        shown, mean, sd = _moments(values, recipe.name)
        inputs = tuple(cohort.columns.entries[factor.column] for factor in recipe.factors)
        return shown, Piece(1, partial(_standardise, recipe.make, mean, sd), inputs)

    moments, made = zip(*by_column(measured, range(len(recipes)), size), strict=True)
    pieces = [Piece(1, lambda out: out.fill(1), ()), *compress(made, ~rare)]
    dense: Matrix = Generated.of(pieces, size)
    if not (cohort.columns.on_disk or memory.partitioned(size, dense.width)):
        dense = Matrix(dense.block())
    if not rare.any():
        return dense, list(moments)
    from scipy.sparse import csr_array

    from equipoise.numerics.sparse import Sparse

    holders = list(compress(made, rare))
    starts = np.r_[0, np.cumsum([len(units) for units in holders])]
    held = csr_array((np.ones(starts[-1]), np.concatenate(holders), starts), (rare.sum(), size))
    stored = np.r_[0, np.where(rare, dense.width - 1 + np.cumsum(rare), np.cumsum(~rare))]
    return Sparse.of_flags(dense, held, stored), list(moments)


def _recipes(cohort: Cohort, name: str) -> list[_Recipe]:
    values, levels = cohort.columns[name], cohort.levels.get(name)
    missing = np.isnan(values)
    indicator = (
        [_Recipe(f"{name}_missing", _lacking, (Factor(name, MISSING),))] if missing.any() else []
    )
    if levels is None:
        if not indicator:
            ones = np.count_nonzero(values == 1) if values[:100].mean() < 0.2 else 0
            share = ones / len(values) if ones and ones == np.count_nonzero(values) else 1.0
            return [_Recipe(name, np.asarray, (Factor(name),), share=share)]
        fill = 0.0 if missing.all() else float(np.nanmean(values))
        return [_Recipe(name, partial(_filled, fill), (Factor(name),)), *indicator]
    codes = values[~missing].astype(np.int64)
    earliest = np.full(len(levels), len(codes))
    earliest[codes[::-1]] = np.arange(len(codes))[::-1]
    counts = np.bincount(codes, minlength=len(levels))
    places = np.argsort(np.lexsort((earliest, -counts)))
    alone = len(levels) == 2 and not indicator
    dummies = [
        _Recipe(
            f"{name}_{level}",
            partial(_dummy, code),
            (Factor(name, level),),
            first=code == 0,
            place=place,
            reference=place == 0 and not alone,
            share=counts[code] / len(values) or 1.0,
        )
        for code, (level, place) in enumerate(zip(levels, places.tolist(), strict=True))
    ]
    indicator = [replace(recipe, place=len(levels)) for recipe in indicator]
    return dummies[1:] if alone else [*dummies, *indicator]


def _lacking(values: Floats) -> Floats:
    return np.isnan(values) * 1.0


def _filled(fill: float, values: Floats) -> Floats:
    return np.where(np.isnan(values), fill, values)


def _dummy(code: int, codes: Floats) -> Floats:
    return (codes == code) * 1.0


def _products(
    cohort: Cohort, plain: dict[str, list[_Recipe]], text: str, room: int
) -> list[_Recipe]:
    factors = parse_term(text, cohort.covariates)
    choices = []
    for name, power in factors:
        if name in cohort.levels and power > 1:
            raise InputError(
                f"propensity.terms: {quoted(text)} raises the category {quoted(name)} to a power."
            )
        dummies = [part for part in plain[name] if not part.first]
        parts = dummies if name in cohort.levels else plain[name][:1]
        choices.append([(part, power) for part in parts])
    count = prod(map(len, choices))
    limits.enforce(
        count + limits.TERMS - room, limits.TERMS, f"terms once {quoted(text)} is expanded"
    )
    return [
        _Recipe(
            ":".join(part.name if power == 1 else f"{part.name}^{power}" for part, power in chosen),
            partial(_multiply, chosen),
            tuple(part.factors[0]._replace(power=power) for part, power in chosen),
            extra=True,
        )
        for chosen in product(*choices)
    ]


def _multiply(factors: Sequence[tuple[_Recipe, int]], *columns: Floats) -> Floats:
    given = zip(factors, columns, strict=True)
    with np.errstate(over="ignore", invalid="ignore"):
        return np.prod([part.make(own) ** power for (part, power), own in given], axis=0)


def _moments(values: Floats, name: str) -> tuple[_Moments, float, float]:
    """Those that are shown, and the mean and SD that standardise it."""
    low, high = values.min(), values.max()
    if not max(-low, high) < 1e150:
        raise InputError(f"The term {quoted(name)} has values beyond 1e150. Rescale it.")
    if low == high:
        return (float(low), 0.0, False), low, 1.0
    binary = all(((part == low) | (part == high)).all() for part in (values[:100], values))
    mean = values.mean()
    centred = values - mean
    sd = np.sqrt(centred @ centred / len(values)) or high - low
    # A binary term is shown as the share with the higher value, as cobalt does.
    origin, unit = (low, high - low) if binary else (0, 1)
    return (float((mean - origin) / unit), float(sd / unit), binary), mean, sd


def _standardise(
    make: Callable[..., Floats], mean: float, sd: float, out: Floats, *columns: Floats
) -> None:
    np.subtract(make(*columns), mean, out=out[0])
    out /= sd


def _distinct_names(recipes: list[_Recipe]) -> list[str]:
    """A numeric covariate keeps its column's name; a made-up name gives way."""
    own = [recipe.column == recipe.name and not recipe.extra for recipe in recipes]
    taken = {recipe.name for recipe, keeps in zip(recipes, own, strict=True) if keeps}
    names = []
    for recipe, keeps in zip(recipes, own, strict=True):
        name = recipe.name
        while name in taken and not keeps:
            name += "_"
        taken.add(name)
        names.append(name)
    return names
