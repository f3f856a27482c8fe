import pytest
import statsmodels.formula.api as smf

from tests.support.tables import released, simulated


def test_regression_adjustment_equals_statsmodels():
    table = simulated()
    result = released(table, match__ratio=2)
    kept = table.assign(w=result.units.weight).query("w > 0")
    fit = smf.wls(
        "spend ~ upgraded * (age + income + visits + devices)", kept, weights=kept.w
    ).fit()
    target = kept.query("upgraded == 1")
    expected = (fit.predict(target) - fit.predict(target.assign(upgraded=0))).mean()
    assert result.metrics["att"] == pytest.approx(expected)
