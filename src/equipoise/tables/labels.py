"""Columns of labels: categories, the treatment and the id."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from equipoise.spec.names import Names, fold, tidy
from equipoise.tables.numbers import MISSING, is_text

_PLAIN_PAIRS = (("0", "1"), ("false", "true"), ("no", "yes"), ("n", "y"))
_OTHER_PAIRS = (("f", "m"), ("female", "male"), ("f", "t"), ("negative", "positive"))
_FINAL_PERIOD = re.compile(r"(?<=[^\W\d]{2})\.$")  # after a word; in a code it may count
_BY_PROGRAMS = ("NaN", "nan", "<NA>", "#N/A", "\\N")


def label(value: object) -> str:
    """One spelling for 2, 2.0 and " 2 "; 007 stays 007."""
    text = tidy(value)
    if len(text) > 1 and text[0] == text[-1] == '"':
        text = text[1:-1]
    return re.sub(r"^(-?\d+)\.0+$", r"\1", text)


def gist(text: str) -> str:
    """What two spellings of one label share."""
    return _FINAL_PERIOD.sub("", fold(text))


def _natural(text: str) -> tuple[float, str, str]:
    return (float(text) if re.fullmatch(r"-?\d+(\.\d+)?", text) else np.inf, fold(text), text)


def categories(column: pd.Series) -> tuple[pd.Categorical, list[str]]:
    """The column's levels, and the spellings that were joined to another."""
    codes, distinct = pd.factorize(column)
    spellings = [label(value) for value in distinct]
    dotted = [text for value in distinct if "." in (text := tidy(value))]
    if len(set(map(label, dotted))) < len(set(dotted)):  # codes such as 250.0 and 250.00
        spellings = list(map(tidy, distinct))
    keys = list(map(gist, spellings))
    if len(set(keys) - {""}) == 1 and max(map(len, keys)) <= 2:
        keys = spellings  # as in the genotypes AA, Aa and aa, case is all that they say
    counts = np.bincount(codes + 1, minlength=len(keys) + 1)[1:]
    commonest: dict[str, str] = {}
    for at in sorted(range(len(keys)), key=lambda at: (-counts[at], spellings[at])):
        commonest.setdefault(keys[at], spellings[at])
    levels = sorted(filter(None, commonest.values()), key=_natural)
    position = {level: at for at, level in enumerate(levels)}
    recoded = np.array([*(position.get(commonest[key], -1) for key in keys), -1], dtype=np.int32)
    joined = sorted(set(spellings) - set(commonest.values()))
    return pd.Categorical.from_codes(recoded[codes], levels, validate=False), joined


def coded(column: pd.Series, named: Mapping[Any, str]) -> pd.Categorical:
    """A code is a level's identity. Its label is only its name, where that tells it apart."""
    codes, distinct = pd.factorize(column, sort=True)
    names = [label(named.get(code, "")) or label(code) for code in distinct]
    shared = Counter(map(fold, names))
    names = [
        name if shared[fold(name)] == 1 else f"{name} ({label(code)})"
        for name, code in zip(names, distinct, strict=True)
    ]
    return pd.Categorical.from_codes(codes, names).reorder_categories(sorted(names, key=_natural))


def missing_levels(levels: list[str]) -> list[str]:
    """Of a text file's labels, those that can only mean a missing value. NA may be a region."""
    marks = [level for level in levels if fold(level) in MISSING]
    others = {fold(level) for level in levels if level not in marks}
    closed = any(others == set(pair) for pair in (*_PLAIN_PAIRS, *_OTHER_PAIRS))
    if others and (closed or all(re.fullmatch(r"-?[\d.,]+", level) for level in others)):
        return [level for level in marks if fold(level) != "none"]
    return [level for level in marks if level in _BY_PROGRAMS]


def plain_yes(levels: list[str]) -> str | None:
    """Of two levels, the one that plainly means yes."""
    spelt = {fold(level): level for level in levels}
    return next((spelt[yes] for no, yes in _PLAIN_PAIRS if set(spelt) == {no, yes}), None)


def two_sided(column: pd.Series, keep: Sequence[str] = ()) -> pd.Categorical:
    """Labels of which two are expected, so that NA beside two others is missing."""
    values, _ = categories(column)
    missing = [level for level in values.categories if fold(level) in MISSING]
    # "None" is a likelier name for an arm than for a missing value.
    missing = [level for level in missing if fold(level) not in ("none", *map(fold, keep))]
    return (
        values.remove_categories(missing) if len(values.categories) - len(missing) >= 2 else values
    )


def meanings(levels: list[str], labels: dict[object, str]) -> list[str]:
    """Each level's label in the file, or else the level itself."""
    named = {label(code): text for code, text in labels.items()}
    called = [label(named.get(level, "")) or level for level in levels]
    return called if len({*map(fold, called)}) == len(called) else levels


def plain_level(levels: list[str], called: list[str]) -> str | None:
    yes = plain_yes(called)
    return levels[called.index(yes)] if yes else plain_yes(levels)


def named_level(
    value: bool | int | str, levels: list[str], called: list[str], plain: str | None
) -> str | None:
    # The parameters' model reads 1 as true.
    asked = str(int(value)) if isinstance(value, bool) and not plain else label(value)
    for options in (called, levels):
        if len(found := Names(options).find(asked)) == 1:
            return levels[found[0]]
    # YAML reads 007 as 7.
    padded = [level for level in levels if level.isdigit() and level.lstrip("0") == asked]
    if len(padded) == 1:
        return padded[0]
    for no, yes in _PLAIN_PAIRS if plain else ():
        if fold(asked) in (no, yes):
            return plain if fold(asked) == yes else levels[levels[0] == plain]
    return None


def identifiers(column: pd.Series, typed: bool) -> pd.Series:
    """Ids as given. From a text file they are whole numbers only if that changes no spelling."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        column = pd.Series(np.asarray(column)).infer_objects()
    if not is_text(column):
        return column if typed else whole_numbers(column)
    text = column.str.strip()
    text = text.mask(text == "")
    return text if typed else whole_numbers(text)


def whole_numbers(ids: pd.Series) -> pd.Series:
    """Ids as integers if they all are, so that 7, 7.0 and "7" are one id; else unchanged."""
    if is_text(ids) and ids.str.fullmatch(r"(0|-?[1-9]\d{0,17})(\.0+)?").all():
        return ids.str.replace(r"\.0+$", "", regex=True).astype("int64[pyarrow]").astype("int64")
    if ids.dtype.kind == "f" and ids.notna().all() and ((ids % 1 == 0) & (ids.abs() < 2**63)).all():
        return ids.astype("int64")
    return ids
