"""A number held in 32 bits, or left by a sum, meets a typed bound as its decimal would."""

import numpy as np
import pandas as pd
import pytest

from equipoise.tables.decimals import restored, restored_column
from tests.support.tables import released


def test_every_short_decimal_comes_back():
    rng = np.random.default_rng(0)
    digits, exponents = rng.integers(-999_999, 999_999, 50_000), rng.integers(-15, 1, 50_000)
    decimals = np.array([f"{d}e{e}" for d, e in zip(digits, exponents, strict=True)], dtype=float)
    singles = decimals.astype(np.float32).astype(np.float64)
    assert np.array_equal(restored(singles), decimals)
    for precision in (8, 15):  # as Stata and R export them
        printed = np.array([f"{value:.{precision}g}" for value in singles[exponents > -9]], float)
        assert np.array_equal(restored(printed), decimals[exponents > -9])


def test_other_numbers_are_left_as_they_are():
    rng = np.random.default_rng(1)
    draws = rng.lognormal(0, 3, 5_000)
    for values in (
        *(draws.round(decimals) for decimals in range(12)),
        rng.uniform(10, 16, 50).round(7),
        draws * 1e-40,
        draws * 1e200,
        1e5 + draws.clip(max=1) / 1e3,
        2.0**50 + np.arange(9),
        np.array([0, np.nan, np.inf, 0.5, 1 / 3]),
    ):
        assert np.array_equal(restored(values), values, equal_nan=True)
    singles = pd.Series(draws, dtype="float32")
    assert restored_column(singles).astype("float32").equals(singles)


@pytest.mark.parametrize("dtype", ["float16", "float32", "Float32", "float32[pyarrow]"])
def test_every_short_type(dtype):
    column = restored_column(pd.Series([6.1, None, 0.3]).astype(dtype))
    assert column.dropna().tolist() == [6.1, 0.3]


def people():
    rng, size = np.random.default_rng(2), 500
    rows = pd.DataFrame({"x": rng.integers(20, 70, size), "lab": rng.integers(55, 70, size) / 10})
    rows["t"] = np.where(rng.random(size) < 0.3, 0.7, 0.1)
    rows["dose"] = rng.integers(1, 6, size) / 10
    rows["y"] = (rows.lab + rows.t + rng.normal(size=size)).round(2)
    rows["years"] = rng.integers(1, 24, size) / 10
    rows["ending"] = rng.choice([0, 1.1, 2.2], size)
    return rows.assign(site=rng.choice([0.1, 0.7, 9.9], size))


def stored(kind, rows, folder):
    singles = rows.astype("float32")
    if kind == "sums":
        return (rows + 100.1) - 100.1
    if kind == "dta":
        singles.to_stata(folder / "t.dta", write_index=False)
    else:
        singles.astype("float64").to_csv(folder / "t.csv", index=False, float_format="%.8g")
    return folder / f"t.{kind}"


PARAMS = {
    "data": {"treatment": "t", "treated": 0.7, "outcome": "y", "covariates": ["x"]},
    "estimate": {"outcome_model": "none"},
}
FOLLOW_UP = {"data__outcome": "ending", "data__time": "years", "data__event": 1.1}
BOUNDS = {
    "within": {"match__within": {"lab": 0.1}},
    "cutpoints": {"match__exact": ["lab"], "match__cutpoints": {"lab": [6.1, 6.6]}},
    "rule": {"cohort__include": {"high": "lab >= 6.1 and site <> 0.7"}},
    "marker": {"match__exact": ["site"], "data__missing_values": [9.9], "data__missing": "drop"},
    "horizon": {"method": "ipw", "estimate__horizon": 2.2, **FOLLOW_UP},
    "dose": {
        "method": "entropy",
        "data__treatment": "dose",
        "data__dose": True,
        "data__treated": None,
    }
    | {"estimate__doses": [0.1, 0.3]},
    "arms": {"method": "ipw", "data__treatment": "site", "data__arms": [0.1, 0.7, 9.9]},
}


@pytest.mark.parametrize("name", BOUNDS)
def test_a_bound_meets_the_decimal(name, tmp_path):
    rows = people()
    expected = released(rows, PARAMS, **BOUNDS[name]).metrics
    for kind in ("dta", "csv", "sums"):
        source = stored(kind, rows, tmp_path)
        assert released(source, PARAMS, **BOUNDS[name]).metrics == pytest.approx(expected), kind


def test_a_level_is_found_by_its_number():
    rows = people()
    spelt = rows.assign(t=rows.t.map("{:.2f}".format))
    assert released(spelt, PARAMS).metrics["n_treated"] == (rows.t == 0.7).sum()


def test_a_score_on_the_bound_is_not_trimmed():
    rows = people().assign(p=np.tile(np.float32([0.1, 0.5, 0.9, 0.95]), 125))
    result = released(rows, PARAMS, method="ipw", data__score="p", weight__trim=0.1)
    assert list(result.units.weight > 0) == [True, True, True, False] * 125


@pytest.mark.parametrize(
    ("rule", "in_tenths"),
    [
        ("lab - years >= 4.7", "lab - years >= 47"),
        ("gap > 4.7", "lab - years > 47"),
        ("gap <> 4.7", "lab - years != 47"),
        ("abs(years - dose) between 0.3 and 0.9", "3 <= abs(years - dose) <= 9"),
        ("years < 3 * dose", "years < 3 * dose"),
    ],
)
def test_a_rule_counts_in_decimals(rule, in_tenths):
    rows = people()
    cohort = {"cohort__derive": {"gap": "lab - years"}, "cohort__include": {"rule": rule}}
    result = released(rows, PARAMS, method="ipw", **cohort)
    assert list(result.units.excluded != "rule") == list((rows * 10).round().eval(in_tenths))
