"""However a list of codes is written, each row gets the codes that were planted in it."""

import json

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from equipoise.prepare.codes import read_codes
from equipoise.tables.labels import categories
from equipoise.tables.table import Table
from equipoise.tables.values import TypedTable, ValueOptions

SIZE = 600
ICD = [f"{letter}{number}.{number % 3}" for letter in "EIJ" for number in range(10, 30)]
WORDS = ["asthma", "copd", "gout", "angina", "aspirin", "warfarin", "eczema", "stroke"]
PHRASES = [
    "type 1 diabetes", "type 2 diabetes", "stage 1 ckd", "stage 2 ckd", "Crohn's disease", "asthma",
    "heart failure", "diabetes", "Ménière (left)", "[D]Cough", "E11 9", "aspirin",
    "aspirin caffeine", "caffeine",
]  # fmt: skip
WITH_COMMAS = [*PHRASES, "hepatitis, type 1", "hepatitis, type 2", "asthma, severe"]
READ = ["H33..", "h33..", "H33z0", "h33z0", "XaIyz", "XaIyZ", "C10E.", "G20.."]


def planted(vocabulary, per_row=2.0, seed=0):
    held = np.random.default_rng(seed).random((SIZE, len(vocabulary))) < per_row / len(vocabulary)
    return [[vocabulary[at] for at in np.flatnonzero(row)] for row in held]


def read(cells, **options):
    table = Table({"dx": pd.Series(cells)}, SIZE)
    codes = read_codes(
        TypedTable.of(table, ValueOptions(**options), False), ["dx"], np.arange(SIZE)
    )
    holders = np.split(codes.holders, codes.starts[1:-1])
    return {code: list(rows) for code, rows in zip(codes.labels, holders, strict=True)}


def holders_of(lists):
    holders = {}
    for row, codes in enumerate(lists):
        for code in set(codes):
            holders.setdefault(code, []).append(row)
    return {code: rows for code, rows in holders.items() if 10 <= len(rows) <= SIZE - 10}


def as_r_writes(codes):
    if len(codes) < 2:
        return codes[0] if codes else "character(0)"
    return f"c({', '.join(json.dumps(code, ensure_ascii=False) for code in codes)}, NA)"


def as_postgres_writes(codes):
    return "{" + ",".join(code if code.isalnum() else f'"{code}"' for code in codes) + "}"


WRITERS = {
    "semicolons": ";".join,
    "bars and spaces": " | ".join,
    "lines": "\r\n".join,
    "json": lambda codes: json.dumps([*codes, None]),
    "python": repr,
    "tuple": lambda codes: repr(tuple(codes)),
    "numpy": lambda codes: str(np.array(codes)),
    "numpy's strings": lambda codes: repr(list(np.array(codes))),
    "r": as_r_writes,
    "postgres": as_postgres_writes,
    "lists": list,
    "sets": set,
    "lists or text": lambda codes: codes if len(codes) % 2 else ";".join(codes),
}


@pytest.mark.parametrize("vocabulary", [ICD, WITH_COMMAS, READ], ids=["icd", "phrases", "read"])
@pytest.mark.parametrize("writer", WRITERS)
def test_a_code_is_kept_whole(writer, vocabulary):
    lists = planted(vocabulary)
    assert read(list(map(WRITERS[writer], lists))) == holders_of(lists)


@pytest.mark.parametrize("template", ["{}", "[{}]", '"{}"'])
@pytest.mark.parametrize(
    ("vocabulary", "separator"), [(PHRASES, ","), (PHRASES, ", "), (ICD, " "), (WORDS, " ")]
)
def test_commas_or_spaces_alone(vocabulary, separator, template):
    for per_row in (1, 5):
        lists = planted(vocabulary, per_row)
        cells = [template.format(separator.join(codes)) for codes in lists]
        assert read(cells) == holders_of(lists)


@pytest.mark.parametrize("per_row", [1, 6])
@pytest.mark.parametrize("vocabulary", [ICD, WORDS, PHRASES[:8]], ids=["icd", "words", "phrases"])
def test_mixed_separators(vocabulary, per_row):
    lists, rng = planted(vocabulary, per_row), np.random.default_rng(1)
    marks = [";", "|", ", ", ","] + [" "] * (" " not in vocabulary[0])
    by_row = [rng.choice(marks).join(codes) for codes in lists]
    by_gap = ["".join(code + rng.choice(marks) for code in codes) for codes in lists]
    one_stray = [(marks[-1] if row else ";").join(codes) for row, codes in enumerate(lists)]
    a_few_strays = [(";" if row % 50 else marks[-1]).join(codes) for row, codes in enumerate(lists)]
    for cells in (by_row, by_gap, one_stray, a_few_strays):
        assert read(cells) == holders_of(lists)


def test_one_phrase_in_each_cell():
    lists = [codes[:1] for codes in planted(PHRASES[:7])]
    assert read(["".join(codes) for codes in lists]) == holders_of(lists)


def test_arrow_lists_of_any_kind():
    lists = np.random.default_rng(0).integers(100, 120, (SIZE, 2)).tolist()
    for kind in (pa.list_(pa.int32(), 2), pa.large_list(pa.float64())):
        column = pd.Series(lists, dtype=pd.ArrowDtype(kind))
        assert read(column) == holders_of([list(map(str, codes)) for codes in lists])


@pytest.mark.parametrize("mentions", [1, 3])
@pytest.mark.parametrize("share", [0.02, 0.4])
@pytest.mark.parametrize("vocabulary", [ICD, ["E11", "I10", "HBA1C", "GOUT", "E1165"]])
def test_slips_of_case_are_joined(vocabulary, share, mentions):
    lists, rng = planted(vocabulary), np.random.default_rng(1)
    cells = [
        ";".join(code.lower() if rng.random() < share else code for code in codes * mentions)
        for codes in lists
    ]
    assert read(cells) == holders_of(lists)


def test_codes_that_people_hold_side_by_side_are_two():
    lists = planted(["H33", "h33", "K", "k", "G20"], per_row=1)
    assert read([";".join(codes) for codes in lists]) == holders_of(lists)


def test_a_read_code_is_left_out_in_its_own_case_and_is_a_level_of_its_own():
    lists = planted([*READ, "E11"])
    cells = [";".join(codes).replace("E11", "e11", row % 2) for row, codes in enumerate(lists)]
    expected = holders_of(lists)
    del expected["h33.."]
    assert read(cells, missing_values=("h33..",)) == expected
    levels, _ = categories(pd.Series(["H33..", "h33..", "None", "None", "none"]))
    assert list(levels.categories) == ["H33..", "h33..", "None"]
