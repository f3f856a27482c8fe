"""Customers choose whether to upgrade, and the upgrade adds 12 to what they spend."""

import numpy as np

from equipoise.numerics.arrays import Columns, expit
from equipoise.spec.model import Simulate

EFFECT = 12.0
ROLES = {
    "treatment": "upgraded",
    "outcome": "spend",
    "covariates": ["age", "income", "visits", "devices"],
}


def draw(options: Simulate, rng: np.random.Generator) -> Columns:
    n = options.n
    age = rng.integers(25, 61, n)
    income = rng.uniform(4, 15, n)
    visits = rng.integers(2, 21, n)
    devices = rng.integers(1, 5, n)
    probability = expit(-6.5 + 0.04 * age + 0.15 * visits + 0.12 * income + 0.4 * devices)
    upgraded = (rng.random(n) < probability).astype(int)
    spend = 20 + 2.2 * visits + 3 * income + 0.4 * age + devices + EFFECT * upgraded
    covariates = {"age": age, "income": income, "visits": visits, "devices": devices}
    return {**covariates, "upgraded": upgraded, "spend": spend + rng.normal(0, 8, n)}
