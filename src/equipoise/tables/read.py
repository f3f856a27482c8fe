"""Opening a user's table, whatever holds it."""

import os
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from equipoise.errors import InputError
from equipoise.spec import limits
from equipoise.spec.model import ORIGIN, Spec
from equipoise.tables.formats.disguises import R_FILE, is_stray
from equipoise.tables.formats.parquet import read_parquet
from equipoise.tables.table import Table, admit, locate

Source: TypeAlias = pd.DataFrame | str | os.PathLike[str]


def read_table(source: Source, spec: Spec) -> Table:
    if isinstance(source, pd.DataFrame):
        return _from_frame(source, spec)
    if not isinstance(source, str | os.PathLike):
        raise InputError(
            f"The table must be a pandas DataFrame or a path, not {type(source).__name__}."
        )
    path = Path(source)
    if not path.exists():
        raise InputError(f"There is no file {path}.")
    try:
        return _read_folder(path, spec) if path.is_dir() else _read_file(path, spec)
    except PermissionError:
        raise InputError(
            f"{path} cannot be opened: permission is denied, or another program has locked it."
        ) from None


def _read_file(path: Path, spec: Spec) -> Table:
    ending = path.suffix.lower()
    if ending in (".parquet", ".pq"):
        return read_parquet(path, spec)
    if ending in (".xlsx", ".xlsm", ".xls"):
        from equipoise.tables.formats.excel import read_excel

        return read_excel(path, spec)
    if ending in (".dta", ".sav", ".zsav", ".por", ".sas7bdat", ".xpt"):
        from equipoise.tables.formats.labelled import read_labelled

        return read_labelled(path, spec)
    if ending in (".rds", ".rda", ".rdata"):
        raise InputError(f"{path.name} is {R_FILE[0]}. {R_FILE[1]}")
    from equipoise.tables.formats import archives, delimited

    if ending in archives.OPENERS:
        return delimited.read_delimited(archives.measured(path), spec)
    limits.enforce(path.stat().st_size, limits.TEXT_BYTES, "bytes of text", "Save it as Parquet.")
    return delimited.read_delimited(lambda: path.open("rb"), spec)


def _read_folder(path: Path, spec: Spec) -> Table:
    """Parquet parts, or one SAS table with its catalog of value labels."""
    inside = [part for part in path.iterdir() if not is_stray(part.relative_to(path))]
    inside.sort(key=lambda part: part.suffix.lower())
    if [part.suffix.lower() for part in inside] != [".sas7bcat", ".sas7bdat"]:
        return read_parquet(path, spec)
    from equipoise.tables.formats.labelled import read_labelled

    return read_labelled(inside[1], spec, catalog=inside[0])


def _from_frame(frame: pd.DataFrame, spec: Spec) -> Table:
    if spec.data.id and spec.data.id in frame.index.names and spec.data.id not in frame.columns:
        frame = frame.reset_index(spec.data.id)
    positions = locate(list(frame.columns), spec)
    admit(len(frame), len(positions), spec)
    columns = {name: frame.iloc[:, at].reset_index(drop=True) for name, at in positions.items()}
    return Table(columns, origin=frame.attrs.get(ORIGIN))
