import numpy as np
import pytest

from equipoise import DesignError, InputError
from equipoise.inference.aalen_johansen import AalenJohansen
from equipoise.inference.cox import log_hazard_ratio
from equipoise.simulate.survival import ROLES
from tests.support.tables import analyze, public, released, simulated


def test_with_the_weights_fixed_the_errors_are_those_of_rs_survival():
    table, params = public("rotterdam")
    weight = released(
        table, params, method="ipw", estimand="ATE", estimate__horizon=1826
    ).units.weight.to_numpy()
    order = np.argsort(-table.hormon.to_numpy(), kind="stable")
    time, event, treated = (
        table[column].to_numpy(float)[order] for column in ("dtime", "death", "hormon")
    )
    arms = [
        AalenJohansen(time, event, weight[order], arm) for arm in (slice(0, 339), slice(339, None))
    ]
    statistics = [
        log_hazard_ratio(time, event, weight[order], treated == 1)[0],
        arms[0].risk(1826) - arms[1].risk(1826),
        arms[0].restricted_mean(1826) - arms[1].restricted_mean(1826),
    ]
    errors = [np.linalg.norm(statistic.influence) for statistic in statistics]
    assert errors == pytest.approx([0.1614068285, 0.03408628301, 26.71094811], rel=1e-5)


def test_heavy_ties_equal_statsmodels():
    from statsmodels.duration.hazard_regression import PHReg

    table = simulated("survival", 500)
    time, treated = np.ceil(table.time.to_numpy()), table.t.to_numpy() == 1
    found = log_hazard_ratio(time, table.event.to_numpy(float), np.ones(500), treated)[0]
    assert found.value == pytest.approx(
        PHReg(time, treated[:, None] * 1.0, table.event, ties="efron").fit().params[0]
    )


@pytest.mark.parametrize("method", ["flexible", "entropy", "overlap", "full", "subclass"])
@pytest.mark.parametrize("scale", ["hazard_ratio", "rmst", "difference", "risk_ratio"])
def test_the_planted_truth_is_found(method, scale):
    table = simulated("survival", 30_000)
    metrics = analyze(
        table,
        {"data": ROLES},
        method=method,
        match__subclasses=30,
        estimate__scale=scale,
        estimate__horizon=3,
    ).metrics
    error = np.log(metrics["estimate"] / metrics["truth"]) if "ratio" in scale else metrics["error"]
    assert abs(error) < 3 * metrics["se"]
    assert not metrics["ci_low"] < metrics["naive"] < metrics["ci_high"]


def test_numbers_at_risk_count_the_kept():
    table = simulated("survival", 1000)
    result = released(table, {"data": ROLES}, estimate__horizon=3, report__min_cell=0)
    curves = result.findings.estimates.main.curves
    kept = table[(result.units.weight > 0) & (table.t == 0)]
    assert curves.at_risk["control"] == [(kept.time >= tick).sum() for tick in curves.ticks]
    assert 1 - curves.survival["control"][curves.times.index(3)] == pytest.approx(
        result.metrics["mean_control"]
    )


@pytest.mark.parametrize(
    ("change", "horizon", "error", "message"),
    [
        ("time = time - 1", 3, InputError, "'time' is negative"),
        ("event = event + 1", 3, InputError, "data.censored is '0', but the outcome 'event'"),
        ("time = time", 60, DesignError, "past the end"),
        ("event = event * t", None, DesignError, "hazard ratio does not exist"),
    ],
)
def test_what_has_no_answer_is_refused(change, horizon, error, message):
    scale = "difference" if horizon else "hazard_ratio"
    with pytest.raises(error, match=message):
        released(
            simulated("survival").eval(change),
            {"data": ROLES},
            estimate__horizon=horizon,
            estimate__scale=scale,
        )
