"""How often the classical methods' intervals cover, and their tests reject."""

import numpy as np
import pandas as pd
import pytest

from equipoise.simulate.generators import GENERATORS
from tests.support.tables import analyze, released, simulated


def covers(metrics, truth):
    return metrics["ci_low"] <= truth <= metrics["ci_high"]


def test_default_intervals_after_matching_cover_the_planted_effect():
    runs = [analyze(simulated(seed=seed)).metrics for seed in range(500)]
    covered = [covers(run, 12) for run in runs if run["status"] == "released"]
    assert len(covered) > 350
    assert 0.93 <= np.mean(covered) <= 0.98


@pytest.mark.parametrize(
    "design", [{"method": "radius", "match__caliper": 0.05}, {"match__replace": True}], ids=str
)
def test_intervals_of_a_matched_ate_cover(design):
    runs = [released(simulated(n=500, seed=seed), estimand="ATE", **design) for seed in range(100)]
    assert 89 <= sum(covers(run.metrics, 12) for run in runs) <= 99


@pytest.mark.parametrize(
    "design",
    [
        *({"method": method} for method in ("nearest", "optimal", "full", "subclass", "radius")),
        {"method": "exact", "match__bins": 4},
        {"match__replace": True},
        {"match__ratio": 2},
    ],
    ids=str,
)
def test_default_intervals_after_matching_cover_under_a_curve_and_a_product(design):
    def run(seed):
        rng = np.random.default_rng(seed)
        a, b, noise = rng.normal(size=(3, 2000))
        treated = rng.logistic(size=2000) < a / 3 + b**2 / 8 + a * b / 4 - 1.5
        outcome = treated + a + b**2 / 2 + a * b / 2 + noise
        table = pd.DataFrame({"a": a, "b": b, "t": treated, "y": outcome})
        params = {"data": {"treatment": "t", "outcome": "y", "covariates": ["a", "b"]}}
        return released(table, params, **design).metrics

    assert 0.91 <= np.mean([covers(run(seed), 1) for seed in range(200)]) <= 0.98


@pytest.mark.parametrize("method", ["entropy", "nearest", "subclass"])
def test_intervals_cover_with_the_clusters_and_not_without(method):
    def coverage(cluster):
        params = {"method": method, "data": {**GENERATORS["clustered"].roles, "cluster": cluster}}
        runs = [released(simulated("clustered", 1200, seed), params) for seed in range(120)]
        return np.mean([covers(run.metrics, 1) for run in runs])

    assert coverage("site") >= 0.9
    assert coverage(None) < 0.8


@pytest.mark.parametrize("risk", [0.015, 0.04])
def test_few_events_do_not_make_a_false_effect(risk):
    def p_value(seed):
        rng = np.random.default_rng(seed)
        table = pd.DataFrame(
            {"x": rng.normal(size=2000), "t": rng.random(2000) < 0.04, "y": rng.random(2000) < risk}
        )
        params = {"data": {"treatment": "t", "outcome": "y", "covariates": ["x"]}}
        result = released(table, params, method="entropy", estimate__outcome_model="linear")
        return result.metrics["p_value"]

    assert np.mean([p_value(seed) < 0.05 for seed in range(200)]) <= 0.06


def test_a_flat_effect_is_seldom_taken_for_one_that_varies():
    runs = [
        released(simulated(n=600, seed=seed), estimate__modifiers=["visits", "income"]).metrics
        for seed in range(100)
    ]
    assert 1 <= sum(run["heterogeneity_p"] < 0.05 for run in runs) <= 11
