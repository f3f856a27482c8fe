"""Customers choose whether to upgrade, and the upgrade adds 12 to what they spend."""

import numpy as np

from equipoise.numerics.arrays import Arrays, Floats, expit
from equipoise.spec.model import Simulate, Spec

EFFECT = 12.0
ROLES = {
    "treatment": "upgraded",
    "outcome": "spend",
    "covariates": ["age", "income", "visits", "devices"],
}
# In `draw_varied` the upgrade is worth more to those who come often, and less to web customers.
VARIED_ROLES = {**ROLES, "covariates": [*ROLES["covariates"], "channel"]}
SLOPES = {"modifier.visits": 1.2, "modifier.income": 0.0, "modifier.channel_web": -6.0}


def draw(options: Simulate, rng: np.random.Generator) -> Arrays:
    n = options.n
    table: Arrays = {
        "age": rng.integers(25, 61, n),
        "income": rng.uniform(4, 15, n),
        "visits": rng.integers(2, 21, n),
        "devices": rng.integers(1, 5, n),
    }
    upgraded = (rng.random(n) < _probability(table)).astype(int)
    spend = _usual_spend(table) + EFFECT * upgraded
    return {**table, "upgraded": upgraded, "spend": spend + rng.normal(0, 8, n)}


def draw_varied(options: Simulate, rng: np.random.Generator) -> Arrays:
    table = draw(options, rng)
    web, habit = rng.random(options.n) < 0.5, rng.uniform(-12, 12, options.n)
    gained = table["upgraded"] * (_varied_effect(table["visits"], web) - EFFECT)
    return table | {
        "channel": np.where(web, "web", "store"),
        "spend_before": _usual_spend(table) + habit + rng.normal(-3, 8, options.n),
        "spend": table["spend"] + habit + gained,
    }


def varied_truth(spec: Spec, options: Simulate) -> float:
    """Summed over every kind of customer, with income on a fine grid."""
    values = np.arange(25, 61), 4 + (np.arange(55) + 0.5) / 5, np.arange(2, 21), np.arange(1, 5)
    kinds = dict(zip(ROLES["covariates"], np.meshgrid(*values), strict=True))
    score = _probability(kinds)
    share = {"ATT": score, "ATC": 1 - score, "ATO": score * (1 - score)}.get(spec.estimand)
    effect = np.average(_varied_effect(kinds["visits"], 0.5), weights=share)
    ratio = 1 + effect / np.average(_usual_spend(kinds), weights=share)
    return float(ratio if spec.estimate.scale == "ratio" else effect)


def _probability(of: Arrays) -> Floats:
    return expit(
        -6.5 + 0.04 * of["age"] + 0.15 * of["visits"] + 0.12 * of["income"] + 0.4 * of["devices"]
    )


def _usual_spend(of: Arrays) -> Floats:
    return 20 + 2.2 * of["visits"] + 3 * of["income"] + 0.4 * of["age"] + of["devices"]


def _varied_effect(visits: np.ndarray, web: np.ndarray | float) -> Floats:
    return SLOPES["modifier.visits"] * visits + SLOPES["modifier.channel_web"] * web
