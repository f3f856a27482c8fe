"""Three arms, and a dose, each chosen and confounded in ways that are not linear."""

from functools import cache

import numpy as np

from equipoise.numerics.arrays import Arrays, Floats, softmax
from equipoise.spec.model import Simulate, Spec

COVARIATES = ["age", "lab", "score", "female"]
ARMS = {"usual": 0.0, "low": 1.0, "high": 2.5}  # what each adds to the outcome
CONTRASTS = {
    "contrast.low_vs_usual": 1.0,
    "contrast.high_vs_usual": 2.5,
    "contrast.high_vs_low": 1.5,
}
QUARTILES = (8.6, 10.0, 11.4)  # of the dose
_PROGNOSIS = 0.8  # the mean of `_people`'s


def _people(n: int, rng: np.random.Generator) -> tuple[Arrays, Floats, Floats]:
    """Their covariates, the normal variables behind those, and their outcome without treatment."""
    z = rng.normal(size=(4, n))
    z[3] = np.sign(z[3])
    table = {"age": 60 + 10 * z[0], "lab": np.exp(z[1]), "score": z[2], "female": 1 * (z[3] > 0)}
    prognosis = z[0] + z[1] + _PROGNOSIS * z[2] ** 2 + 0.5 * z[3] + 0.6 * z[0] * z[1]
    return table, z, prognosis + rng.normal(size=n)


def three_arms(options: Simulate, rng: np.random.Generator) -> Arrays:
    table, z, usual = _people(options.n, rng)
    bend = np.tanh(z[2] ** 2 - 1)
    logits = np.array(
        [-0.5 * z[1] - 0.6 * bend + 0.2 * z[3], 0.4 * z[0] - 0.4 * np.tanh(z[0] * z[1])]
    )
    arm = (rng.random(options.n) > np.cumsum(softmax(logits), axis=0)[:-1]).sum(axis=0)
    added = np.array(list(ARMS.values()))[arm] * (1 + 0.3 * z[3])
    return table | {"t": np.array(list(ARMS))[arm], "y": usual + added}


def arms_truth(spec: Spec, options: Simulate) -> float | None:
    """Of the first contrast. The effect varies, so it is known for the ATE alone."""
    return ARMS["low"] if spec.estimand == "ATE" and spec.data.arms == tuple(ARMS) else None


def response(dose: Floats | float) -> Floats:
    """The mean outcome if all took this dose. It rises, and levels off."""
    return _PROGNOSIS + 2 * np.tanh((dose - 9) / 3)


def dose(options: Simulate, rng: np.random.Generator) -> Arrays:
    table, z, usual = _people(options.n, rng)
    pull = 0.4 * z[0] + 0.5 * z[1] + 0.6 * (np.tanh(z[2] ** 2) - 0.5) + 0.3 * np.tanh(z[0] * z[1])
    taken = 10 + pull + 2 * rng.normal(size=options.n)
    return table | {
        "t": taken,
        "y": usual - _PROGNOSIS + response(taken) + 0.1 * z[3] * (taken - 10),
    }


@cache
def _slope() -> float:
    taken = dose(Simulate.model_validate({"n": 1_000_000}), np.random.default_rng(0))["t"]
    return float(np.cov(taken, response(taken))[0, 1] / taken.var())


def dose_truth(spec: Spec, options: Simulate) -> float | None:
    """From a million draws, which is good to about 0.0002."""
    return _slope() if spec.data.dose else None
