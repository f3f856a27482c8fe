import numpy as np
import pandas as pd
import pytest

from equipoise import InputError
from equipoise.prepare.describe import describe
from equipoise.prepare.input import read_input
from equipoise.simulate.loyalty import ROLES
from equipoise.spec.file import parse_yaml
from equipoise.spec.resolve import resolve
from tests.support.invariants import check_design
from tests.support.tables import analyze, released, simulated

WITH_EXTRA = [*ROLES["covariates"], "extra"]
NOISE = np.random.default_rng(1).random(700)


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (lambda rows: 1 - rows.upgraded, "predicts the treatment"),
        (lambda rows: rows.upgraded + NOISE, "predicts the treatment"),
        (lambda rows: rows.upgraded + 2 * rows.devices, "predicts the treatment"),
        (
            lambda rows: np.where(rows.upgraded, "gold", "plan " + rows.devices.astype(str)),
            "predicts the treatment",
        ),
        (lambda rows: np.where(rows.upgraded, NOISE, np.nan), "is missing for all the controls"),
        (lambda rows: rows.spend, "is a copy of the outcome"),
        (lambda rows: 7 - rows.spend / 2.2, "is a copy of the outcome"),
        (lambda rows: np.log(rows.spend), "is a copy of the outcome"),
        (lambda rows: [f"note {at}" for at in rows.index], "has 700 different labels"),
        (lambda rows: rows.age.astype(str), "holds numbers stored as text"),
        (lambda rows: rows.age.astype(str) + " yrs", "must hold numbers"),
        (lambda rows: "CHF " + rows.age.astype(str), "must hold numbers"),
        (lambda rows: rows.age.astype(str).mask(NOISE < 0.7, "unknown"), "must hold numbers"),
    ],
)
def test_a_covariate_that_cannot_be_one_is_refused_by_name(extra, message):
    with pytest.raises(InputError, match=f"'extra' {message}"):
        analyze(
            simulated().assign(extra=extra), data__covariates=WITH_EXTRA, data__missing="indicator"
        )


def test_a_binary_outcome_copied_as_labels_is_refused():
    table = simulated().eval("spend = spend > 110")
    with pytest.raises(InputError, match="copy of the outcome"):
        analyze(
            table.assign(extra=np.where(table.spend, "high", "low")), data__covariates=WITH_EXTRA
        )


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (lambda rows: rows.upgraded ^ (NOISE < 0.02), "nearly predicts the treatment"),
        (lambda rows: rows.spend.round(-1), "nearly copies the outcome"),
    ],
)
def test_a_near_copy_is_warned_of(extra, message):
    assert f"'extra' {message}" in repr(
        released(
            simulated().assign(extra=extra),
            data__covariates=WITH_EXTRA,
            estimate__outcome_model="none",
        )
    )


def gappy():
    table = simulated().assign(extra=np.where(NOISE < 0.5, "a", "b"))
    table.loc[:39, "income"] = table.loc[30:59, "extra"] = table.loc[100:119, "spend"] = None
    return table


def test_error_names_every_column_with_its_count_and_first_rows():
    with pytest.raises(InputError) as refusal:
        analyze(gappy(), data__covariates=WITH_EXTRA)
    for phrase in (
        "'income' is missing in 40 rows (data rows 1, 2,",
        "'extra' is missing in 30",
        "'spend' is missing in 20",
    ):
        assert phrase in str(refusal.value)


def test_drop_equals_the_complete_rows_and_is_counted_by_arm():
    table = gappy().assign(key=range(700))
    result = released(table, data__covariates=WITH_EXTRA, data__missing="drop", data__id="key")
    check_design(result, table)
    complete = released(table.dropna(), data__covariates=WITH_EXTRA, data__id="key").metrics
    assert result.metrics == complete | {"target_kept": complete["n_treated_kept"] / 230}
    flow = {step.label: tuple(step.counts.values()) for step in result.findings.verdict.flow}
    lost = table.upgraded[100:120].sum()
    assert (flow["rows read"], flow["missing outcome"]) == ((230, 470), (-lost, lost - 20))
    assert sum(flow["missing covariate"]) == -60
    assert result.balance.set_index("term").missing["income"] == 40


def test_indicator_equals_filling_by_hand():
    table = gappy().dropna(subset="spend")
    by_hand = table.assign(
        gap=table.income.isna(),
        income=table.income.fillna(table.income.mean()),
        extra=table.extra.fillna("z"),
    )
    result = released(
        table,
        estimate__outcome_model="linear",
        data__covariates=WITH_EXTRA,
        data__missing="indicator",
    ).metrics
    expected = released(
        by_hand, estimate__outcome_model="linear", data__covariates=[*WITH_EXTRA, "gap"]
    ).metrics
    assert (result["att"], result["smd_after.income_missing"]) == pytest.approx(
        (expected["att"], expected["smd_after.gap"])
    )


def test_too_few_controls_are_named_and_withheld():
    table = simulated(n=3000)
    result = analyze(pd.concat([table.query("upgraded == 1"), table.query("upgraded == 0")[:120]]))
    assert "too few controls: 120" in repr(result)
    assert result.metrics["status"] == "withheld"


@pytest.mark.parametrize(
    ("extra", "message"), [(np.arange(700) + 1000, "like an id"), (3, "constant")]
)
def test_init_catches_ids_and_constants(extra, message):
    spec = resolve({"data": {**ROLES, "covariates": WITH_EXTRA}})
    with pytest.raises(InputError, match=message):
        describe(read_input(simulated().assign(extra=extra), spec), spec)


def test_limits_on_levels_and_terms():
    table = simulated(n=5000).assign(
        extra=lambda rows: rows.index % 1500, other=lambda rows: rows.index % 77
    )
    with pytest.raises(InputError, match="Too many levels in 'extra'"):
        analyze(table, data__covariates=["extra"], data__categorical=["extra"])
    with pytest.raises(InputError, match="Too many terms"):
        analyze(
            table,
            data__covariates=["other", "age"],
            data__categorical=["other", "age"],
            propensity__terms=["other:age"],
        )


@pytest.mark.parametrize(
    "text",
    [
        "[" * 100_000,
        "a: &a [*a]",
        "a0: &a0 [x]\n"
        + "".join(f"a{at + 1}: &a{at + 1} [*a{at}, *a{at}, *a{at}]\n" for at in range(30)),
    ],
    ids=["deep", "endless", "laughs"],
)
def test_limits_on_yaml(text):
    with pytest.raises(InputError, match="Too many"):
        parse_yaml(text, "params.yaml")
