"""Further analyses, and a design without an outcome."""

import numpy as np
import pytest
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.power import NormalIndPower

from equipoise import InputError
from equipoise.adjust import flexible
from equipoise.propensity import logit
from equipoise.spec.secondary import dotted
from tests.support.tables import analyze, simulated

FIGURES = ("estimate", "se", "ci_low", "ci_high", "p_value", "status", "verdict", "max_smd_after")


@pytest.fixture(scope="module")
def table():
    rows, rng = simulated(n=1500), np.random.default_rng(1)
    noise = {f"y{at}": rng.normal(rows.upgraded * at / 40) for at in range(9)}
    days = rng.exponential(9, 1500)
    gappy = rows.spend.mask(rows.index % 9 == 0)
    return rows.assign(**noise, days=days, left=rng.random(1500) < 0.5, gappy=gappy)


ANALYSES = {
    "other": {"data": {"outcome": "y8"}},
    "matched": {"method": "nearest"},
    "everyone": {"estimand": "ATE", "propensity.terms": ["age^2"]},
    "timed": {"data": {"outcome": "left", "time": "days"}, "estimate": {"scale": "hazard_ratio"}},
    "complete": {"data": {"outcome": "gappy", "missing": "drop"}},
    "older": {"cohort": {"include": {"old": "age > 35"}}},
    "fewer": {"data": {"covariates": ["age"]}, "method": "overlap", "seed": 1},
    "hopeless": {"method": "nearest", "match": {"caliper": 0.0001}},
}


def test_each_equals_a_study_of_its_own(table):
    together = analyze(table, method="flexible", analyses=ANALYSES)
    alone = analyze(table, method="flexible").metrics
    assert {key: together.metrics[key] for key in alone} == alone
    for name, changes in ANALYSES.items():
        own = analyze(table, **{"method": "flexible", **dotted(changes)}).metrics
        found = [together.metrics.get(f"analysis.{name}.{key}") for key in FIGURES]
        assert found == [own.get(key) for key in FIGURES], name
    assert together.metrics["analysis.hopeless.status"] == "withheld"


def test_ten_outcomes_fit_one_score_and_one_set_of_weights(table, monkeypatch):
    calls = []
    for module, name in ((logit, "fit"), (flexible, "flexible")):

        def counting(*given, real=getattr(module, name), name=name):  # noqa: B008
            calls.append(name)
            return real(*given)

        monkeypatch.setattr(module, name, counting)
    outcomes = {f"y{at}": {"data": {"outcome": f"y{at}"}} for at in range(9)}
    again = {"plain": {"estimate": {"outcome_model": "none"}}}
    found = analyze(table, method="flexible", analyses=outcomes | again).metrics
    assert calls == ["fit", "flexible"]
    keys = ["", *(f"analysis.{name}." for name in outcomes)]
    expected = multipletests([found[f"{key}p_value"] for key in keys], method="holm")[1]
    assert [found[f"{key}p_holm"] for key in keys] == pytest.approx(expected)
    assert "analysis.plain.p_holm" not in found, "it is no further outcome"


def test_one_is_released_though_the_main_one_is_withheld(table, tmp_path):
    options = {"weighted": {"method": "flexible"}, "none": {"match": {"caliper": 1e-12}}}
    result = analyze(table, match__caliper=0.0001, analyses=options)
    statuses = [
        result.metrics[f"{at}status"] for at in ("", "analysis.weighted.", "analysis.none.")
    ]
    assert statuses == ["withheld", "released", "withheld"]
    page = result.save_report(tmp_path).read_text(encoding="utf-8")
    assert "not opened" not in page
    assert (tmp_path / "figures/analyses.svg").exists()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"metod": "ipw"}, "Did you mean 'method'"),
        ({"data": {"path": "other.csv"}}, "whole study"),
        ({"data": {"outcome": "age"}}, "both data.outcome"),
        ({"data": {"outcome": "gappy"}}, "'gappy' is missing"),
        ({"data": {"outcome": "nosuch"}}, "'nosuch'"),
        ({"estimate": {"scale": "risk_ratio"}}, "needs an outcome of 0 and 1"),
    ],
)
def test_a_mistake_names_its_analysis(table, changes, message):
    with pytest.raises(InputError, match=f"analyses.mine: .*{message}"):
        analyze(table, method="flexible", analyses={"mine": changes})


def test_a_design_needs_no_outcome(table, tmp_path):
    whole, result = analyze(table), analyze(table.drop(columns="spend"), data__outcome=None)
    assert result.metrics["status"] == "design"
    assert "estimate" not in result.metrics
    assert result.units.equals(whole.units)
    size = result.metrics["ess_treated"]
    power = NormalIndPower().power(result.metrics["detectable_effect"], size, 0.05)
    assert power == pytest.approx(0.8, abs=1e-3)
    assert "it could detect" in result.save_report(tmp_path / "a.html").read_text(encoding="utf-8")


def test_its_rules_join_those_of_the_main_analysis(table):
    rules = {"old": "age > 30", "active": "visits > 5"}
    changes = {"cohort": {"include": {"old": None, "rich": "income > 0"}}}
    found = analyze(table, method="ipw", cohort__include=rules, analyses={"a": changes}).metrics
    alone = analyze(table, method="ipw", cohort__include={"active": "visits > 5"}).metrics
    assert found["analysis.a.estimate"] == alone["estimate"] != found["estimate"]


def test_lists_of_the_main_analysis_follow_a_change_and_one_key_can_be_set(table):
    options = {"data__categorical": ["devices"], "data__negative_controls": ["y0"]}
    changes = {"few": {"data": {"covariates": ["age"], "outcome": "y0"}}}
    found = analyze(table, analyses=changes, analyses__few__method="entropy", **options).metrics
    alone = analyze(table, method="entropy", data__covariates=["age"], data__outcome="y0").metrics
    assert found["analysis.few.estimate"] == alone["estimate"]


def test_a_bad_input_in_the_search_for_submodels_names_its_analysis(table, monkeypatch):
    def refuse(*_):
        raise InputError("No groups.")

    monkeypatch.setattr("equipoise.propensity.auto_groups.find_groups", refuse)
    searched = {"propensity": {"model": "submodels", "groups": "auto"}}
    with pytest.raises(InputError, match=r"^analyses\.searched: No groups"):
        analyze(table, analyses={"searched": searched})
