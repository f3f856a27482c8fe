import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

from equipoise import DesignError
from tests.support.tables import analyze, released, simulated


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


def noise_free():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 600))
    treated = rng.logistic(size=600) < a / 2 - 0.5
    outcomes = {"total": a + b, "high": a > 0.5, "changed": a + b + 0.3 * treated}
    data = {"treatment": "t", "outcome": "changed", "covariates": ["a", "b"]}
    table = pd.DataFrame({"a": a, "b": b, "t": treated, **outcomes})
    return table, {"method": "flexible", "data": data}


@pytest.mark.parametrize(
    "options",
    [
        {"data__outcome": "total"},
        {"data__outcome": "total", "method": "ipw", "estimate__outcome_model": "linear"},
        {"data__outcome": "high", "estimate__scale": "risk_ratio"},
    ],
)
def test_an_outcome_that_the_covariates_fix_is_refused_unless_overridden(options):
    message = f"The covariates fix '{options['data__outcome']}' exactly"
    with pytest.raises(DesignError, match=f"{message}.*data.covariates.*balance.override"):
        analyze(*noise_free(), **options)
    assert sum(message in text for text in released(*noise_free(), **options).warnings) == 1


def test_a_noise_free_effect_is_released_without_a_control_that_the_covariates_fix():
    result = analyze(*noise_free(), data__negative_controls=["total"])
    assert result.metrics["estimate"] == pytest.approx(0.3, abs=1e-3)
    (refusal,) = (row.refusal for row in result.findings.estimates.results if row.refusal)
    assert "The covariates fix 'total' exactly" in refusal.reason
    warnings = released(*noise_free(), data__negative_controls=["total"]).warnings
    assert any(text.startswith("Negative control total: The covariates fix") for text in warnings)
