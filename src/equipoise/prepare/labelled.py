"""Stata, SPSS and SAS files, with their value labels and their declared missing codes."""

from pathlib import Path
from typing import Any

import pyreadstat
from pyreadstat import PyreadstatError, ReadstatError

from equipoise import limits
from equipoise.errors import InputError
from equipoise.prepare.table import Table, locate
from equipoise.spec.model import Spec

_READERS: dict[str, Any] = {
    ".dta": pyreadstat.read_dta,
    ".sav": pyreadstat.read_sav,
    ".zsav": pyreadstat.read_sav,
    ".por": pyreadstat.read_por,
    ".sas7bdat": pyreadstat.read_sas7bdat,
    ".xpt": pyreadstat.read_xport,
}


def read_labelled(path: Path, spec: Spec, catalog: Path | None = None) -> Table:
    """SAS keeps its value labels apart, in a `catalog`."""
    read = _READERS[path.suffix.lower()]
    options = {"encoding": spec.data.encoding} if spec.data.encoding else {}
    try:
        about = read(path, metadataonly=True, **options)[1]
        stored = {
            name: about.column_names[at] for name, at in locate(about.column_names, spec).items()
        }
        limits.enforce(about.number_rows or 0, limits.ROWS, "rows")
        limits.enforce(
            (about.number_rows or 0) * len(stored), limits.CELLS, "cells in the columns used"
        )
        frame, about = read(path, usecols=list(stored.values()), **options)
        formats = (pyreadstat.read_sas7bcat(catalog)[1] if catalog else about).value_labels
    except (ReadstatError, PyreadstatError, UnicodeError, OverflowError) as error:
        raise InputError(
            f"{path.name} cannot be read as a {path.suffix} file: {str(error)[:200]}"
        ) from None
    labels = {
        name: formats.get(about.variable_to_label.get(column), {})
        for name, column in stored.items()
    }
    return Table({name: frame[column] for name, column in stored.items()}, labels=labels)
