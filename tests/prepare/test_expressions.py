"""An expression selects the rows that its author meant, or is refused with the spelling that would.

The expected rows are computed in pandas, from the frame of which every file is a copy.
"""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from equipoise import InputError
from equipoise.core.attrition import Cause
from equipoise.prepare.eligibility import apply_rules
from equipoise.prepare.input import read_input
from equipoise.prepare.rules.translate import TRANSLATIONS
from equipoise.prepare.split import typed_table
from equipoise.spec import functions
from equipoise.spec.expressions import connect
from equipoise.spec.resolve import resolve
from equipoise.tables import numbers
from equipoise.tables.read import read_table
from equipoise.tables.request import Request
from tests.support.tables import released

SIZE, KEY = 400, 1234567890123456789
FORMATS = ("frame", "csv", "european.csv", "xlsx", "parquet", "sav", "dta")


def patients():
    rng = np.random.default_rng(0)

    def choice(*values):
        return pd.Series(values).take(rng.integers(len(values), size=SIZE)).to_numpy()

    def dates(first, span):
        return pd.Timestamp(first) + pd.to_timedelta(rng.integers(span, size=SIZE), "D")

    table = pd.DataFrame(
        {
            "arm": choice(0, 1),
            "age": rng.integers(10, 90, SIZE),
            "n": rng.integers(-9, 10, SIZE),
            "x": rng.integers(-999, 999, SIZE) / 100,
            "wt": rng.integers(500, 1100, SIZE) / 10,
            "hb": np.where(rng.random(SIZE) < 0.4, np.nan, rng.integers(50, 75, SIZE) / 10),
            "edu": choice(1, 2, 3, 4, 5, np.nan),
            "smoker": choice(0, 1),
            "ill": choice(0, 1, np.nan),
            "insulin": choice("no", "yes", None),
            "sex": choice("male", "female", None),
            "severity": choice("mild", "moderate", "critical"),
            "dx": choice("H33..", "h33..", "G20..", "H33z0", None),
            "icd": choice("250.1", "250.10", "401.9", None),
            "icd10": choice("E10.1", "E11.9", "I10"),
            "zip": choice("02134", "10001", "90210"),
            "born": dates("1990-01-01", 3000),
            "seen": dates("2011-01-01", 4000),
        }
    )
    table["later"] = table.seen + pd.to_timedelta(rng.integers(355, 375, SIZE), "D")
    table["died"] = table.later.where(rng.random(SIZE) < 0.5)
    return table.assign(y=rng.normal(size=SIZE).round(3))


t = patients()
days = (t.later - t.seen).dt.days
years = t.seen.dt.year - t.born.dt.year
completed_years = years - (t.seen.dt.strftime("%m%d") < t.born.dt.strftime("%m%d"))


@pytest.fixture(scope="module", autouse=True)
def one_database():
    """Opening DuckDB takes longer than a rule on this table, so the rules here share it."""
    with connect() as database, pytest.MonkeyPatch.context() as patch:
        shared = SimpleNamespace(register=database.register, sql=database.sql, close=lambda: None)
        patch.setattr("equipoise.prepare.rules.evaluator.connect", lambda: shared)
        yield


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    """The table as read from each format. SPSS and Stata get labelled codes and short floats."""
    folder = tmp_path_factory.mktemp("formats")
    t.to_csv(folder / "t.csv", index=False)
    t.to_csv(folder / "t.european.csv", sep=";", decimal=",", date_format="%d.%m.%Y", na_rep="NaN")
    t.to_excel(folder / "t.xlsx", index=False)
    t.astype({"sex": "category", "age": "category"}).to_parquet(folder / "t.parquet")
    labels = {"sex": {1: "male", 2: "female"}, "insulin": {0: "no", 1: "yes"}}
    coded = t.assign(
        **{name: t[name].map({v: k for k, v in by.items()}) for name, by in labels.items()},
        dx=t.dx.fillna(""),
        icd=t.icd.fillna(""),
    )
    pyreadstat.write_sav(coded, folder / "t.sav", variable_value_labels=labels)
    short = coded.astype({"hb": "float32", "x": "float32", "wt": "float32"})
    short.to_stata(folder / "t.dta", value_labels=labels, write_index=False)
    request = Request(dict.fromkeys(t.columns, "a test"), "data")
    sources = {name: t if name == "frame" else folder / f"t.{name}" for name in FORMATS}
    return {
        name: typed_table(read_table(source, request), study()).keeping_columns()
        for name, source in sources.items()
    }


def study(rules=(), derive=None, **data):
    cohort = {"include": {f"r{n}": rule for n, rule in enumerate(rules)}, "derive": derive or {}}
    roles = {"treatment": "arm", "covariates": ["age"], **data}
    return resolve({"data": roles, "cohort": cohort})


def eligibility(source, *rules, derive=None, **data):
    spec = study(rules, derive, **data)
    is_typed = hasattr(source, "with_options")
    return apply_rules(source if is_typed else typed_table(read_input(source, spec), spec), spec)


def as_column(source, *rules, **options):
    return (eligibility(source, *rules, **options).by_rule.reason_of_row == 0).tolist()


def derived(source, text):
    return eligibility(source, derive={"d": text}, covariates=["d"]).eligible.raw("d")


def true_in(mask):
    return pd.Series(mask).fillna(False).astype(bool).tolist()


MEANT = {
    # Arithmetic
    "ln(wt) > 4.3": np.log(t.wt) > 4.3,
    "log(wt, 2) > 6.2 and log(2, wt) > 6.2": np.log2(t.wt) > 6.2,
    "wt // 10 <= 7": t.wt // 10 <= 7,
    "n // 2 = -2": t.n // 2 == -2,
    "x // -2 = 1": t.x // -2 == 1,
    "n % 2 = 1": t.n % 2 == 1,
    "x % 3 > 2.005": t.x % 3 > 2.005,
    "mod(age, 10) = 3": t.age % 10 == 3,
    "x ^ 0.5 > 2.5": t.x > 6.25,
    "not (pow(x, 1/3) + 1 < 2)": t.x >= 1,
    "sign(x ** 0.5) >= 0": t.x >= 0,
    "exp(age * 10) - exp(age * 10) >= 0": t.age <= 70,
    "1 / (1 + exp(-1000 * x)) < 0.5": t.x < 0,
    "-(x ^ 2) > -4 and (-x) ^ 2 < 4 and 4 - x ^ 2 > 0": t.x**2 < 4,
    "age > 2 ^ (2 ^ 2) and age < (2 ^ 3) ^ 2": t.age.between(17, 63),
    "age * 0.1 <= 3": t.age <= 30,
    "age * (100000 * 100000) > 300000000000": t.age > 30,
    "round(x)::int = 3 or trunc(x)::int = -3": t.x.between(2.5, 3.49) | (np.trunc(t.x) == -3),
    "wt::float >= 70.1 and (wt / 7)::decimal >= 10.0142": t.wt >= 70.1,
    "(age > 50) + (wt > 80) + smoker >= 2": 1 * (t.age > 50) + (t.wt > 80) + t.smoker >= 2,
    "hb >= 6.1": t.hb >= 6.1,
    "hb * 10 in (60, 65)": t.hb.isin([6, 6.5]),
    "edu = '2'": t.edu == 2,
    "age > '30'": t.age > 30,
    # The spellings that refusals suggest
    "left(icd10, 3) between 'E10' and 'E11'": t.icd10 != "I10",
    "icd10::varchar <= 'E11'": t.icd10 == "E10.1",
    "icd10 >= 'E10' and icd10 < 'E11'": t.icd10 == "E10.1",
    "upper(sex) <> 'MALE'": t.sex == "female",
    "left(dx, 1) = 'h'": t.dx == "h33..",
    "icd10 similar to 'E1.*'": t.icd10 != "I10",
    "wt between age and 80": t.wt.between(t.age, 80),
    "strptime(seen, '%d.%m.%Y') > '2015-01-01'": t.seen > "2015-01-01",
    "try_strptime(seen, '%d.%m.%Y') > '2015-01-01'": t.seen > "2015-01-01",
    "(seen + interval 1 hour)::date <= '2015-01-01'": t.seen <= "2015-01-01",
    # Conditions
    "smoker and not ill": (t.smoker == 1) & (t.ill == 0),
    "smoker | ill": (t.smoker == 1) | (t.ill == 1),
    "(age > 50) & (wt > 80)": (t.age > 50) & (t.wt > 80),
    "(age > 50) || (wt > 80)": (t.age > 50) | (t.wt > 80),
    "!(age > 50) and ~smoker": (t.age <= 50) & (t.smoker == 0),
    "(age & 4) > 0": (t.age & 4) > 0,
    "ill is not true": t.ill != 1,
    "insulin": t.insulin == "yes",
    "insulin = 1 and insulin = 'Yes' and insulin = true and insulin = 'y'": t.insulin == "yes",
    "smoker = 'yes' and smoker = true": t.smoker == 1,
    "!smoker & ill": (t.smoker == 0) & (t.ill == 1),
    "smoker & ill | (age > 80)": ((t.smoker == 1) & (t.ill == 1)) | (t.age > 80),
    "1 + age // 10 * 2 = 2 + 5 * 9 ** 0.5 - 10": t.age // 10 == 3,
    "edu in [4, 5]": t.edu >= 4,
    "4 in (edu, n)": (t.edu == 4) | (t.n == 4),
    # Missing values
    "isnan(hb)": t.hb.isna(),
    "not isfinite(hb)": t.hb.isna(),
    "sex = ''": t.sex.isna(),
    "hb = 'NA' or hb > 7": ~(t.hb <= 7),
    "died <> ''": t.died.notna(),
    "edu is distinct from 3": t.edu != 3,
    "case when hb is null then 0 when hb > 6 then 1 else 0 end": t.hb > 6,
    "case when hb > 6 then 1 when hb <= 6 then 0 else 9 end = 9": t.hb.isna(),
    "case when hb > 7 then 7 else hb end > 6": t.hb > 6,
    "hb is not null and if(hb > 6, 1, 0)": t.hb > 6,
    "list_max([hb, x]) > 6": np.fmax(t.hb, t.x) > 6,
    "case when hb + x is not null then greatest(hb, x) end > 6": np.maximum(t.hb, t.x) > 6,
    "least(died, '2015-01-01') = '2015-01-01'": ~(t.died < "2015-01-01"),
    "coalesce(died, 'infinity') > '2015-01-01'": ~(t.died <= "2015-01-01"),
    "concat_ws(';', sex, dx) like '%G2%'": t.dx == "G20..",
    # Labels and codes
    "coalesce(sex, '') <> 'Male'": t.sex != "male",
    "coalesce(sex, 'unknown') in ('Unknown', 'FEMALE')": t.sex != "male",
    "nullif(sex, 'Male') is null": t.sex != "female",
    "case severity when 'Mild' then 1 else 0 end": t.severity == "mild",
    "trim(sex) = 'Male' and sex::varchar = 'MALE' and upper(sex) = 'MALE'": t.sex == "male",
    "sex in ['Male']": t.sex == "male",
    "dx = 'h33..'": t.dx == "h33..",
    "dx not in ('H33..', 'g20..')": t.dx.notna() & (t.dx != "H33.."),
    "dx like 'h33%'": t.dx == "h33..",
    "dx ilike 'h33%'": t.dx.str.upper().str.startswith("H33"),
    "coalesce(dx, '') <> 'H33..'": t.dx != "H33..",
    "nullif(dx, 'h33..') is not null": t.dx.notna() & (t.dx != "h33.."),
    "left(dx, 1) = 'H' and dx[:2] = 'H3' and dx ~ '^H'": t.dx.str.startswith("H"),
    "coalesce(icd, '') = '250.10'": t.icd == "250.10",
    "icd in ('250.1')": t.icd == "250.1",
    "icd like '250%' and icd < 251 and left(icd, 3) = 250": t.icd.str.startswith("250"),
    "icd10 between 'E10' and 'E14'": t.icd10 != "I10",
    "icd10 = 'e11.9' and string_split(icd10, '.')[1] = 'E11'": t.icd10 == "E11.9",
    "severity::varchar < 'moderate'": t.severity != "moderate",
    "zip = '02134' and zip = 2134 and zip < '10000' and lpad(zip, 6, '0') = '002134'": (
        t.zip == "02134"
    ),
    "age like '2%'": t.age.between(20, 29),
    # Dates
    "seen > '2015-06-01' and seen > date '2015-06-01'": t.seen > "2015-06-01",
    "seen < '2015-06-01 12:00'": t.seen <= "2015-06-01",
    "seen like '2015-%' and strftime(seen, '%Y') = '2015'": t.seen.dt.year == 2015,
    "later - seen >= 365 and date_diff('day', seen, later) >= 365": days >= 365,
    "later - seen > interval 364 day and age(later, seen) > interval '52 weeks'": days > 364,
    "later > seen + 364.5 and later - 365 >= seen": days >= 365,
    "later >= seen + interval 1 year": t.later >= t.seen + pd.DateOffset(years=1),
    "age(later, seen) >= interval 1 year": t.later >= t.seen + pd.DateOffset(years=1),
    "seen >= born + interval 20.5 year": t.seen >= t.born + pd.DateOffset(months=246),
    "date_sub('year', born, seen) >= 21": completed_years >= 21,
    "extract(year from age(seen, born)) >= 21": completed_years >= 21,
    "epoch(later - seen) / 3600 > 24 * 364": days > 364,
    "seen < make_date(2015, smoker + 1, 1)": (t.seen < "2015-01-01")
    | ((t.seen < "2015-02-01") & (t.smoker == 1)),
    "isodow(seen) >= 6": t.seen.dt.day_of_week >= 5,
}

REFUSED = {
    "icd10 between 'E10' and 'E11'": r"left\(x, 3\)",
    "'E11' < upper(icd10)": r"left\(x, 3\)",
    f"seen + interval 1 hour <= '{t.seen[0]:%Y-%m-%d}'": "x::date",
    "age not between 60 and 40": "Swap them",
    "died not between seen + 400 and seen": "Swap them",
    "upper(sex) <> 'Male'": "letter case",
    "left(icd10, 3) not in ('e10', 'e11')": "letter case",
    "'sex' <> 'male'": "not a column",
    "'hb' is not null": "not a column",
    "edu <> 4 or edu <> 5": "NOT IN",
    "age not in (18, 40-60)": "BETWEEN",
    "age in (40:60)": "BETWEEN",
    "icd10 not like '^E'": "regexp_matches",
    "icd10 not similar to 'E%'": "no wildcard",
    "age > '2020-01-31'": "strptime",
    "seen > as.Date('2020-01-31')": "Write a date as",
    "sum(hb, wt) > 80": "list_sum",
    "len(string_split(lpad(zip, 19000, 'x'), '')) > 0": "too long",
    "log(wt) > 4": r"ln\(x\) or log10\(x\)",
    "log(wt, age) > 1": r"ln\(x\) / ln\(base\)",
    "ln(x) > 1": "Put a rule such as x > 0 before it",
    "mod(n, 2) = 1": "a % b",
    "-x ^ 2 > -4": r"-\(x \^ 2\)",
    "exp(-(x - 1) ** 2) > 0.5": r"-\(x \^ 2\)",
    "age > 2 ^ 2 ^ 2": r"a \^ \(b \^ c\)",
    "x ^-1 > 0": "a space before the minus",
    "x::int = 3": r"trunc\(x\)",
    "round(x, 0.5) = 3": r"round\(x / 0.5\) \* 0.5",
    "age" + " * age" * 11 + " > 0": "x::double",
    "18 < age < 65": "a < x AND x < b",
    "age > 18 & wt > 70": "AND or OR",
    "age > 18 & smoker": "AND or OR",
    "age > 18 || smoker": "Join conditions with OR",
    "(age > 18) | smoker & ill": "AND or OR",
    "(age > 18) ^ (wt > 70)": "a <> b",
    "age %% 2 = 1": "a % b",
    "age--n > 30": r"a - \(-b\)",
    "icd10 not like 'E11*'": "LIKE 'E11%'",
    "icd10 like 'E1[01]%'": "regexp_matches",
    "edu = 4 or 5": r"x IN \(4, 5\)",
    "smoker = 0 or 1": r"x IN \(4, 5\)",
    "edu = (4 | 5)": r"x IN \(4, 5\)",
    "insulin = 'no' or 'yes'": r"x IN \(4, 5\)",
    "edu %in% c(4, 5)": r"x IN \(1, 2, 3\)",
    "not edu": "x > 0",
    "edu is true": "x > 0",
    "age > 18 and sex": "not true or false",
    "hb == NULL": "IS NULL",
    "edu not in (1, null)": "IS NULL",
    "!is.na(hb)": "NULL",
    "missing(hb)": "x IS NULL",
    "ifelse(smoker, 1, 0)": r"if\(condition, a, b\)",
    "case when hb > 6 then 1 else 0 end": "CASE WHEN x IS NULL THEN NULL",
    "if(sex = 'male', 1, 0)": "CASE WHEN x IS NULL THEN NULL",
    "case when hb > 7 then 2 when hb > 6 then 1 else 0 end > 0": "CASE WHEN x IS NULL",
    "greatest(hb, 0) < 6": r"list_max\(\[a, b\]\)",
    "concat(sex, dx) = 'male'": r"a \|\| b",
    "severity >= 'moderate'": "List them with IN",
    "severity > icd10": "List them with IN",
    "icd = 250.10": "text in single quotes",
    "substr(dx, 0, 3) = 'H33'": r"substr\(x, 1, 3\)",
    "dx[1:3] = 'H33'": r"substr\(x, 1, 3\)",
    "dx[0] = 'H'": r"substr\(x, 1, 3\)",
    "seen > 2015-01-01": "'2020-01-31'",
    "age < 1/1/2015": "'2020-01-31'",
    "seen > 2015": r"year\(x\)",
    "seen <> '01.02.2015'": "'2020-01-31'",
    "seen > '01/02/15'": "'2020-01-31'",
    "date_diff('year', born, seen) >= 21": r"date_sub\('year', a, b\)",
    "age(seen, born) >= 21": r"date_sub\('year', a, b\)",
    "year(seen - born) >= 21": r"date_sub\('year', a, b\)",
    "later - seen >= interval 1 year": r"a \+ interval 1 year",
    "weekday(seen) >= 5": "isodow",
    "length(repeat(dx, 1000000)) > 0": "uses repeat",
    "len(range(1000000000)) > 0": "uses range",
    "lpad(dx, 1000000000, 'x') > ''": "too long",
    "rpad(dx, age * 10000000, 'x') > ''": "plain number",
    "printf('%999999999d', age) > ''": "too long",
    "format('{:>{}}', age, 999999999) > ''": "fixed widths",
    "replace(" * 9 + "dx" + ", '3', '3333333333')" * 9 + " > ''": "too long",
    "regexp_replace(" * 9 + "dx" + r", '.*', '\0\0\0\0\0\0\0\0')" * 9 + " > ''": "too long",
    "age" + " % 7" * 40 + " > 0": "nested too deeply",
    "sign(age, 2) > 1": "cannot take 2",
    "least() > 1": "",
    "sqrt(age, 2) > 1": "No function matches",
}


@pytest.mark.parametrize("rule", MEANT)
def test_a_rule_selects_the_same_rows_from_every_format(tables, rule):
    expected = true_in(MEANT[rule])
    assert 0 < sum(expected) < SIZE
    assert [name for name, table in tables.items() if as_column(table, rule) != expected] == []


@pytest.mark.parametrize("rule", REFUSED, ids=lambda rule: rule[:50])
def test_an_unclear_rule_is_refused_with_a_clear_spelling(tables, rule):
    for table in tables.values():
        with pytest.raises(InputError, match=rf"cohort\.include\.r0.*{REFUSED[rule]}"):
            as_column(table, rule)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("age(later, seen)", days),
        ("age(seen, born) / 365.25", (t.seen - t.born).dt.days / 365.25),
        ("(hb > 6)::int", (t.hb > 6).mask(t.hb.isna())),
        ("coalesce(insulin, 0)", t.insulin == "yes"),
        ("x ^ 0.5", np.sqrt(t.x.mask(t.x < 0))),
        ("least(died, date '2015-01-01') - seen", None),
    ],
)
def test_a_derived_column_has_the_same_values_from_every_format(tables, text, expected):
    if expected is None:
        expected = (t.died.clip(upper="2015-01-01").fillna(pd.Timestamp("2015")) - t.seen).dt.days
    for table in tables.values():
        np.testing.assert_allclose(derived(table, text).astype(float), expected.astype(float))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("'infinity'::date", "9999-12-31"),
        ("seen + 1e7", "four-digit year"),
        ("interval 1 month * age", "no fixed number of days"),
        ("case when hb > 6 then 1 else 0 end", rf"In {t.hb.isna().sum()} rows .* ELSE would hide"),
    ],
)
def test_a_derived_column_is_refused(text, message):
    with pytest.raises(InputError, match=rf"cohort\.derive\.d .*{message}"):
        derived(t, text)


@pytest.mark.parametrize(
    ("derive", "rule", "expected"),
    [
        ({"d": "coalesce(icd, icd)"}, "d = '250.10'", t.icd == "250.10"),
        ({"d": "icd"}, "d > 400", t.icd == "401.9"),
        ({"d": "left(dx, 1)"}, "d = 'h'", t.dx == "h33.."),
        ({"d": "if(age > 64, 'Old', 'Young')"}, "d = 'old'", t.age > 64),
        ({"d": "sex"}, "d = 'MALE'", t.sex == "male"),
        ({"d": "age(later, seen)"}, "d > 364", days > 364),
        ({"d": "seen + 30", "e": "d > '2015-01-31'"}, "e", t.seen > "2015-01-01"),
    ],
)
def test_a_derived_column_keeps_its_type_and_spelling(tables, derive, rule, expected):
    for table in tables.values():
        assert as_column(table, rule, derive=derive) == true_in(expected)


def test_derived_text_cannot_grow_without_bound(tables, monkeypatch):
    doubling = {"d0": "dx"} | {f"d{n + 1}": f"d{n} || d{n}" for n in range(40)}
    with pytest.raises(InputError, match="too long"):
        as_column(t, "d40 > ''", derive=doubling)
    monkeypatch.setattr("equipoise.numerics.memory.budget", lambda: 20e6)
    with pytest.raises(InputError, match="memory budget"):
        derived(tables["frame"], "rpad(severity, 19000, 'x')")


@pytest.mark.parametrize("first_key", [KEY, 10**19, 10**24])
@pytest.mark.parametrize("ending", ["csv", "parquet"])
def test_a_long_key_keeps_every_digit(tmp_path, ending, first_key):
    keys = pd.Series([first_key + n for n in range(SIZE - 1)] + [None], dtype=object)
    stored = keys.astype("UInt64" if first_key < 2**64 else "str")
    getattr(t.assign(key=stored), f"to_{ending}")(path := tmp_path / f"t.{ending}")
    for rule in (f"key = {first_key + 1}", f"key in ('{first_key + 1}')", f"k = {first_key + 1}"):
        assert np.flatnonzero(as_column(path, rule, derive={"k": "key"})).tolist() == [1]


def test_a_long_key_that_the_file_has_rounded_is_refused():
    with pytest.raises(InputError, match="lost its last digits"):
        as_column(t.assign(key=float(KEY) + t.age), f"key = {KEY}")


def test_a_derived_age_is_said_to_be_in_days():
    result = eligibility(t, "d >= 18", derive={"d": "age(seen, born)"})
    assert any("cohort.derive.d is in days" in note for note in result.notes)


def test_a_number_beside_codes_is_told_to_go_in_quotes():
    table = t.assign(site=np.resize(["1", "2", "3A"], SIZE))
    with pytest.raises(InputError, match="single quotes"):
        as_column(table, "site in (1, 2)")
    assert as_column(table, "site in ('1', '2')") == true_in(table.site != "3A")


def test_long_lists_and_sums():
    codes = ", ".join(f"'e{n}.9'" for n in range(1500))
    assert as_column(t, f"icd10 in ({codes})") == true_in(t.icd10 == "E11.9")
    assert as_column(t, " or ".join(f"age = {n}" for n in range(50, 1000))) == true_in(t.age >= 50)
    assert as_column(t, " + ".join(["smoker"] * 150) + " > 0") == true_in(t.smoker == 1)


def test_a_column_without_values_fits_any_type():
    table = t.assign(blank=np.nan)
    assert as_column(table, "coalesce(blank, sex) = 'Male'") == true_in(t.sex == "male")
    assert as_column(table, "coalesce(blank - seen, later - seen) > 364") == true_in(days > 364)


def test_columns_whose_names_differ_only_in_case():
    table = t.assign(T=t.wt, t=t.age)
    assert as_column(table, '"T" - "t" > 30') == true_in(t.wt - t.age > 30)


def test_infinity_in_a_file_is_larger_than_any_number_and_nan_is_missing(tmp_path):
    table = t.assign(z=np.resize([1.5, np.inf, -np.inf, np.nan], SIZE))
    table.to_csv(tmp_path / "t.csv", na_rep="NaN")
    for source in (table, tmp_path / "t.csv"):
        assert as_column(source, "z > 0") == true_in(table.z > 0)
        assert as_column(source, "z * 0 >= 0 and isfinite(z)") == true_in(table.z == 1.5)


def test_codes_that_may_or_may_not_differ_by_case_are_refused():
    table = t.assign(code=np.resize(["E11", "e11", "I10"], SIZE))
    with pytest.raises(InputError, match=r"upper\(x\) = 'E11'.*x LIKE 'E11'"):
        as_column(table, "code = 'E11'")
    assert as_column(table, "upper(code) = 'E11'") == as_column(table, "code in ('E11', 'e11')")
    assert as_column(table, "code like 'E11'") == true_in(table.code == "E11")
    genotypes = t.assign(gene=np.resize(["AA", "Aa", "aa"], SIZE))
    assert as_column(genotypes, "coalesce(gene, '') = 'aa'") == true_in(genotypes.gene == "aa")


@pytest.mark.parametrize("bad_cell", ["not done", "#DIV/0!"])
@pytest.mark.parametrize("oldest_without", [20, 75])
def test_a_bad_cell_counts_only_in_a_row_that_is_reached(tmp_path, bad_cell, oldest_without):
    tested, path = t.age > oldest_without, tmp_path / "t.csv"
    lab, day = t.wt.astype(str), t.seen.dt.strftime("%d/%m/%Y")
    t.assign(lab=lab.where(tested, bad_cell), day=day.where(tested, bad_cell)).to_csv(path)
    guard = f"age > {oldest_without}"
    assert as_column(path, guard, "lab > 80") == true_in(tested & (t.wt > 80))
    assert as_column(path, guard, "day > '2015-01-01'") == true_in(tested & (t.seen > "2015-01-01"))
    with pytest.raises(InputError, match=rf"{bad_cell}.*{(~tested).sum()} rows"):
        as_column(path, "lab > 80")
    if bad_cell == "not done":
        for rule in (
            "lab <> 'not done' and lab > 80",
            "nullif(lab, 'not done')::double > 80",
            "try_cast(lab as double) > 80",
        ):
            assert as_column(path, rule) == true_in(tested & (t.wt > 80))


def test_rows_that_lack_a_value_are_counted_apart_from_the_ineligible(tables):
    derive = {"ratio": "hb / n"}
    for table in tables.values():
        by_rule = eligibility(table, "ratio > 0", derive=derive).by_rule
        cause = np.array([None, *(reason.kind for reason in by_rule.reasons)])[
            by_rule.reason_of_row
        ]
        assert (cause == Cause.NOT_RECORDED).tolist() == t.hb.isna().tolist()
        # A division by zero is null too, but nothing is missing there.
        assert (cause == Cause.INELIGIBLE).tolist() == (t.hb.notna() & (t.n <= 0)).tolist()


def test_secondary_analyses_type_no_column_again(tmp_path, monkeypatch):
    t.to_csv(tmp_path / "t.csv", index=False)
    parsed, parse = [], numbers.parse_numbers
    monkeypatch.setattr(numbers, "parse_numbers", lambda *x: parsed.append(x[0].name) or parse(*x))
    params = {"data": {"treatment": "arm", "outcome": "y", "covariates": ["age", "wt"]}}
    released(tmp_path / "t.csv", params, analyses={"a": {"method": "ipw"}, "b": {"seed": 3}})
    assert parsed.count(None) == 1  # This is the look for totals, in the first and last rows.
    assert len(parsed) == 1 + 3


@pytest.mark.parametrize(
    ("role", "name"), [("outcome", "high"), ("covariates", ["age", "high"])], ids=str
)
def test_a_derived_value_that_is_missing_is_refused_as_a_stored_one_is(role, name):
    data = {"treatment": "arm", "outcome": "y", "covariates": ["age"], role: name}
    with pytest.raises(InputError, match=f"'high' is missing in {t.hb.isna().sum()} rows"):
        released(t, {"data": data}, cohort__derive={"high": "(hb > 6)::int"})


def test_every_allowed_function_has_one_translation():
    assert set(TRANSLATIONS) >= functions.TRANSLATED
    assert not set(TRANSLATIONS) & set(functions.SIGNATURES)
    assert set(functions.SYNONYMS.values()) <= {*TRANSLATIONS, *functions.SIGNATURES}


def _combined(operators):
    def combine(parts):
        return st.builds(
            lambda name, a, b: (f"({a[0]} {name} {b[0]})", operators[name](a[1], b[1])),
            st.sampled_from(sorted(operators)),
            parts,
            parts,
        )

    return combine


def _nonzero(values):
    return values.mask(values == 0)


# Each strategy gives SQL and its value in pandas' nullable types, which have three-valued logic.
# The values are whole, so that no rounding can settle a comparison.
_columns = [(name, t[name].astype("Int64")) for name in ("age", "n", "edu", "ill")]
_constants = [(f"({n})", pd.Series(n, t.index, dtype="Int64")) for n in (-3, 0, 2, 7)]
_arithmetic = {
    "+": lambda a, b: a + b,
    "-": lambda a, b: a - b,
    "*": lambda a, b: a * b,
    "//": lambda a, b: a // _nonzero(b),
    "%": lambda a, b: a % _nonzero(b),
}
_numbers = st.recursive(
    st.sampled_from(_columns + _constants), _combined(_arithmetic), max_leaves=5
)
_comparisons = {"<": pd.Series.lt, ">=": pd.Series.ge, "=": pd.Series.eq, "<>": pd.Series.ne}
_labels = [
    ("sex = 'MALE'", t.sex.astype("string") == "male"),
    ("dx <> 'h33..'", t.dx.astype("string") != "h33.."),
    ("icd = '250.1'", t.icd.astype("string") == "250.1"),
    ("hb >= 6.1", t.hb.astype("Float64") >= 6.1),
    ("insulin", t.insulin.astype("string") == "yes"),
]
_connectives = {
    "and": lambda a, b: a & b,
    "or": lambda a, b: a | b,
    "and not": lambda a, b: a & ~b,
}
_conditions = st.recursive(
    _combined(_comparisons)(_numbers)
    | st.sampled_from([(sql, x.astype("boolean")) for sql, x in _labels]),
    _combined(_connectives),
    max_leaves=4,
)


@seed(21)
@settings(max_examples=80, deadline=None)
@given(_conditions, st.sampled_from(FORMATS))
def test_random_conditions_agree_with_pandas(tables, condition, file_format):
    text, expected = condition
    values = derived(tables[file_format], text)
    assert values.astype("boolean").equals(expected.astype("boolean")), text
