"""Exponential times whose hazard the treatment multiplies by 0.6, censored uniformly up to 6.

The marginal truths differ from that conditional ratio, and are found by quadrature.
"""

from functools import cache
from itertools import product

import numpy as np

from equipoise.numerics.arrays import Arrays, Floats, expit
from equipoise.simulate import structured
from equipoise.spec.model import Simulate, Spec

ROLES = {**structured.ROLES, "outcome": "event", "time": "time"}

_RATIO = 0.6
_LONGEST = 6.0


def draw(options: Simulate, rng: np.random.Generator) -> Arrays:
    table = structured.base(options.n, rng)
    del table["y"]
    rate = _rate(np.array([table[name] for name in structured.COVARIATES])) * _RATIO ** table["t"]
    ends, leaves = rng.exponential(1 / rate), rng.uniform(0, _LONGEST, options.n)
    return table | {"time": np.minimum(ends, leaves), "event": (ends <= leaves).astype(int)}


def truth(spec: Spec, options: Simulate) -> float | None:
    asked = spec.estimand, spec.estimate.scale, spec.estimate.horizon or 0
    return _truth(*asked) if spec.data.time == "time" else None


def _rate(x: Floats) -> Floats:
    return 0.25 * np.exp(structured.prognosis(x))


@cache
def _truth(estimand: str, scale: str, horizon: float) -> float:
    from scipy.optimize import brentq

    nodes, masses = np.polynomial.hermite_e.hermegauss(12)
    x = np.array(list(product(nodes, repeat=3))).T
    probability = expit(structured.treatment_logit(x))
    tilt = {
        "ATT": probability,
        "ATC": 1 - probability,
        "ATE": 1,
        "ATO": probability * (1 - probability),
    }[estimand]
    share = np.prod(list(product(masses, repeat=3)), axis=1) * tilt
    share /= share.sum()
    rates = np.array([_RATIO * _rate(x), _rate(x)])
    if scale == "hazard_ratio":
        times = (np.arange(600) + 0.5) * _LONGEST / 600
        each = np.exp(-rates[:, None] * times[:, None])
        alive, dying = each @ share, (each * rates[:, None]) @ share

        def cox_score(ratio: float) -> float:
            excess = (dying[0] * alive[1] - ratio * dying[1] * alive[0]) / (
                alive[1] + ratio * alive[0]
            )
            return excess @ (1 - times / _LONGEST)

        return brentq(cox_score, 0.1, 1)
    risks = -np.expm1(-rates * horizon)
    treated, control = (risks / rates if scale == "rmst" else risks) @ share
    ratios = {
        "risk_ratio": treated / control,
        "odds_ratio": treated * (1 - control) / (control * (1 - treated)),
    }
    return float(ratios.get(scale, treated - control))
