import numpy as np
import pytest
import statsmodels.formula.api as smf
from scipy.stats import binomtest

from equipoise.inference.sensitivity import bias_factor, e_value, robustness_value, rosenbaum
from equipoise.learners.ranks import normal_scores
from tests.support.tables import planted, public, released, simulated

# Exposed less control, in the 33 pairs of children's blood lead (Morton and others, 1982).
LEAD = np.array([
    22, 5, 23, -6, 18, 25, 13, 47, 15, 16, 6, 1, 2, 7, 0, 4, -9, -3,
    36, 25, 1, 16, 42, 30, 25, 23, 32, 17, 9, -3, 60, 14, 14.0,
])  # fmt: skip


def test_e_value_of_vanderweele_and_dings_example():
    found, protective = e_value(3.9, 1.8, 8.7, ""), e_value(0.8, 0.71, 0.91, "")
    assert (round(found.point, 2), round(found.limit, 1)) == (7.26, 3.0)
    assert (round(protective.point, 1), round(protective.limit, 1)) == (1.8, 1.4)
    assert e_value(1.5, 0.9, 2.5, "").limit == 1


def test_a_binary_outcomes_e_value_is_that_of_its_risk_ratio():
    table, params = public("nhefs_death")
    difference, ratio = (
        released(table, params, estimate__scale=scale).metrics
        for scale in ("difference", "risk_ratio")
    )
    assert difference["e_value"] == pytest.approx(ratio["e_value"])
    assert ratio["e_value"] == e_value(ratio["estimate"], 0, 9, "").point


@pytest.mark.parametrize("sign", [1, -1])
def test_rosenbaums_published_bounds(sign):
    found = rosenbaum(sign * LEAD)
    assert [round(p, 4) for gamma, p in found.bounds if gamma >= 2] == [
        0.0018,
        0.0136,
        0.0388,
        0.0740,
    ]
    assert 3 < found.gamma < 4, "where the bounds above pass 2.5%"


def test_on_a_binary_outcome_gamma_is_mcnemars():
    gamma = rosenbaum(np.repeat([1.0, -1, 0], [1200, 400, 900])).gamma
    assert binomtest(1200, 1600, gamma / (1 + gamma), "greater").pvalue == pytest.approx(
        0.025, abs=0.003
    )


def test_bounds_are_given_for_pairs_only():
    assert "rosenbaum_gamma" in released(simulated()).metrics
    assert "rosenbaum_gamma" not in released(simulated(), match__ratio=2).metrics


def test_cinelli_and_hazletts_darfur_figures():
    estimate, se, freedom = 0.0973158, 0.0232565, 783
    assert round(robustness_value(estimate / se / freedom**0.5), 3) == 0.139
    assert round(estimate - se * freedom**0.5 * bias_factor(0.00908, 0.10903), 4) == 0.0752


def test_partial_r2s_equal_statsmodels():
    table = simulated()
    found = released(table).findings.estimates.main.only.details.robustness
    scored = table.assign(
        **{name: normal_scores(table[name].to_numpy(float)) for name in table.iloc[:, :4]}
    )
    treatment = smf.ols("upgraded ~ age + income + visits + devices", scored).fit()
    ranked = smf.ols("spend ~ upgraded + age + income + visits + devices", scored).fit()
    outcome = smf.ols("spend ~ upgraded + age + income + visits + devices", table).fit()
    shares = [
        fit.tvalues["visits"] ** 2 / (fit.tvalues["visits"] ** 2 + fit.df_resid)
        for fit in (treatment, ranked)
    ]
    assert found.benchmark == "visits"
    assert [found.r2_treatment, found.r2_outcome] == pytest.approx(shares)
    assert found.value == pytest.approx(
        robustness_value(found.difference / outcome.bse["upgraded"] / outcome.df_resid**0.5)
    )


def test_no_bound_is_given_for_clustered_pairs():
    table = simulated().assign(site=lambda rows: rows.index % 40)
    assert "rosenbaum_gamma" not in released(table, data__cluster="site").metrics


@pytest.mark.parametrize("scale", ["difference", "odds_ratio", "rmst"])
def test_the_e_value_of_the_interval_never_contradicts_the_interval(scale):
    seen = set()
    for seed in range(40):
        options = {"method": "ipw", "estimate__outcome_model": "none", "estimate__scale": scale}
        found = planted("survival", 300, seed, balance__override="a test", **options).metrics
        includes = found["ci_low"] <= ("ratio" in scale) <= found["ci_high"]
        assert (found["e_value_ci"] == 1) == includes
        seen.add(includes)
    assert seen == {True, False}


def test_the_benchmark_is_the_same_in_a_skewed_covariates_units():
    table = simulated()
    plain, skewed = (
        released(rows).findings.estimates.main.only.details.robustness
        for rows in (table, table.assign(visits=np.exp(table.visits / 2)))
    )
    assert skewed.benchmark == "visits"
    assert skewed.r2_outcome == pytest.approx(plain.r2_outcome)
