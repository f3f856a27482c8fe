"""Stata, SPSS and SAS files, with their value labels and their declared missing codes."""

import mmap
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
import pyreadstat
from pyreadstat import PyreadstatError, ReadstatError

from equipoise.errors import InputError
from equipoise.numerics import memory
from equipoise.spec.model import Spec
from equipoise.spec.names import tidy
from equipoise.tables.table import Table, gathered, locate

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
    options = {"encoding": spec.data.encoding} if spec.data.encoding else {}
    opened = partial(_opened, _READERS[path.suffix.lower()], path, **options)
    about = opened(metadataonly=True)[1]
    stored = {name: about.column_names[at] for name, at in locate(about.column_names, spec).items()}
    promised, row_bytes = about.number_rows or 0, sum(about.variable_storage_width.values())
    if path.suffix.lower() == ".xpt":
        _require_whole_transport(path, row_bytes)

    def read(names: tuple[str, ...]) -> dict[str, pd.Series]:
        frame = opened(usecols=[stored[name] for name in names])[0]
        if len(frame) < promised:
            raise InputError(
                f"{path.name} is cut short: it has {len(frame):,} of {promised:,} rows."
            )
        # As a time of day, 30 hours would become 6. The file has them in seconds.
        if times := [at for at in frame if pd.api.types.infer_dtype(frame[at]) == "time"]:
            frame[times] = opened(usecols=times, disable_datetime_conversion=True)[0]
        return {name: frame[stored[name]] for name in names}

    # Each read is a pass over the whole file, so it takes as many columns as it can.
    rows = promised or path.stat().st_size // max(row_bytes, 1)
    columns = gathered(read, list(stored), rows, spec, at_once=memory.budget() / 400)
    formats = (_opened(pyreadstat.read_sas7bcat, catalog)[1] if catalog else about).value_labels
    sets = about.variable_to_label
    if catalog:
        formats = {sas_format(name): own for name, own in formats.items()}
        sets = {column: sas_format(name) for column, name in sets.items()}
    labels = {name: formats.get(sets.get(column), {}) for name, column in stored.items()}
    described = {
        name: tidy(about.column_names_to_labels.get(at) or "") for name, at in stored.items()
    }
    return Table(
        columns,
        labels=labels,
        titles={name: text for name, text in described.items() if text},
    )


def _opened(reader: Any, path: Path, **options: object) -> tuple[pd.DataFrame, Any]:
    try:
        return reader(path, **options)
    except (ReadstatError, PyreadstatError, UnicodeError, OverflowError) as error:
        raise InputError(
            f"{path.name} cannot be read as a {path.suffix} file: {str(error)[:200]}"
        ) from None


def sas_format(name: str) -> str:
    """A column states its format with a width, as in REGION8., and the catalog without."""
    return name.upper().rstrip("0123456789.")


def _require_whole_transport(path: Path, row_bytes: int) -> None:
    """A transport file states no row count. Its last 80-byte record is padded with spaces."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        start = content.find(b"HEADER RECORD*******OBS") + 80
        if content.find(b"HEADER RECORD*******MEMB", start) >= 0:
            raise InputError(f"{path.name} holds several tables. Export the one to analyse alone.")
        left = (len(content) - start) % max(row_bytes, 1)
        if len(content) % 80 or content[len(content) - left :].strip(b" \0"):
            raise InputError(f"{path.name} is cut short in the middle of a row. Copy it again.")
