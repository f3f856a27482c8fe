"""Sampling weights, clusters, subgroups and negative controls."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from scipy.stats import norm

from equipoise.montecarlo.plan import plan_jobs, read_simulation
from equipoise.montecarlo.replicate import replicate
from equipoise.montecarlo.run import write_results
from equipoise.numerics.folds import assign_folds
from equipoise.simulate.generators import GENERATORS
from tests.support.invariants import check_design
from tests.support.tables import analyze, released, simulated


def params(design):
    return {
        "data": dict(GENERATORS[design].roles),
        "estimate": {**GENERATORS[design].estimate, "outcome_model": "linear"},
    }


@pytest.mark.parametrize("method", ["ipw", "overlap", "entropy", "cbps"])
def test_a_sampling_weight_counts_like_so_many_rows(method):
    table = simulated().assign(w=lambda rows: rows.index % 4)
    options = {
        "method": method,
        "estimand": "auto" if method == "overlap" else "ATE",
        "estimate__outcome_model": "linear",
    }
    weighted = released(table, data__weights="w", **options)
    repeated = released(table.loc[table.index.repeat(table.w)], **options).metrics
    check_design(weighted, table)
    assert [weighted.metrics[key] for key in ("estimate", "naive")] == pytest.approx(
        [repeated["estimate"], repeated["naive"]]
    )
    assert weighted.metrics["smd_before.age"] == pytest.approx(
        repeated["smd_before.age"], rel=0.005
    )
    assert set(weighted.units.excluded[table.w == 0]) == {"zero sampling weight"}


@pytest.mark.parametrize("method", ["nearest", "full", "subclass", "entropy"])
def test_only_the_sampling_weights_give_the_populations_effect(method):
    table = simulated("survey", 20_000)
    weighted, ignored = (
        released(table, params("survey"), method=method, data__weights=column).metrics
        for column in ("w", None)
    )
    assert abs(weighted["error"]) < 3 * weighted["se"] < 0.15
    assert ignored["error"] > 0.5


def test_pairs_in_clusters_equal_two_way_clustering_in_statsmodels():
    table = simulated("clustered", 3000)
    result = released(table, params("clustered"), estimate__outcome_model="none")
    kept = table.assign(pair=result.units.set).dropna().astype({"pair": int})
    fit = smf.ols("y ~ t", kept).fit(
        cov_type="cluster", cov_kwds={"groups": kept[["site", "pair"]].to_numpy()}
    )
    assert result.metrics["se"] == pytest.approx(fit.bse["t"], rel=0.002)


def test_a_cluster_stays_in_one_fold_and_few_clusters_are_withheld():
    result = analyze(
        simulated("clustered", 1000),
        params("clustered"),
        method="entropy",
        estimate__outcome_model="flexible",
    )
    cohort = result._chain.sample().cohort
    assert (
        len(set(zip(cohort.cluster, assign_folds(len(cohort), cohort.cluster), strict=True))) == 50
    )
    table = simulated("clustered", 1000).eval("site = site % 6")
    assert "6 clusters" in repr(analyze(table, params("clustered"), method="entropy"))


@pytest.mark.parametrize("method", ["nearest", "entropy"])
def test_a_subgroup_equals_its_own_analysis(method):
    table = simulated("subgroups", 3000).assign(key=range(3000))
    whole = analyze(table, params("subgroups"), method=method, data__id="key").metrics
    a, b = (
        analyze(
            rows, params("subgroups"), method=method, data__id="key", estimate__subgroups=[]
        ).metrics
        for _, rows in table.groupby("group")
    )
    assert [
        whole[f"subgroup.group.b.{key}"] for key in ("estimate", "se", "max_smd_after")
    ] == pytest.approx([b["estimate"], b["se"], b["max_smd_after"]], abs=1e-9)
    distance = abs(a["estimate"] - b["estimate"]) / np.hypot(a["se"], b["se"])
    assert np.log(whole["interaction_p.group"]) == pytest.approx(np.log(2 * norm.sf(distance)))


def test_a_subgroup_that_fails_is_withheld_alone():
    table = simulated("subgroups", 6000)
    table.loc[:299, "group"] = "c"
    table.loc[:299, "t"] = ((table.x1[:300] > 0) ^ (table.index[:300] < 3)).astype(int)
    result = analyze(table, params("subgroups"), method="ipw")
    statuses = [
        result.metrics[f"{prefix}status"]
        for prefix in ("", *(f"subgroup.group.{level}." for level in "abc"))
    ]
    assert statuses == ["released"] * 3 + ["withheld"]
    assert "subgroup.group.c.estimate" not in result.metrics
    assert "Subgroup group = c is withheld" in repr(result)


@pytest.mark.parametrize("method", ["nearest", "entropy"])
def test_a_negative_control_reveals_an_omitted_confounder_in_the_first_sentence(method):
    table = simulated("negative_control", 3000)
    sound = analyze(table, params("negative_control"), method=method)
    as_outcome = analyze(
        table,
        params("negative_control"),
        method=method,
        data__outcome="before",
        data__negative_controls=[],
    )
    assert sound.metrics["negative_control.before.se"] == as_outcome.metrics["se"]
    assert repr(sound).startswith("Among")
    flawed = analyze(
        table, params("negative_control"), method=method, data__covariates=["x2", "x3"]
    )
    assert repr(flawed).startswith("There is clear evidence of residual bias")


def test_a_study_judges_subgroups_and_controls_by_their_own_truths(tmp_path):
    study = {
        "designs": ["subgroups", "negative_control", "survival"],
        "sizes": [500],
        "replications": 2,
        "methods": {"m": {"method": "full"}},
    }
    rows = pd.DataFrame(
        [row for job in plan_jobs(read_simulation(study)) for row in replicate(job)]
    )
    assert len(write_results(rows, tmp_path)) == 6
    truths = rows.groupby(["design", "method"]).truth.first()
    assert truths[("subgroups", "m subgroup.group.b")] == 2
    assert truths[("negative_control", "m negative_control.before")] == 0
    assert -0.2 < truths[("survival", "m")] < -0.1
