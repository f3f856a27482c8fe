"""The default on ordinary tables that mislead weights which balance the means alone."""

import numpy as np
import pandas as pd
import pytest

import equipoise
from equipoise.simulate import loyalty
from equipoise.simulate.generators import GENERATORS
from tests.support.tables import analyze, planted, public, released, simulated

HARD = list(GENERATORS)[list(GENERATORS).index("skewed_lab") :]
AB = {"data": {"treatment": "t", "outcome": "y", "covariates": ["a", "b"]}}


@pytest.mark.parametrize("design", HARD)
def test_it_is_released_and_unbiased_on_every_hard_design(design):
    n, seeds = 20_000 if design == "case_control" else 2_500, 6 if "covariate" in design else 20
    runs = [planted(design, n, seed, data__imputations=5).metrics for seed in range(seeds)]
    assert {run["status"] for run in runs} == {"released"}
    errors = [np.log(run["estimate"]) if design == "null_hazard" else run["error"] for run in runs]
    scaled = np.array(errors) / [run["se"] for run in runs]
    assert abs(scaled.mean()) < 0.3 + 2.5 / np.sqrt(seeds)
    assert 0.5 < np.sqrt(np.mean(scaled**2)) < 1.6


def test_rotterdam_is_right_by_default_and_withheld_under_entropy():
    table, params = public("rotterdam")
    result = analyze(table, params, method="flexible", estimate__horizon=1826)
    assert 0.62 < result.metrics["survival.hazard_ratio.estimate"] < 0.82
    assert -0.13 < result.metrics["estimate"] < -0.06
    assert result.metrics["target_kept"] == 1
    assert set(result.units.excluded[table.nodes == 0]) == {"no counterpart"}
    withheld = analyze(table, params, method="entropy", estimate__horizon=1826)
    assert "KS distance, in nodes (0.39" in repr(withheld)
    assert "-S method=flexible" in repr(withheld)


def test_means_are_exact_and_shapes_come_closer_than_under_entropy():
    ours, plain = (
        planted("u_shape", 3000, method=name).balance for name in ("flexible", "entropy")
    )
    assert ours.smd_after.abs().max() < 1e-7
    assert ours.ks_after.max() < plain.ks_after.max() / 3


def test_those_without_a_counterpart_are_left_out_and_named_first():
    table, result = simulated("guideline", 2500), planted("guideline", 2500, 42)
    left_out = result.units.excluded.notna() & (table.t == 1)
    assert left_out[table.ldl > 190].all()
    assert table.ldl[left_out].min() > 189
    assert result.metrics["target_kept"] == pytest.approx(1 - left_out.sum() / table.t.sum())
    assert "those with ldl above 190" in repr(result).split(" changed ")[0]


@pytest.mark.parametrize("method", ["entropy", "ipw", "overlap", "subclass"])
def test_a_classical_method_keeps_its_sample_and_is_withheld(method):
    result = planted("guideline", 2500, method=method)
    assert result.metrics["target_kept"] == 1
    assert "without a counterpart in the other arm (ldl above 190" in repr(result)
    assert result.metrics["status"] == "withheld"


@pytest.mark.parametrize(
    ("rule", "named"),
    [
        (lambda rows: rows.a.between(0.2, 0.6), "a between 0.2 and 0.6"),
        (lambda rows: rows.b == "x", "b = x"),
        (lambda rows: (rows.a > 0.3) & (rows.b == "y"), "an extreme propensity score"),
    ],
)
def test_a_band_a_level_and_a_conjunction_are_found_too(rule, named):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": rng.normal(size=4000), "b": rng.choice(list("wxyz"), 4000)})
    table["t"] = (rng.random(4000) < 0.25) | rule(table)
    table["y"] = rng.normal(table.a + 3 * rule(table) + table.t)
    result = equipoise.analyze(table, AB)
    assert named in repr(result)
    assert abs(result.metrics["att"] - 1) < 3 * result.metrics["se"] < 0.3


def test_units_past_the_other_arms_range_by_chance_stay():
    options = {"method": "flexible", "estimate__outcome_model": "none"}
    kept = [analyze(simulated(seed=seed), **options).metrics["target_kept"] for seed in range(60)]
    assert np.mean(np.equal(kept, 1)) >= 0.95


@pytest.mark.parametrize("design", ["store_trial", "cluster_treatment"])
def test_sound_designs_are_released_under_entropy_too(design):
    options = {"method": "entropy", "estimate__outcome_model": "none"}
    runs = [planted(design, 2400, seed, **options).metrics["status"] for seed in range(30)]
    assert runs.count("released") >= 27


@pytest.mark.parametrize(
    "options",
    [{}, {"method": "entropy"}, {"method": "ipw", "propensity__model": "ridge"}],
    ids=str,
)
def test_renaming_levels_changes_nothing(options):
    table, params = public("nhefs")
    table = table.assign(
        wt71=table.wt71.mask(table.seqn % 9 == 0), sex=table.sex.map({0: "a", 1: "b"})
    )
    table["active"] = table.active.mask(table.seqn % 7 == 0)
    renamed = table.assign(education=9 - table.education, active=-table.active)
    renamed["sex"] = table.sex.map({"a": "z", "b": "b"})
    options = {"method": "flexible", "data__missing": "impute", "data__imputations": 2, **options}
    one, other = (released(rows, params, **options).metrics for rows in (table, renamed))
    assert (one["att"], one["se"]) == pytest.approx((other["att"], other["se"]), rel=1e-6)


@pytest.mark.parametrize("arm", [0, 1])
@pytest.mark.parametrize("column", ["income", "devices", "spend"])
@pytest.mark.parametrize("method", ["flexible", "entropy", "nearest", "ipw"])
def test_one_value_typed_1000_times_too_large(method, column, arm):
    table = simulated(n=2000).astype(float)
    clean = released(table, method=method).metrics
    table.loc[table.index[table.upgraded == arm][3], column] *= 1000
    try:
        result = analyze(table, method=method)
    except equipoise.DesignError as error:
        result = str(error)
    if isinstance(result, str) or result.metrics["status"] == "withheld":
        assert column in str(result)
        assert method != "flexible" or column == "spend"
    else:
        assert abs(result.metrics["att"] - clean["att"]) < clean["se"]


def test_a_skewed_outcome_with_few_treated_is_covered():
    def covers(seed):
        rng = np.random.default_rng(seed)
        table = pd.DataFrame({"a": rng.normal(size=900), "b": rng.random(900) < 0.5})
        table["t"] = table.index < 40
        found = released(
            table.assign(y=rng.lognormal(table.a / 3, 1.2)), AB, method="flexible"
        ).metrics
        return found["ci_low"] <= 0 <= found["ci_high"], found["p_value"] >= 0.05

    covered, retained = np.array([covers(seed) for seed in range(200)]).T
    assert (covered == retained).all()
    assert covered.mean() >= 0.92


@pytest.mark.parametrize("method", ["nearest", "full", "exact"])
def test_matching_a_sample_that_was_drawn_by_its_outcome(method):
    def error(seed):
        rng = np.random.default_rng(seed)
        table = pd.DataFrame({"a": rng.normal(size=30_000), "b": rng.random(30_000) < 0.5})
        table["t"] = rng.logistic(size=30_000) < table.a / 2 + table.b - 2.5
        table["y"] = rng.random(30_000) < 0.04 + 0.04 * table.b + 0.05 * table.t
        table["w"] = np.where(table.y, 1, 10)
        rows = table[rng.random(30_000) * table.w < 1]
        found = released(rows, AB, method=method, data__weights="w", match__bins=40).metrics
        return (found["att"] - 0.05) / found["se"]

    errors = np.array([error(seed) for seed in range(25)])
    assert abs(errors.mean()) < 0.6
    assert errors.std() < 1.4


def test_matched_controls_stand_for_their_treated_units_sampling_weights():
    table = simulated(n=4000).assign(w=lambda rows: np.where(rows.upgraded & (rows.age > 45), 6, 1))
    result = released(
        table, {"data": {**loyalty.ROLES, "weights": "w"}}, estimate__outcome_model="none"
    )
    totals = result.units.groupby("treated").weight.sum()
    assert totals[True] == pytest.approx(totals[False])
    assert abs(result.metrics["att"] - 12) < 3 * result.metrics["se"]


def test_the_test_of_interaction_holds_its_level_with_few_clusters():
    def p_value(seed):
        rng = np.random.default_rng(seed)
        site, group = np.arange(1440) // 60, rng.integers(4, size=1440)
        table = pd.DataFrame({"a": rng.normal(size=1440), "site": site, "b": group})
        table["t"] = rng.random(1440) < 0.5
        table["y"] = rng.normal(rng.normal(size=(24, 4))[site, group] * table.t)
        options = {"data__cluster": "site", "estimate__subgroups": ["b"], "method": "ipw"}
        return released(table, AB, estimate__outcome_model="none", **options).metrics[
            "interaction_p.b"
        ]

    assert 0.015 <= np.mean([p_value(seed) < 0.05 for seed in range(200)]) <= 0.08


def test_a_product_is_found_among_many_covariates_when_neither_factor_differs():
    def error(seed):
        rng = np.random.default_rng(seed)
        table = pd.DataFrame(rng.normal(size=(3000, 30))).add_prefix("x")
        roles = {"treatment": "t", "outcome": "y", "covariates": list(table)}
        risk = table.iloc[:, :22].sum(axis=1) / 6 + table.x24 * table.x29 / 2
        table["t"] = rng.logistic(size=3000) < risk - 1
        found = equipoise.analyze(table.assign(y=rng.normal(2 * risk)), {"data": roles}).metrics
        return found["att"] / found["se"]

    assert abs(np.mean([error(seed) for seed in range(4)])) < 1.5


@pytest.mark.parametrize(("binary", "rows", "code"), [(True, 1, 99), (False, 60, 99999)])
def test_a_code_among_the_outcomes_is_refused(binary, rows, code):
    table = simulated(n=2000)
    table["spend"] = 1.0 * (table.spend > table.spend.median()) if binary else table.spend
    table.loc[: rows - 1, "spend"] = code
    with pytest.raises(equipoise.DesignError, match=f"In {rows} row.*'spend' lies"):
        analyze(table, method="flexible")


def test_yearly_times_do_not_shrink_the_hazard_ratio():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"a": rng.normal(size=20_000), "b": rng.random(20_000) < 0.5})
    table["t"] = rng.logistic(size=20_000) < table.a
    years = np.ceil(rng.exponential(1 / (0.7 * 2.0**table.t)))
    table = table.assign(years=years.clip(max=3), y=years <= 3)
    found = analyze(
        table, AB, method="flexible", data__time="years", estimate__scale="hazard_ratio"
    )
    assert found.metrics["ci_low"] < 2 < found.metrics["ci_high"] < 2.15
