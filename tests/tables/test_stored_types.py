"""What a file stored reaches the model as it is, and what is not a table is refused by name."""

import datetime as dt
import gzip
import pickle
import zipfile
from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
import xlwt

from equipoise import InputError
from equipoise.tables.formats.labelled import sas_format
from tests.support.tables import released

SIZE = 400
ROLES = {"data": {"treatment": "t", "outcome": "y", "covariates": ["x", "z"]}}


def table(*levels):
    """Every second level of z confounds, so reading codes as numbers changes the estimate."""
    rng = np.random.default_rng(3)
    code = rng.integers(len(levels), size=SIZE)
    rows = pd.DataFrame({"x": rng.integers(20, 70, SIZE), "z": [levels[at] for at in code]})
    rows["t"] = (rng.random(SIZE) < 0.3 + 0.3 * (code % 2)).astype(int)
    return rows.assign(y=rng.poisson(5 + rows.t + 4 * (code % 2)))


def answer(source, **changes):
    found = released(source, ROLES, method="ipw", estimate__outcome_model="none", **changes).metrics
    return pytest.approx([found[key] for key in ("att", "se", "n_treated", "n_control")])


def same(source, clean, **changes):
    assert answer(source, **changes).expected == answer(clean)


def workbook(rows, path, change=lambda sheet: None):
    """The columns x, z, t and y are A to D."""
    book = openpyxl.Workbook()
    for row in [list(rows), *rows.astype(object).to_numpy().tolist()]:
        book.active.append(row)
    change(book.active)
    book.save(path)
    return path


def old_workbook(rows, path, hidden=()):
    book = xlwt.Workbook()
    sheet = book.add_sheet("rows")
    for place, row in enumerate([list(rows), *rows.astype(object).to_numpy().tolist()]):
        sheet.row(place).hidden = place in hidden
        for column, value in enumerate(row):
            sheet.write(place, column, value)
    book.save(path)
    return path


def test_the_rarer_formats(tmp_path):
    rows = table("a", "b", "c")
    same(old_workbook(rows, tmp_path / "t.xls"), rows)
    pyreadstat.write_por(rows.rename(columns=str.upper), tmp_path / "t.por")
    same(tmp_path / "t.por", rows)
    with pa.output_stream(tmp_path / "t.csv.zst") as stream:
        stream.write(rows.to_csv(index=False).encode())
    same(tmp_path / "t.csv.zst", rows)


@pytest.mark.parametrize(
    ("log", "named"),
    [
        ("_delta_log/0.json", "Delta"),
        (".hoodie/a", "Hudi"),
        ("metadata/1.metadata.json", "Iceberg"),
    ],
)
@pytest.mark.parametrize("inside", ["", "data"])
def test_a_folder_that_keeps_replaced_rows(log, named, inside, tmp_path):
    for name in (log, "data/0.parquet"):
        (tmp_path / name).parent.mkdir()
        table(1, 2).to_parquet(tmp_path / name)
    with pytest.raises(InputError, match=named):
        answer(tmp_path / inside)


def test_stray_files_are_passed_over(tmp_path):
    rows, folder = table(1, 2, 3), tmp_path / "parts"
    folder.mkdir()
    rows.to_parquet(folder / "0.parquet")
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        archive.writestr("t.csv", rows.to_csv(index=False))
        for name in (".DS_Store", "Thumbs.db", "desktop.ini", "_SUCCESS", "~$t.xlsx"):
            (folder / name).write_text("x")
            archive.writestr(name, "x")
    same(folder, rows)
    same(tmp_path / "t.zip", rows)


@pytest.mark.parametrize(
    ("name", "content", "named"),
    [
        ("t.rds", b"anything", "an R data file"),
        ("t.gz", gzip.compress(b"RDX3\nX\n\0\0\0\3", mtime=0), "an R data file"),
        ("t.pkl", pickle.dumps([1]), "pickle"),
        ("t.json", b'[{"t": 1, "y": 2}]', "JSON"),
        ("t.csv", b"PK\3\4\x14\0", "workbook"),
        ("t.csv", b"<!DOCTYPE html><title>Sign in", "web page"),
    ],
)
def test_another_kind_of_file_is_named(name, content, named, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=named):
        answer(tmp_path / name)


@pytest.mark.parametrize("lost", [803, 880])
@pytest.mark.parametrize("kind", ["xport", "dta", "sav"])
def test_a_file_that_was_cut_short(kind, lost, tmp_path):
    path = tmp_path / f"cut.{kind.replace('xport', 'xpt')}"
    getattr(pyreadstat, f"write_{kind}")(table(1.5, 2.5), path)
    path.write_bytes(path.read_bytes()[:-lost])
    with pytest.raises(InputError, match=path.name):
        answer(path)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda sheet: setattr(sheet.row_dimensions[9], "hidden", True), r"hidden.*\(9\)"),
        (lambda sheet: sheet.cell(5, 1, "=D5*2"), "'x' has formulas"),
        (lambda sheet: sheet.cell(5, 2, "#REF!"), "'z' has a spreadsheet's error, #REF!"),
        (lambda sheet: sheet.merge_cells("B4:B7"), "'z' has merged cells in row 4"),
    ],
)
def test_what_a_sheets_values_do_not_show(change, message, tmp_path):
    with pytest.raises(InputError, match=message):
        answer(workbook(table("a", "b"), tmp_path / "t.xlsx", change), data__missing="drop")


def test_the_same_outside_the_data_does_not_matter(tmp_path):
    def change(sheet):
        sheet.row_dimensions[SIZE + 9].hidden = True
        sheet["F1"], sheet["F2"], sheet["F3"] = "notes", "=A2", "#REF!"
        sheet.merge_cells("F5:F9")

    same(workbook(table("a", "b"), tmp_path / "t.xlsx", change), table("a", "b"))


def test_hidden_rows_of_an_old_workbook_and_formulas_saved_as_zero(tmp_path):
    rows = table("a", "b")
    with pytest.raises(InputError, match="hidden"):
        answer(old_workbook(rows, tmp_path / "t.xls", hidden=[7]))
    rows.assign(x="=D2+1").to_excel(tmp_path / "t.xlsx", index=False, engine="xlsxwriter")
    with pytest.raises(InputError, match="'x' has formulas"):
        answer(tmp_path / "t.xlsx")


def test_a_number_beside_text_keeps_its_value(tmp_path):
    rows = table(1.125, 2.0, 3.375)
    for text, clean in (("NA", rows[1:]), ("7,5", rows.assign(z=[7.5, *rows.z[1:]]))):
        path = workbook(rows.assign(z=[text, *rows.z[1:]]), tmp_path / "t.xlsx")
        same(path, clean, data__decimal="comma", data__missing="drop")


def test_durations_and_times(tmp_path):
    hours = [2, 9, 30, 75]
    clean = table(*hours)
    same(workbook(table(*(dt.timedelta(hours=at) for at in hours)), tmp_path / "t.xlsx"), clean)
    mixed = table(dt.time(2), dt.time(9), dt.timedelta(hours=30), dt.timedelta(hours=75))
    same(workbook(mixed, tmp_path / "t.xlsx"), clean)
    seconds = clean.assign(z=clean.z * 3600.0)
    pyreadstat.write_sav(seconds, tmp_path / "t.sav", variable_format={"z": "TIME8"})
    pyreadstat.write_xport(seconds, tmp_path / "t.xpt", variable_format={"z": "TIME8."})
    same(tmp_path / "t.sav", clean)
    same(tmp_path / "t.xpt", clean)


def test_parquet_keeps_codes_categories_and_far_dates(tmp_path):
    clean, path = table("a", "b", "c"), tmp_path / "t.parquet"
    table(1, 2, 3).astype({"z": "category"}).to_parquet(path)
    same(path, clean)
    dated = table(*(dt.datetime(year, 1, 1) for year in (2020, 9999, 2021)))
    dated.to_parquet(path, use_deprecated_int96_timestamps=True, store_schema=False)
    same(path, dated)
    table("01", "02", "03").to_parquet(tmp_path / "hive", partition_cols=["z"], index=False)
    with pytest.raises(InputError, match="'z' has values with leading zeros"):
        answer(tmp_path / "hive")
    same(tmp_path / "hive", clean, data__categorical=["z"])
    table(1, 2, 5).to_parquet(tmp_path / "years", partition_cols=["z"], index=False)
    same(tmp_path / "years", table(1, 2, 5))


def test_long_whole_numbers_stay_apart(tmp_path):
    rows, path = table(1, 2, 3), tmp_path / "t.parquet"
    sites = [None, *(10**17 + at % 40 for at in range(1, SIZE))]
    ids = [Decimal(10**17 + at) for at in range(SIZE)]
    pq.write_table(pa.table({**rows, "site": pa.array(sites), "id": pa.array(ids)}), path)
    options = {"data__cluster": "site", "data__missing": "drop"}
    clean = rows.assign(site=[site and f"s{site}" for site in sites])
    assert answer(path, data__id="id", **options).expected == answer(clean, **options)


@pytest.mark.parametrize(
    ("levels", "named"), [((b"\xff", b"\xfe"), "bytes"), (([1], [2]), "lists")]
)
def test_a_column_of_another_type_is_named(levels, named, tmp_path):
    table(*levels).to_parquet(tmp_path / "t.parquet")
    with pytest.raises(InputError, match=f"'z' holds {named}"):
        answer(tmp_path / "t.parquet")


@pytest.mark.parametrize("names", [["x", " ", "y", "z"], ["other", "other", "y", "Other"]])
@pytest.mark.parametrize("kind", ["sav", "dta"])
def test_a_code_is_the_identity_and_its_label_a_name(kind, names, tmp_path):
    path, labels = tmp_path / f"t.{kind}", {"z": dict(enumerate(names))}
    getattr(pyreadstat, f"write_{kind}")(table(0, 1, 2, 3), path, variable_value_labels=labels)
    same(path, table(*"abcd"), data__missing="drop")


def test_a_sas_format_is_found_whatever_its_width():
    assert {sas_format(name) for name in ("REGION8.", "region.", "REGION", "REGION12.2")} == {
        "REGION"
    }


def test_an_outcome_in_words_gets_advice_that_works():
    rows = table(1, 2).assign(y=lambda rows: np.where(rows.y > 7, "Dead", "Alive"))
    with pytest.raises(InputError, match=r"'y' has the values 'Alive' and 'Dead'.*yes and no"):
        answer(rows)
    same(rows.replace({"Dead": "yes", "Alive": "no"}), rows.assign(y=rows.y == "Dead"))


@pytest.mark.parametrize(
    ("levels", "spelling"),
    [(("no", "yes"), "NA"), (("F", "M"), "NA"), (("a", "b"), "#N/A"), (("a", "b"), "NaN")],
)
def test_a_missing_value_among_labels(levels, spelling, tmp_path):
    rows = table(*levels, None)
    rows.to_csv(tmp_path / "t.csv", index=False, na_rep=spelling)
    same(tmp_path / "t.csv", rows.dropna(), data__missing="drop")


def test_na_is_a_region_unless_r_left_it_bare(tmp_path):
    rows, path = table("EU", "NA", "APAC"), tmp_path / "t.csv"
    rows.to_csv(path, index=False)
    same(path, rows, data__missing="drop")
    path.write_text(quoted := rows.to_csv(index=False, quoting=2))
    same(path, rows, data__missing="drop")
    path.write_text(quoted.replace('"NA"', "NA"))
    same(path, rows[rows.z != "NA"], data__missing="drop")


@pytest.mark.parametrize("listed", [[-99, "Unknown"], {"X": [-99], "z": "unknown"}])
@pytest.mark.parametrize("text", [False, True])
def test_further_missing_values(listed, text, tmp_path):
    rows = table("a", "b", "unknown")
    rows.loc[::7, "x"] = -99
    rows.to_csv(tmp_path / "t.csv", index=False, float_format="%.2f")
    clean = rows[(rows.x > 0) & (rows.z != "unknown")]
    source = tmp_path / "t.csv" if text else rows
    same(source, clean, data__missing="drop", data__missing_values=listed)


@pytest.mark.parametrize(
    ("encoding", "label"), [("utf-8", "≥65"), ("utf-8", "5€"), ("cp1252", "5€")]
)
def test_one_unusual_character(encoding, label, tmp_path):
    rows = table("a", "b")
    rows.replace({"t": {0: "other", 1: label}}).to_csv(tmp_path / "t.csv", encoding=encoding)
    same(tmp_path / "t.csv", rows, data__treated=label)


@pytest.mark.parametrize(
    ("cell", "code"), [("-9.90", -9.9), ("-9.0e+00", -9), ("(9)", -9), ('"9,999"', 9999)]
)
def test_a_missing_code_in_any_spelling(cell, code, tmp_path):
    rows = table(1.5, 2.25, 7777.0)
    (tmp_path / "t.csv").write_text(rows.to_csv(index=False).replace("7777.0", cell))
    same(tmp_path / "t.csv", rows[rows.z < 9], data__missing="drop", data__missing_values=[code])


def test_a_missing_date_a_short_float_and_a_mistyped_column():
    dated = table(*pd.to_datetime(["2020-01-01", "2021-05-01", "1900-01-01"], utc=True))
    same(dated, dated[dated.z > "2000"], data__missing="drop", data__missing_values=["1900-01-01"])
    short = table(1.5, 2.25, float(np.float32(9.9)))
    same(short, short[short.z < 9], data__missing="drop", data__missing_values=[9.9])
    with pytest.raises(InputError, match="names 'zz', which is not used"):
        answer(short, data__missing_values={"zz": [9]})


def test_codes_that_differ_in_their_zeros_stay_apart():
    same(table("250.0", "250.00", "V10", "E11", "J45"), table(*"abcde"))


@pytest.mark.parametrize("error", ["#WERT!", "Err:502", "#¡VALOR!"])
def test_a_spreadsheets_error_in_another_language(error):
    with pytest.raises(InputError, match="spreadsheet's error"):
        answer(table("a", "b", error))
