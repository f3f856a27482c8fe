from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ks_2samp

from equipoise.balance import distribution
from equipoise.balance.distribution import Distribution, WeightedGroup, ks_distance
from tests.support.tables import analyze, released, simulated

samples = st.lists(st.tuples(st.integers(0, 6), st.integers(1, 4)), min_size=1, max_size=15)


@pytest.mark.usefixtures("either_way")
@given(samples, samples, st.sampled_from([2e-4, 1, 3]), st.sampled_from([0, 100]))
def test_weighted_ks_equals_scipy_on_repeated_values(one, other, step, fewest_binned):
    found, repeated = [], []
    for sample in (one, other):
        values, counts = np.array([*sample, (2, 0)]).T
        found.append(
            Distribution.of((values - 3.0) * step, WeightedGroup.of(counts, slice(0, None)))
        )
        repeated.append(np.repeat(values, counts))
    with (
        np.errstate(all="ignore"),
        patch.object(distribution, "_MIN_UNITS_FOR_BINS", fewest_binned),
    ):
        expected = ks_2samp(*repeated, method="asymp").statistic
        assert ks_distance(*found) == pytest.approx(expected, abs=1e-12)


def test_table_equals_the_formulas():
    table = simulated().assign(many=lambda rows: rows.devices > 2)
    result = released(
        table, data__covariates=["income", "many"], match__ratio=3, match__replace=True
    )
    rows = result.balance.set_index("term")
    weight = result.units.weight
    treated = table.upgraded == 1

    def gap(column):
        means = [np.average(table[column][arm], weights=weight[arm]) for arm in (treated, ~treated)]
        return means[0] - means[1]

    variances = [np.cov(table.income[arm], aweights=weight[arm]) for arm in (treated, ~treated)]
    share = table.many[treated].mean()
    assert rows.smd_after["income"] == pytest.approx(gap("income") / table.income[treated].std())
    assert rows.variance_ratio_after["income"] == pytest.approx(variances[0] / variances[1])
    assert rows.smd_after["many"] == pytest.approx(gap("many") / np.sqrt(share * (1 - share)))
    assert rows.ks_after["many"] == pytest.approx(abs(gap("many")))


def test_a_term_that_the_treated_lack_uses_the_pooled_sd():
    table = simulated()
    table["rare"] = (table.upgraded == 0) & (table.index % 10 == 0)
    share = table.rare[table.upgraded == 0].mean()
    smd = released(table, data__covariates=["age", "rare"]).metrics["smd_before.rare"]
    assert smd == pytest.approx(-share / np.sqrt(share * (1 - share) / 2))


def test_a_failed_verdict_releases_nothing_and_says_what_to_try():
    result = analyze(simulated(), match__caliper=None, match__ratio=2)
    assert (result.metrics["verdict"], result.metrics["status"]) == ("fail", "withheld")
    assert not {"estimate", "att", "se", "naive", "truth", "p_value"} & set(result.metrics)
    assert "visits (+" in repr(result)
    assert "match.caliper" in repr(result)


def test_an_override_releases_and_is_named():
    result = analyze(
        simulated(),
        match__caliper=None,
        match__ratio=2,
        balance__override="asked for by the protocol",
    )
    assert (result.metrics["verdict"], result.metrics["status"]) == ("overridden", "released")
    assert "asked for by the protocol" in repr(result)


def test_a_handful_of_units_is_withheld_however_well_balanced():
    table = pd.DataFrame(
        {
            "x": [*range(8)] * 2,
            "t": [0] * 8 + [1] * 8,
            "y": np.random.default_rng(0).normal(size=16),
        }
    )
    result = analyze(table, {"data": {"treatment": "t", "outcome": "y", "covariates": ["x"]}})
    assert result.metrics["max_smd_after"] < 1e-9
    assert result.metrics["status"] == "withheld"
    assert "effective sample of treated is 8.0" in repr(result)
    assert "adjusts nothing" in repr(result)


def test_imbalance_in_a_square_is_warned_of():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(
        {"x": rng.normal(size=4000), "z": rng.normal(size=4000), "y": rng.normal(size=4000)}
    )
    table["t"] = rng.random(4000) < np.where(table.x.abs() > 1, 0.5, 0.08)
    result = released(table, {"data": {"treatment": "t", "outcome": "y", "covariates": ["x", "z"]}})
    assert "x^2 (+" in repr(result)
    assert "Variance ratio outside" in repr(result)


@pytest.mark.parametrize("arm", [0, 1])
@pytest.mark.parametrize("method", ["entropy", "overlap", "nearest"])
def test_a_code_for_a_gap_cannot_pass_for_balance(arm, method):
    table = simulated(n=3000)
    table.loc[table.index[table.upgraded == arm][:2], "visits"] = 9999
    result = analyze(table, method=method, estimate__outcome_model="none")
    assert "One extreme value holds most of the variance of visits" in repr(result)
    assert (
        result.metrics["status"] == "withheld"
        or abs(result.metrics["error"]) < 3 * result.metrics["se"]
    )
