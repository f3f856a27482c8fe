"""How the default's intervals fare under a skewed outcome, or a dose with a long tail."""

import numpy as np
import pandas as pd
import pytest

from tests.support.tables import analyze

ROLES = {"treatment": "t", "outcome": "y", "covariates": ["x"]}
DEFAULT = {"method": "flexible", "data": ROLES}
SEEDS = range(200)


def share_covered(runs, truth):
    released = [run for run in runs if run["status"] == "released"]
    assert len(released) >= 0.9 * len(runs)
    return np.mean([run["ci_low"] <= truth <= run["ci_high"] for run in released])


@pytest.mark.parametrize("share_with_cost", [1, 0.3])
@pytest.mark.parametrize("n_treated", [40, 100, 300])
def test_costs_with_few_treated_are_covered(n_treated, share_with_cost):
    def run(seed, n=900):
        rng, treated = np.random.default_rng(seed), np.arange(n) < n_treated
        x = rng.normal(0.2 * treated)
        cost = rng.lognormal(x / 3, 1.1) * (rng.random(n) < share_with_cost)
        return analyze(pd.DataFrame({"x": x, "t": treated, "y": cost}), DEFAULT).metrics

    assert share_covered([run(seed) for seed in SEEDS], 0) >= 0.91


@pytest.mark.parametrize(
    ("curve", "has_slope"),
    [(np.log, True), (lambda dose: dose / 4, True), (np.zeros_like, False)],
    ids=["logarithmic", "straight", "flat"],
)
def test_the_slope_of_a_skewed_dose_is_covered_and_found(curve, has_slope):
    def run(seed, n=1500):
        rng = np.random.default_rng(seed)
        x = rng.normal(size=n)
        dose = np.exp(1.1 * (0.28 * x + 0.96 * rng.normal(size=n)))
        table = pd.DataFrame({"x": x, "t": dose, "y": curve(dose) + x + rng.normal(size=n)})
        return analyze(table, DEFAULT, data__dose=True).metrics

    normal, weight = np.polynomial.hermite_e.hermegauss(80)
    doses = np.exp(1.1 * normal)
    truth = np.polyfit(doses, curve(doses), 1, w=np.sqrt(weight))[0]
    runs = [run(seed) for seed in SEEDS]
    assert share_covered(runs, truth) >= 0.91
    if has_slope:
        assert np.mean([run.get("p_value", 1) < 0.05 for run in runs]) >= 0.9
