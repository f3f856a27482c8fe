"""The search on ordinary but awkward tables: what it finds must have the right name."""

import re

import numpy as np
import pandas as pd
import pytest

from tests.support.tables import released

N = 2000


def first_name(columns, hidden, **changes):
    rng = np.random.default_rng(2)
    table = pd.DataFrame(columns).assign(x=rng.normal(size=N))
    data = {"treatment": "treated", "outcome": "y", "covariates": list(table)}
    table["treated"] = 1 * (rng.logistic(size=N) < 3 * hidden - 1)
    table["y"] = table.treated + 1.5 * hidden + rng.normal(size=N)
    result = released(table, {"method": "flexible", "data": data}, **changes)
    return result.findings.verdict.patterns[0].phrase.text()


def test_a_plain_count_of_days_has_no_weekdays():
    day = np.arange(N) % 700
    assert first_name({"day": day}, day % 7 >= 5) == "day modulo 7 is 5 or 6"


def test_a_plain_count_of_days_has_no_months():
    day = np.arange(N) * 2
    name = first_name({"day": day}, (day % 365.25 >= 100) & (day % 365.25 < 200))
    assert name.startswith("day modulo 365.25 is from ")


def test_a_window_within_one_day_is_named_with_its_times():
    time = pd.Timestamp("2020-03-01") + pd.to_timedelta(np.arange(N) % 1400, "min")
    name = first_name({"arrived": time}, (time.hour >= 9) & (time.hour < 14))
    assert re.fullmatch(r"arrived from 2020-03-01 0[89]:\d\d up to 2020-03-01 1[34]:\d\d", name)


@pytest.mark.parametrize(
    ("threshold", "expected"), [(50, "age 50 or over (or missing)"), (70, "age 70 or over")]
)
def test_a_rule_says_when_it_takes_in_the_missing_values(threshold, expected):
    rng = np.random.default_rng(1)
    age = np.where(rng.random(N) < 0.25, np.nan, rng.integers(30, 91, N))
    assert first_name({"age": age}, age >= threshold, data__missing="indicator") == expected


def test_a_weekend_is_found_before_1970_and_beside_a_placeholder_date():
    day = np.datetime64("1950-01-01") + np.arange(N) % 900
    day[::10] = np.datetime64("9999-12-31")
    name = first_name({"seen": day.astype("datetime64[s]")}, ~np.is_busday(day))
    assert name == "seen on Saturday or Sunday"
