"""Three or more arms."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st

from equipoise import InputError
from equipoise.simulate import arms_and_dose
from tests.support.tables import analyze, planted, public, released, simulated

ROLES = {
    "treatment": "t",
    "outcome": "y",
    "covariates": arms_and_dose.COVARIATES,
    "arms": [*arms_and_dose.ARMS],
}
PARAMS = {"method": "flexible", "data": ROLES}


@pytest.mark.parametrize("method", ["flexible", "entropy", "ipw", "overlap"])
def test_two_listed_arms_are_the_two_arm_analysis(method):
    options = {"method": method, "estimate__outcome_model": "linear"}
    options |= {} if method == "overlap" else {"estimand": "ATT"}
    two = released(simulated(), **options).metrics
    listed = released(simulated(), data__arms=[0, 1], data__treated=1, **options).metrics
    for key in ("estimate", "se", "p_value"):
        assert listed[f"contrast.1_vs_0.{key}"] == listed[key] == pytest.approx(two[key], rel=1e-5)
    assert listed["max_smd_before"] == pytest.approx(two["max_smd_before"])


@settings(max_examples=6)
@given(seed=st.integers(0, 99), order=st.permutations([*arms_and_dose.ARMS]))
def test_weights_and_balance_are_the_multinomial_logits_in_any_order(seed, order):
    table = simulated("three_arms", 900, seed)
    result = released(table, PARAMS, method="ipw", data__arms=order)
    codes, terms = table.t.map(order.index), sm.add_constant(table[arms_and_dose.COVARIATES])
    score = sm.MNLogit(codes, terms).fit(disp=0).predict()[np.arange(900), codes]
    assert result.units.weight.to_numpy() == pytest.approx(1 / score, rel=1e-5)
    assert list(result.units.arm) == list(table.t)
    means = (table.age / score).groupby(table.t).sum() / pd.Series(1 / score).groupby(table.t).sum()
    spread = np.sqrt(table.age.groupby(table.t).var().mean())
    assert abs(result.metrics["smd_after.age"]) == pytest.approx(np.ptp(means) / spread, abs=1e-5)


def test_the_default_finds_every_contrast_where_equal_means_do_not():
    found = planted("three_arms", 8000).metrics
    plain = planted(
        "three_arms",
        8000,
        method="entropy",
        balance__override="to compare",
        estimate__outcome_model="none",
    ).metrics
    errors = [
        max(
            abs(own[f"{key}.estimate"] - truth) / own[f"{key}.se"]
            for key, truth in arms_and_dose.CONTRASTS.items()
        )
        for own in (found, plain)
    ]
    assert errors[0] < 3 < errors[1]
    assert "estimate" not in found
    assert found["mean.high"] - found["mean.low"] == pytest.approx(
        found["contrast.high_vs_low.estimate"]
    )


def test_the_joint_test_of_a_trial_is_walds():
    table = simulated("three_arms", 3000)
    table = table.assign(
        t=np.resize([*arms_and_dose.ARMS], 3000), noise=np.resize([0, 0, 0, 1, 1, 1], 3000)
    )
    options = {"method": "ipw", "data__covariates": ["noise"], "estimate__outcome_model": "none"}
    fit = sm.OLS.from_formula("y ~ t", table).fit(cov_type="HC1")
    expected = fit.wald_test(np.eye(3)[1:], scalar=True).pvalue
    assert released(table, PARAMS, **options).metrics["any_difference_p"] == pytest.approx(
        expected, abs=0.01
    )


@pytest.mark.parametrize("model", ["none", "flexible"])
def test_splitting_the_controls_at_random_keeps_the_hazard_ratio(model):
    table = simulated("survival", 6000)
    data = {"treatment": "t", "outcome": "event", "time": "time", "covariates": ["x1", "x2", "x3"]}
    options = {"method": "ipw", "estimand": "ATE", "estimate__outcome_model": model}
    options |= {"estimate__scale": "hazard_ratio", "estimate__horizon": 3}
    whole = released(table, {"data": data}, **options).metrics
    table["t"] = table.t.where(table.t == 1, 2 * (table.index % 2))
    found = released(table, {"data": data}, data__arms=[0, 2, 1], **options).metrics
    mean = np.sqrt(found["contrast.1_vs_0.estimate"] * found["contrast.1_vs_2.estimate"])
    assert mean == pytest.approx(whole["estimate"], rel=0.02)
    assert found["contrast.2_vs_0.ci_low"] < 1 < found["contrast.2_vs_0.ci_high"]
    assert found["events.1"] == whole["events_treated"]
    assert "contrast.1_vs_0.survival.rmst.se" in found


@pytest.mark.parametrize("method", ["flexible", "entropy", "ipw"])
def test_one_arm_that_is_unlike_the_rest_is_withheld(method):
    table = simulated("three_arms", 1500)
    table["age"] += 45 * (table.t == "high")
    assert analyze(table, PARAMS, method=method).metrics["status"] == "withheld"


def test_subgroups_controls_gaps_and_further_analyses_have_every_contrast(tmp_path):
    table = simulated("three_arms", 2400).eval("before = age + score")
    table = table.assign(half=table.index % 2, lab=table.lab.mask(table.index % 10 == 0))
    options = {"data__missing": "impute", "data__imputations": 2, "estimate__subgroups": ["half"]}
    options |= {"data__negative_controls": ["before"], "estimate__outcome_model": "linear"}
    result = released(table, PARAMS, analyses={"other": {"method": "overlap"}}, **options)
    for prefix in ("subgroup.half.0", "negative_control.before", "analysis.other"):
        assert {f"{prefix}.{key}.se" for key in arms_and_dose.CONTRASTS} < set(result.metrics)
    assert result.metrics["interaction_p.half.contrast.high_vs_low"] > 0.001
    assert "high vs low" in result.save_report(tmp_path / "a.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"data__arms": None}, r"set data\.arms: \[black, hispan, white\]"),
        ({"data__arms": ["white", "black"]}, "'hispan' in 72 rows"),
        ({"data__arms": ["white", "black", "hispanic"]}, "names 'hispanic'"),
        ({"data__arms": list(range(13))}, "at most 12"),
        ({"estimand": "ATT"}, r"needs data\.treated"),
        ({"estimand": "ATC"}, r"with data\.arms"),
        ({"method": "nearest"}, "Use flexible, ipw, overlap, entropy"),
        ({"propensity__model": "forest"}, "forest cannot go with"),
        ({"estimate__modifiers": ["age"]}, "modifiers cannot go with"),
        ({"data__dose": True}, "cannot go with data.dose"),
    ],
)
def test_what_has_no_answer_is_refused_by_name(changes, message):
    with pytest.raises(InputError, match=message):
        analyze(*public("three_groups"), **{"method": "ipw", **changes})
