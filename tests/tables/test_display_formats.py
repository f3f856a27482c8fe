"""Every date and time format of Stata, SAS and SPSS, against the calendar."""

import datetime as dt

import numpy as np
import pandas as pd
import pyreadstat
import pytest

from equipoise import InputError
from equipoise.tables.read import read_table
from equipoise.tables.request import Request
from tests.support.tables import released

MOMENT, DAY = dt.datetime(2015, 8, 20, 13, 45, 30), dt.datetime(2015, 8, 20)
SECONDS = (MOMENT - dt.datetime(1960, 1, 1)).total_seconds()
DAYS = SECONDS // 86_400
SPSS_SECONDS = (MOMENT - dt.datetime(1582, 10, 14)).total_seconds()
# Each case has some formats, the number in the file, and what it stands for.
STATA = [
    ("%td %d %tdnn/dd/CCYY %-tdMon_dd,_CCYY %dD_m_Y %tdCCYY", DAYS, DAY),
    ("%td", -1, dt.datetime(1959, 12, 31)),
    ("%tc %tcDDmonCCYY_HH:MM %-tc %tcHH:MM:SS %tcNN/DD/YY", SECONDS * 1000, MOMENT),
    ("%tC %tCDDmonCCYY_HH:MM:SS", (SECONDS + 26) * 1000, MOMENT),
    ("%tC", DAYS * 86_400_000, DAY),
    ("%tcHH:MM %tcHH:MM:SS.sss %tchh:MM_am", 49_530_000, 49_530),
    ("%tw %twCCYY!www", 55 * 52 + 51, dt.datetime(2015, 12, 24)),
    ("%tm %tmMon_CCYY", 55 * 12 + 7, dt.datetime(2015, 8, 1)),
    ("%tq %-tq", -1, dt.datetime(1959, 10, 1)),
    ("%th", 55 * 2 + 1, dt.datetime(2015, 7, 1)),
    ("%ty %tg %9.0g %10.2f %tbcal", 2015, 2015),
]
SAS = [
    ("DATE9. MONYY7. monyy. YYQ6. YYQRC. YYMMN6. MMYYS7. YEAR4. QTR. MONNAME. WEEKV11.", DAYS, DAY),
    ("WORDDATE18. JULIAN7. NLDATE20. EURDFDD10. E8601DA10. DDMMYYP10. YYMON7. DOWNAME.", DAYS, DAY),
    ("DATETIME22.3 DTDATE9. DTMONYY7. E8601DN10. E8601DZ25. NLDATM. EURDFDT.", SECONDS, MOMENT),
    ("MDYAMPM. DTYEAR. B8601DT. TOD8.", SECONDS, MOMENT),
    ("TIME8. HHMM5. MMSS. HOUR. TOD8. TIMEAMPM. E8601TM. BEST12. DAYS. MONTHF.", 108_000, 108_000),
]
SPSS = [
    ("DATE11 ADATE10 EDATE8 JDATE7 SDATE10 QYR8 MOYR8 WKYR10", SPSS_SECONDS, DAY),
    ("DATETIME20 DATETIME23.2 YMDHMS19", SPSS_SECONDS, MOMENT),
    ("TIME8 DTIME12 F8.2", 108_000, 108_000),
    ("WKDAY9 MONTH9", 3, 3),
]
WRITERS = {
    "dta": pyreadstat.write_dta,
    "xpt": pyreadstat.write_xport,
    "sav": pyreadstat.write_sav,
    "por": pyreadstat.write_por,
}


def read(path, names):
    return read_table(path, Request(dict.fromkeys(names, "data.covariates"), "data"))


@pytest.mark.parametrize(
    ("ending", "cases"), [("dta", STATA), ("xpt", SAS), ("sav", SPSS), ("por", SPSS)]
)
def test_every_format(ending, cases, tmp_path):
    columns = [(name, *case) for formats, *case in cases for name in formats.split()]
    columns = {f"V{number}": column for number, column in enumerate(columns)}
    frame = pd.DataFrame({name: [stored, np.nan] for name, (_, stored, _) in columns.items()})
    formats = {name: column[0] for name, column in columns.items()}
    WRITERS[ending](frame.assign(ID=[1, 2]), tmp_path / f"t.{ending}", variable_format=formats)
    table = read(tmp_path / f"t.{ending}", columns)
    for name, (display_format, _, meant) in columns.items():
        assert table.columns[name][0] == meant, display_format
        assert pd.isna(table.columns[name][1]), display_format


def test_a_number_that_is_no_date_is_refused_and_months_are_noted(tmp_path):
    frame = pd.DataFrame({"seen": [DAYS, SECONDS], "month": [660, 661]})
    path = tmp_path / "t.dta"
    pyreadstat.write_dta(frame, path, variable_format={"seen": "%td", "month": "%tm"})
    with pytest.raises(InputError, match=r"'seen' has a date format.*data row 2"):
        read(path, ["seen"])
    assert "'month' counts months" in read(path, ["month"]).notes[0]


@pytest.mark.parametrize(
    ("ending", "start_format", "end_format"),
    [("dta", "%tdnn/dd/CCYY", "%td"), ("xpt", "MONYY7.", "DATE9.")],
)
def test_follow_up_between_dates_of_two_formats(ending, start_format, end_format, tmp_path):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.integers(2, size=(300, 2)), columns=["t", "died"])
    rows["x"], rows["start"] = rng.normal(size=300), rng.integers(20_000, 21_000, 300)
    rows["days"] = rng.integers(1, 900, 300)
    path, formats = tmp_path / f"t.{ending}", {"start": start_format, "seen": end_format}
    dated = rows.assign(seen=rows.start + rows.days).drop(columns="days")
    WRITERS[ending](dated, path, variable_format=formats)
    params = {
        "method": "ipw",
        "data": {"treatment": "t", "outcome": "died", "time": "days", "covariates": ["x"]},
        "estimate": {"horizon": 365, "outcome_model": "none"},
    }
    from_dates = released(path, params, cohort__derive={"days": "seen - start"})
    assert from_dates.metrics["estimate"] == released(rows, params).metrics["estimate"]


def test_a_labelled_date_can_be_listed_as_missing(tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "t.dta"
    rows = pd.DataFrame({"t": rng.integers(2, size=200), "born": rng.integers(0, 9_000, 200)})
    rows.loc[:19, "born"] = 99_999
    labels, formats = {"born": {99_999: "unknown"}}, {"born": "%tdnn/dd/CCYY"}
    pyreadstat.write_dta(rows, path, variable_value_labels=labels, variable_format=formats)
    params = {"data": {"treatment": "t", "covariates": ["born"], "missing": "drop"}}
    result = released(path, params, data__missing_values=["unknown"], method="ipw")
    assert (result.units.excluded == "missing covariate").sum() == 20
