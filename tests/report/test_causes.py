"""Whatever drops units, or fails a design, is named."""

import numpy as np
import pandas as pd
import pytest

from equipoise import InputError
from tests.support.tables import analyze, released
from tests.support.treatments import KINDS, table_of


def with_code(mark):
    table, params, treated = table_of("two")
    rng = np.random.default_rng(1)
    marked = treated & (rng.random(len(table)) < 0.7)
    common = [f"C{first};C{second}" for first, second in rng.integers(8, size=(len(table), 2))]
    table["dx"] = common + np.where(mark(marked, treated), ";K70", "").astype(object)
    params["data"]["codes"] = ["dx"]
    return table, params, marked


@pytest.mark.parametrize(
    ("mark", "named"),
    [(lambda marked, _: marked, "the code K70 in dx"), (lambda marked, _: ~marked, "no code K70")],
)
def test_a_code_that_one_arm_alone_holds_or_lacks_costs_exactly_those_units(mark, named):
    table, params, marked = with_code(mark)
    result = analyze(table, params)
    assert f"leaving out those with {named}" in repr(result)
    assert "extreme" not in repr(result)
    assert list(result.units.weight == 0) == list(marked)


@pytest.mark.parametrize("method", ["nearest", "ipw"])
def test_a_classical_method_names_the_code_too(method):
    table, params, _ = with_code(lambda marked, _: marked)
    said = repr(released(table, params, method=method))
    assert "the code K70 in dx" in said
    assert "extreme" not in said


def test_a_code_that_a_few_controls_hold_is_named_for_those_without_a_match():
    table, params, _ = with_code(lambda marked, treated: marked | ((~treated).cumsum() <= 3))
    assert "their codes: holding K70 in dx" in repr(released(table, params, method="nearest"))


def test_a_code_with_fewer_holders_than_the_minimum_cell_is_not_published():
    table, params, _ = with_code(lambda marked, _: marked & (marked.cumsum() <= 25))
    table.loc[table.index[table.t == 1][-60:], "x"] += 9
    result = analyze(table, params, report__min_cell=30)
    assert "K70" in repr(result)
    published = result._study.findings.verdict
    assert "a rare value" in published.unsupported
    assert "K70" not in published.model_dump_json()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("cause", ["site = solo", "flag = 1", "lab missing"])
def test_a_value_of_one_group_is_the_only_cause_named(kind, cause):
    table, params, last = table_of(kind)
    marked = last & (table.z > 0)
    table["site"] = np.where(marked, "solo", np.where(table.index % 2, "p", "q"))
    table = table.assign(flag=1 * marked, lab=table.z.mask(marked).abs())
    covariates = ["x", cause.split()[0]]
    result = analyze(table, params, data__covariates=covariates, data__missing="indicator")
    assert result.findings.verdict.unsupported == [cause]
    assert list(result.units.weight == 0) == list(marked)


@pytest.mark.parametrize("method", ["nearest", "overlap", "exact"])
def test_separation_is_named_by_its_term(method):
    table, params, treated = table_of("two")
    table["flag"] = 1 * (treated & (table.z > 0))
    said = repr(released(table, params, method=method, data__covariates=["x", "flag"]))
    assert "the others include those with flag = 1" in said
    assert "in their arm only, in flag." in said


def test_a_range_of_dates_is_given_in_dates():
    table, params, treated = table_of("two")
    days = table.index % 300 + 300 * (treated & (table.z > 0))
    table["entry"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")
    assert "entry after 2020-1" in repr(analyze(table, params, data__covariates=["x", "entry"]))


def test_a_secondary_analysis_names_what_it_alone_leaves_out():
    table, params, treated = table_of("two")
    table["flag"] = 1 * (treated & (table.z > 0))
    result = analyze(table, params, analyses={"more": {"data.covariates": ["x", "flag"]}})
    assert "Analysis more leaves out those with flag = 1" in repr(result)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("missing", ["error", "drop", "indicator", "impute"])
def test_a_covariate_that_a_whole_group_lacks_is_refused_for_that(kind, missing):
    table, params, last = table_of(kind)
    with pytest.raises(InputError, match=r"'z' is missing for all the (treated|units)"):
        analyze(table.assign(z=table.z.mask(last)), params, data__missing=missing)


def test_under_an_indicator_those_who_all_lack_a_covariate_are_still_compared():
    table, params, treated = table_of("two")
    table["z"] = table.z.mask(~treated | (table.index % 2 == 0))
    result = analyze(table, params, data__missing="indicator")
    assert "leaving out those with z recorded" in repr(result)
    assert list(result.units.weight > 0) == list(table.z.isna())


def test_a_covariate_that_nearly_all_of_an_arm_lacks_is_not_called_a_predictor():
    table, params, treated = table_of("two")
    table["z"] = table.z.mask(~treated & (table.index > 30))
    said = repr(analyze(table, params, data__missing="indicator"))
    assert "'z' is missing for far more of the controls" in said
    assert "predicts" not in said


def test_an_arm_that_is_emptied_is_told_why():
    table, params, treated = table_of("two")
    with pytest.raises(InputError, match=r"No treated .* has a sampling weight of 0 in 'w'"):
        analyze(table.assign(w=1.0 * ~treated), params, data__weights="w")
    with pytest.raises(InputError, match="'y' is missing for all the treated"):
        analyze(table.assign(y=table.y.mask(treated)), params, data__missing="drop")
    is_even = table.index % 2 == 0
    table = table.assign(x=table.x.mask(treated & is_even), z=table.z.mask(treated & ~is_even))
    with pytest.raises(InputError, match="each one lacks a value of 'x', 'z'"):
        analyze(table, params, data__missing="drop")


@pytest.mark.parametrize("missing", ["drop", "indicator"])
def test_the_covariate_that_costs_rows_is_named(missing):
    table, params, treated = table_of("two")
    table["z"] = table.z.mask(treated & (table.index < 20))
    notes = analyze(table, params, data__missing=missing).warnings
    assert "Rows were left out for a missing value of 'z'." in notes
