"""Designs with a survey, clusters, subgroups or a negative control, on one linear base."""

import numpy as np

from equipoise.numerics.arrays import Arrays, Floats, expit
from equipoise.spec.model import Simulate

COVARIATES = ["x1", "x2", "x3"]
ROLES = {"treatment": "t", "outcome": "y", "covariates": COVARIATES}


def treatment_logit(x: Floats) -> Floats:
    return -0.8 + np.array([0.5, -0.4, 0.2]) @ x


def prognosis(x: Floats) -> Floats:
    return np.array([0.6, -0.3, 0.4]) @ x


def base(n: int, rng: np.random.Generator, shift: Floats | float = 0.0) -> Arrays:
    """Three confounders, a treatment, and the outcome without it."""
    x = rng.normal(size=(3, n))
    t = (rng.random(n) < expit(treatment_logit(x) + shift)).astype(int)
    return {**dict(zip(COVARIATES, x, strict=True)), "t": t, "y": prognosis(x) + rng.normal(size=n)}


def survey(options: Simulate, rng: np.random.Generator) -> Arrays:
    """Half of the population gain 2 and half nothing; the sample has four of the first to one."""
    table = base(options.n, rng)
    urban = rng.random(options.n) < 0.8
    table["y"] += 2 * urban * table["t"]
    return table | {"urban": urban.astype(int), "w": np.where(urban, 100.0, 400.0)}


def clustered(options: Simulate, rng: np.random.Generator) -> Arrays:
    """Sites of 20 differ in their taste for the treatment and, independently, in their outcomes."""
    site = np.arange(options.n) // 20
    taste, level = rng.normal(size=(2, site[-1] + 1))[:, site]
    table = base(options.n, rng, 1.5 * taste)
    return table | {"y": table["y"] + table["t"] + level, "site": site}


def subgroups(options: Simulate, rng: np.random.Generator) -> Arrays:
    """An effect of 0 in group a and 2 in group b, which are equally common in both arms."""
    table = base(options.n, rng)
    second = rng.random(options.n) < 0.5
    return table | {"y": table["y"] + 2 * second * table["t"], "group": np.where(second, "b", "a")}


def negative_control(options: Simulate, rng: np.random.Generator) -> Arrays:
    """`before` shares the confounders, and the treatment cannot touch it."""
    table = base(options.n, rng)
    before = table["x1"] - 0.5 * table["x2"] + rng.normal(size=options.n)
    return table | {"y": table["y"] + table["t"], "before": before}
