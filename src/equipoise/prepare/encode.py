"""Covariates and extra terms as one standardised matrix, which every later step shares."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from math import prod

import numpy as np

from equipoise import limits
from equipoise.core import Cohort, Term, Terms
from equipoise.core.terms import MISSING, Factor
from equipoise.errors import InputError, quoted
from equipoise.numerics.arrays import Floats
from equipoise.numerics.matrix import Matrix, independent
from equipoise.numerics.threads import in_parallel
from equipoise.spec.terms import parse_term


@dataclass(frozen=True)
class _Recipe:
    name: str
    make: Callable[[], Floats]
    factors: tuple[Factor, ...]
    extra: bool = False
    first: bool = False  # a category's first level, which a product leaves out, as R does
    place: int = 0  # among its category's columns: by size, so that no model depends on the labels
    reference: bool = False  # its commonest level: in the balance table, not in a model

    @property
    def column(self) -> str:
        return self.factors[0].column


def encode(cohort: Cohort, extra_terms: Sequence[str]) -> Terms:
    plain = {name: _recipes(cohort, name) for name in cohort.covariates}
    recipes = [recipe for group in plain.values() for recipe in group]
    for text in extra_terms:
        recipes += _products(cohort, plain, text, limits.TERMS - len(recipes))
    advice = "Use fewer covariates or terms, or group rare levels."
    limits.enforce(len(recipes), limits.TERMS, "terms once categories are expanded", advice)
    limits.enforce(len(recipes) * len(cohort), limits.CELLS, "cells (rows times terms)", advice)

    owner = np.cumsum(
        [at.extra or not n or at.column != recipes[n - 1].column for n, at in enumerate(recipes)]
    )
    # Reference levels go last, where they are already known to be redundant.
    order = sorted(
        range(len(recipes)), key=lambda at: (recipes[at].reference, owner[at], recipes[at].place)
    )
    rows = 1 + np.argsort(order)
    matrix = np.empty((len(recipes) + 1, len(cohort)))
    matrix[0] = 1
    moments = in_parallel(
        lambda at: _standardise(recipes[at], matrix[rows[at]]), range(len(recipes)), len(cohort)
    )
    basis = independent(Matrix(matrix).gram())
    if basis[-1] >= len(basis):
        moved = np.r_[basis, np.setdiff1d(np.arange(len(matrix)), basis)]
        matrix, rows = matrix[moved], np.argsort(moved)[rows]
    named = zip(_distinct_names(recipes), recipes, rows, moments, strict=True)
    terms = [Term(name, at.factors, at.extra, int(row), *moment) for name, at, row, moment in named]
    terms = [replace(at, by_cluster=cohort.by_cluster(matrix[at.column])) for at in terms]
    return Terms(Matrix(matrix), terms, len(basis))


def _recipes(cohort: Cohort, name: str) -> list[_Recipe]:
    values, levels = cohort.columns[name], cohort.levels.get(name)
    missing = np.isnan(values)
    indicator = (
        [_Recipe(f"{name}_missing", lambda: missing * 1.0, (Factor(name, MISSING),))]
        if missing.any()
        else []
    )
    if levels is None:
        if not indicator:
            return [_Recipe(name, lambda: values, (Factor(name),))]
        fill = 0.0 if missing.all() else np.nanmean(values)
        return [_Recipe(name, lambda: np.where(missing, fill, values), (Factor(name),)), *indicator]
    codes = values[~missing].astype(np.int64)
    earliest = np.full(len(levels), len(codes))
    earliest[codes[::-1]] = np.arange(len(codes))[::-1]
    places = np.argsort(np.lexsort((earliest, -np.bincount(codes, minlength=len(levels)))))
    alone = len(levels) == 2 and not indicator
    dummies = [
        _Recipe(
            f"{name}_{level}",
            partial(_dummy, values, code),
            (Factor(name, level),),
            first=code == 0,
            place=place,
            reference=place == 0 and not alone,
        )
        for code, (level, place) in enumerate(zip(levels, places.tolist(), strict=True))
    ]
    indicator = [replace(recipe, place=len(levels)) for recipe in indicator]
    return dummies[1:] if alone else [*dummies, *indicator]


def _dummy(codes: Floats, code: int) -> Floats:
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


def _multiply(factors: Sequence[tuple[_Recipe, int]]) -> Floats:
    with np.errstate(over="ignore", invalid="ignore"):
        return np.prod([part.make() ** power for part, power in factors], axis=0)


def _standardise(recipe: _Recipe, out: Floats) -> tuple[float, float, bool]:
    values = recipe.make()
    low, high = values.min(), values.max()
    if not max(-low, high) < 1e150:
        raise InputError(f"The term {quoted(recipe.name)} has values beyond 1e150. Rescale it.")
    if low == high:
        out[:] = 0
        return float(low), 0.0, False
    binary = all(((part == low) | (part == high)).all() for part in (values[:100], values))
    mean = values.mean()
    np.subtract(values, mean, out=out)
    sd = np.sqrt(out @ out / len(out)) or high - low
    out /= sd
    if binary:  # shown as the share with the higher value, as cobalt does
        mean, sd = (mean - low) / (high - low), sd / (high - low)
    return float(mean), float(sd), binary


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
