"""A drug that people start and stop, and that lowers the lab value which decides both."""

import numpy as np
from numpy.random import Generator

from equipoise.numerics.arrays import Arrays, Floats, Ints, expit
from equipoise.simulate.over_time import Process
from equipoise.simulate.population import PATIENT_COVARIATES, bernoulli, patients


class Statin(Process):
    """High LDL and angina bring the drug and a stroke. An unmeasured plaque drives the last two."""

    n_periods = 20
    id, period, treatment, outcome = "patient", "quarter", "statin", "stroke"
    covariates = (*PATIENT_COVARIATES, "ldl", "angina")
    is_event = True

    def first_state(self, n: int, rng: Generator) -> Arrays:
        table, age_z, log_risk = patients(n, rng)
        plaque, usual_ldl = rng.normal(0.3 * age_z), rng.normal(140, 22, n)
        return table | {
            "age": np.rint(table["age"]),
            "log_risk": log_risk,
            "plaque": plaque,
            "usual_ldl": usual_ldl,
            "ldl": np.rint(rng.normal(usual_ldl, 14)),
            "angina": bernoulli(0.8 * plaque - 2, rng),
        }

    def treatment_logit(self, state: Arrays) -> Floats:
        ldl_z = (state["ldl"] - 140) / 25
        starting = -3.6 + 0.9 * np.tanh(ldl_z) + state["angina"] + state["log_risk"]
        continuing = 2.9 + 0.3 * ldl_z + 0.6 * state["angina"]
        return np.where(state["previous"], continuing, starting)

    def mean_outcome(self, state: Arrays, treated: Ints) -> Floats:
        arteries = 0.014 * (state["ldl"] - 140) + 0.4 * state["plaque"] + 0.6 * state["angina"]
        return expit(-4.9 + arteries + state["log_risk"] - 0.15 * treated)

    def draw_outcome(self, mean: Floats, rng: Generator) -> Ints:
        return (rng.random(len(mean)) < mean).astype(int)

    def loss_logit(self, state: Arrays) -> Floats:
        return -4.4 + 0.7 * state["angina"] + 0.5 * state["log_risk"]

    def changes(self, state: Arrays, treated: Ints, outcome: np.ndarray, rng: Generator) -> Arrays:
        settles_at = state["usual_ldl"] * (1 - 0.25 * treated)
        return {
            "ldl": np.rint(rng.normal((state["ldl"] + settles_at) / 2, 12)),
            "angina": bernoulli(0.8 * state["plaque"] + 1.5 * state["angina"] - 2.3, rng),
        }
