"""Follow-up studies in which equal means hide confounding, or censoring is not innocent."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.random import Generator

from equipoise.numerics.arrays import Arrays, Floats, expit
from equipoise.spec.model import Simulate, Spec

PATIENT = ["age", "female", "diabetes"]
FIVE_YEARS = 1826
_YEAR = 365.25


def patients(n: int, rng: Generator) -> tuple[Arrays, Floats, Floats]:
    """Their columns, their age in SDs, and the log risk that these add up to."""
    older, female = rng.standard_normal(n), rng.integers(0, 2, n)
    diabetes = bernoulli(0.4 * older - 1.2, rng)
    columns = {"age": 62 + 10 * older, "female": female, "diabetes": diabetes}
    return columns, older, 0.3 * older - 0.2 * female + 0.4 * diabetes


def bernoulli(logit: Floats, rng: Generator) -> np.ndarray:
    return (rng.random(len(logit)) < expit(logit)).astype(int)


@dataclass(frozen=True)
class Rates:
    """Patients with their treatment and constant yearly hazards."""

    columns: Arrays
    event: Floats  # without the treatment
    ratio: float  # that the treatment multiplies it by
    dropout: Floats | float = 0.04
    competing: Floats | float = 0.0


@dataclass(frozen=True)
class FollowUp:
    """The study closes after three to ten years."""

    rates: Callable[[int, Generator], Rates]

    def draw(self, options: Simulate, rng: Generator) -> Arrays:
        n, of = options.n, self.rates(options.n, rng)
        event = of.event * of.ratio ** of.columns["t"]
        ending = rng.exponential(1 / (event + of.competing))
        cause = np.where(rng.random(n) * (event + of.competing) < event, 1, 2)
        leaving = np.minimum(rng.exponential(1 / of.dropout, n), rng.uniform(3, 10, n))
        days = np.ceil(_YEAR * np.minimum(ending, leaving)).astype(int)
        return of.columns | {"days": days, "y": cause * (ending < leaving)}

    def truth(self, spec: Spec, options: Simulate) -> float | None:
        of, scale, horizon = _population(self.rates), spec.estimate.scale, spec.estimate.horizon
        if of.ratio == 1:
            return float("ratio" in scale)
        if scale != "difference" or not horizon or spec.estimand != "ATT":
            return None
        totals = (rate + of.competing for rate in (of.event * of.ratio, of.event))
        treated, untreated = (
            (1 - of.competing / total) * -np.expm1(-total * horizon / _YEAR) for total in totals
        )
        return float(np.average(treated - untreated, weights=of.columns["t"]))


@cache
def _population(rates: Callable[[int, Generator], Rates]) -> Rates:
    return rates(1_000_000, np.random.default_rng(0))


@FollowUp
def skewed_lab(n: int, rng: Generator) -> Rates:
    """Prescribing and mortality both follow the logarithm of a lab value."""
    (columns, _, risk), log = patients(n, rng), rng.standard_normal(n)
    columns |= {"crp": np.exp(1.3 * log + 1), "t": bernoulli(0.9 * log + risk - 1.1, rng)}
    return Rates(columns, 0.07 * np.exp(0.9 * log + risk), 0.75)


@FollowUp
def u_shape(n: int, rng: Generator) -> Rates:
    """A lab value is dangerous, and gets treated, at either extreme."""
    (columns, _, risk), z = patients(n, rng), rng.standard_normal(n)
    columns |= {"potassium": 4.3 + z / 2, "t": bernoulli(0.8 * np.abs(z) + risk - 1.6, rng)}
    return Rates(columns, 0.05 * np.exp(0.35 * z * z + risk), 0.75)


@FollowUp
def dropout(n: int, rng: Generator) -> Rates:
    """Among the controls, the frail leave the study early."""
    columns, older, risk = patients(n, rng)
    points = rng.binomial(8, expit(0.4 * (older - 1)))
    z = (points - 3.3) / 1.5
    columns |= {"frailty": points, "t": bernoulli(0.4 * z + risk - 0.7, rng)}
    leaving = np.where(columns["t"], 0.04, 0.14 * np.exp(0.7 * z))
    return Rates(columns, 0.08 * np.exp(0.9 * z + risk), 0.75, dropout=leaving)


@FollowUp
def null_hazard(n: int, rng: Generator) -> Rates:
    """A useless drug goes to those with a high value of a skewed marker."""
    (columns, _, risk), log = patients(n, rng), rng.standard_normal(n)
    columns |= {"nt_probnp": np.exp(1.2 * log + 6), "t": bernoulli(0.9 * log + risk - 1.2, rng)}
    return Rates(columns, 0.08 * np.exp(0.8 * log + risk), 1.0)


@FollowUp
def competing(n: int, rng: Generator) -> Rates:
    """The event is a relapse, and death often comes first."""
    (columns, older, risk), stage = patients(n, rng), rng.integers(1, 4, n)
    columns |= {"stage": stage, "t": bernoulli(0.5 * stage + risk - 1.8, rng)}
    death = 0.13 * np.exp(0.4 * older + risk)
    return Rates(columns, 0.06 * np.exp(0.4 * stage + 0.3 * risk), 0.5, competing=death)
