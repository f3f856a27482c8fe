"""Ordinary tables with missing values, gaps in support, odd samples, sites and clusters."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.random import Generator

from equipoise.numerics.arrays import Arrays, Floats, expit
from equipoise.simulate.clinical import bernoulli, patients
from equipoise.spec.model import Simulate, Spec

CUSTOMER = ["tenure", "income", "visits", "basket", "age", "returns", "distance", "emails"]

# A table, and the effect: one for all, or one for each treated unit of the population.
Drawn = tuple[Arrays, Floats | float]


@dataclass(frozen=True)
class Planted:
    make: Callable[[int, Generator], Drawn]

    def draw(self, options: Simulate, rng: Generator) -> Arrays:
        return self.make(options.n, rng)[0]

    def truth(self, spec: Spec, options: Simulate) -> float | None:
        mean, varies = _effect(self.make)
        known = spec.estimate.scale == "difference" and (spec.estimand == "ATT" or not varies)
        return mean if known else None


@cache
def _effect(make: Callable[[int, Generator], Drawn]) -> tuple[float, bool]:
    effect = make(10, np.random.default_rng(0))[1]
    if np.ndim(effect):
        effect = make(1_000_000, np.random.default_rng(0))[1]
    return float(np.mean(effect)), bool(np.ndim(effect))


@Planted
def missing_covariate(n: int, rng: Generator) -> Drawn:
    """The main confounder is seldom measured in the young."""
    columns, older, risk = patients(n, rng)
    z = rng.normal(0.3 * older)
    t, effect = bernoulli(0.7 * z + risk - 0.9, rng), 0.45 * older - 0.5
    y = rng.normal(7.5 + 0.7 * z + risk / 2 + effect * t, 0.7)
    unmeasured = bernoulli(-0.8 * (1 + older) - 0.3 * t, rng)
    return columns | {"hba1c": np.where(unmeasured, np.nan, z + 7.8), "t": t, "y": y}, effect[t > 0]


@Planted
def missing_outcome(n: int, rng: Generator) -> Drawn:
    """The young, who gain least, often miss the last visit."""
    columns, older, risk = patients(n, rng)
    z = rng.normal(0.3 * older)
    t, effect = bernoulli((z + risk) / 2 - 0.8, rng), -6 - 4 * older
    y = rng.normal(142 + 7 * z + 5 * risk + effect * t, 7)
    y = np.where(bernoulli(0.3 * columns["female"] - older - 0.7, rng), np.nan, y)
    return columns | {"pressure": 145 + 12 * z, "t": t, "y": y}, effect[t > 0]


@Planted
def guideline(n: int, rng: Generator) -> Drawn:
    """Above an LDL of 190 nobody goes untreated."""
    (columns, _, risk), z = patients(n, rng), rng.standard_normal(n)
    t = np.where(150 + 30 * z > 190, 1, bernoulli(0.3 * z + risk - 1.3, rng))
    y = rng.normal(np.exp(0.8 * z) + risk - t / 2)
    return columns | {"ldl": 150 + 30 * z, "t": t, "y": y}, -0.5


@Planted
def case_control(n: int, rng: Generator) -> Drawn:
    """From a cohort of n, all cases and a twelfth of the others."""
    (columns, older, risk), z = patients(n, rng), rng.standard_normal(n)
    unusual = 0.6 * np.abs(z) - 0.7 * z * older.clip(-1, 1)
    t, logit = bernoulli(0.9 * unusual + risk - 1.3, rng), 1.1 * unusual + risk - 4
    y = bernoulli(logit + 0.4 * t, rng)
    columns |= {"bmi": 27 * np.exp(0.17 * z), "t": t, "y": y, "w": 12.0 - 11 * y}
    sampled = rng.random(n) * columns["w"] < 1
    effect = expit(logit + 0.4) - expit(logit)
    return {name: column[sampled] for name, column in columns.items()}, effect[t > 0]


@Planted
def idle_category(n: int, rng: Generator) -> Drawn:
    """Two products confound, beside 20 regions that do nothing."""
    x = rng.standard_normal((len(CUSTOMER), n))
    products = x[0] * x[1] + 0.7 * x[2] * x[3]
    t = bernoulli(x[:5].sum(axis=0) / 4 + 0.45 * products - 1, rng)
    y = rng.normal(100 + 4 * x[:6].sum(axis=0) + 6 * products + 5 * t, 10)
    region = np.char.add("r", rng.integers(0, 20, n).astype(str))
    return {**dict(zip(CUSTOMER, x, strict=True)), "region": region, "t": t, "y": y}, 5.0


@Planted
def cluster_treatment(n: int, rng: Generator) -> Drawn:
    """Each of 60 clinics treats all of its patients or none; large ones more often."""
    (columns, _, risk), size = patients(n, rng), rng.standard_normal(60)
    own = {"t": bernoulli(size / 2 - 0.3, rng), "list_size": np.rint(8000 + 1800 * size)}
    own["y"] = rng.normal(0.4 * size + 0.3 * own["t"], 0.3)
    clinic = rng.integers(0, 60, n)
    columns |= {name: column[clinic] for name, column in own.items()}
    return columns | {"clinic": clinic, "y": rng.normal(columns["y"] + risk)}, 0.3


@Planted
def store_trial(n: int, rng: Generator) -> Drawn:
    """A randomised trial with a tenth as controls, in 30 stores whose sizes follow Zipf's law."""
    sizes = 1 / np.arange(1, 31)
    store, before = rng.choice(30, n, p=sizes / sizes.sum()), rng.lognormal(4, 0.5, n)
    t = rng.binomial(1, 0.9, n)
    y = rng.normal(40 + before / 2 + 5 * np.sin(store) + 4 * t, 15)
    columns = {"age": rng.integers(18, 80, n), "spend_before": before}
    return {**columns, "store": np.char.add("s", store.astype(str)), "t": t, "y": y}, 4.0
