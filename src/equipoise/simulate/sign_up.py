"""Customers join a club in different months, mostly after a busy spell, and then spend more."""

import numpy as np
from numpy.random import Generator

from equipoise.numerics.arrays import Arrays, Floats, Ints
from equipoise.simulate.over_time import Process


class SignUp(Process):
    """The lift is 4% in the first month, and nears 12%. Wealth and interest are not measured."""

    n_periods = 18
    id, period, treatment, outcome = "customer", "month", "member", "spend"
    covariates = ("age", "app", "visits")
    is_event = False

    def first_state(self, n: int, rng: Generator) -> Arrays:
        wealth, interest = rng.standard_normal((2, n))
        return {
            "age": rng.integers(18, 76, n),
            "app": rng.integers(0, 2, n),
            "wealth": wealth,
            "interest": interest,
            "visits": _visits(wealth, interest, rng),
            "last_spend": np.full(n, 50.0),
            "months_as_member": np.zeros(n, dtype=int),
        }

    def treatment_logit(self, state: Arrays) -> Floats:
        """Last month's spending confounds, and it is not a covariate. Hardly anyone cancels."""
        activity = 0.7 * np.log1p(state["visits"]) + 0.6 * np.log((state["last_spend"] + 10) / 60)
        joining = -4.8 + activity + 0.5 * state["app"] - 0.01 * (state["age"] - 45)
        return np.where(state["previous"], 4.5, joining)

    def mean_outcome(self, state: Arrays, treated: Ints) -> Floats:
        season = 0.12 * np.cos(np.pi * state["month"] / 6)
        appetite = 0.35 * state["wealth"] + 0.25 * state["interest"] + 0.1 * state["app"]
        lift = 0.12 - 0.08 * 0.6 ** state["months_as_member"]
        return 45 * np.exp(appetite + season) * (1 + lift * treated)

    def draw_outcome(self, mean: Floats, rng: Generator) -> Floats:
        return (mean * rng.gamma(5, 1 / 5, len(mean))).round(2)

    def loss_logit(self, state: Arrays) -> Floats:
        return -3.6 - 0.5 * np.log1p(state["visits"])

    def changes(self, state: Arrays, treated: Ints, outcome: np.ndarray, rng: Generator) -> Arrays:
        interest = rng.normal(0.7 * state["interest"], 0.7)
        return {
            "interest": interest,
            "visits": _visits(state["wealth"], interest, rng),
            "last_spend": outcome,
            "months_as_member": treated * (state["months_as_member"] + 1),
        }


def _visits(wealth: Floats, interest: Floats, rng: Generator) -> Ints:
    return rng.poisson(3 * np.exp(0.25 * wealth + 0.45 * interest))
