import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from tests.support.tables import released, simulated


def test_regression_adjustment_equals_statsmodels():
    table = simulated()
    result = released(table, match__ratio=2, estimate__outcome_model="linear")
    kept = table.assign(w=result.units.weight).query("w > 0")
    fit = smf.wls(
        "spend ~ upgraded * (age + income + visits + devices)", kept, weights=kept.w
    ).fit()
    target = kept.query("upgraded == 1")
    expected = (fit.predict(target) - fit.predict(target.assign(upgraded=0))).mean()
    assert result.metrics["att"] == pytest.approx(expected)


def test_the_default_after_matching_removes_what_a_product_confounds():
    rng = np.random.default_rng(0)
    a, b, noise = rng.normal(size=(3, 3000))
    treated = rng.logistic(size=3000) < a / 3 + a * b / 2 - 1
    table = pd.DataFrame({"a": a, "b": b, "t": treated, "y": treated + a * b + noise / 2})
    params = {"data": {"treatment": "t", "outcome": "y", "covariates": ["a", "b"]}}
    assert released(table, params).metrics["att"] == pytest.approx(1, abs=0.07)
    assert released(table, params, estimate__outcome_model="linear").metrics["att"] > 1.25


def test_a_matched_arm_too_small_to_cross_fit_gets_the_linear_model():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=40), "t": np.arange(40) < 4, "y": rng.random(40)})
    data = {"treatment": "t", "outcome": "y", "covariates": ["x"]}
    params = {"data": data, "match": {"caliper": None}}
    result = released(table, params)
    assert result.metrics == released(table, params, estimate__outcome_model="linear").metrics
    assert "too small to cross-fit" in " ".join(result.warnings)
