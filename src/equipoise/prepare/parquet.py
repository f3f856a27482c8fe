"""A Parquet file, or a folder of parts."""

import json
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds

from equipoise import limits
from equipoise.errors import InputError
from equipoise.prepare.cells import from_arrow
from equipoise.prepare.disguises import is_stray, require_plain_folder
from equipoise.prepare.labels import whole_numbers
from equipoise.prepare.table import Table, locate
from equipoise.spec.model import ORIGIN, Spec


def read_parquet(path: Path, spec: Spec) -> Table:
    try:
        dataset, keys = _open(path.resolve())
        header, rows = dataset.schema.names, dataset.count_rows()
        stored = {name: header[at] for name, at in locate(header, spec).items()}
        limits.enforce(rows, limits.ROWS, "rows")
        limits.enforce(rows * len(stored), limits.CELLS, "cells in the columns used")
        # A few columns at a time: each read has a cost, and Arrow's copy is freed after it.
        columns, named, step = (
            dict[str, pd.Series](),
            list(stored.items()),
            1 + 5_000_000 // max(rows, 1),
        )
        for part in (dict(named[first : first + step]) for first in range(0, len(named), step)):
            read = dataset.to_table(list(dict.fromkeys(part.values())))
            columns |= {name: from_arrow(read[at]) for name, at in part.items()}
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path.name} cannot be read as Parquet: {str(error)[-300:]}") from None
    # Parquet itself keeps categories only if they are text.
    described = (dataset.schema.pandas_metadata or {}).get("columns", ())
    coded = {column["name"] for column in described if column["pandas_type"] == "categorical"}
    for name, column in stored.items():
        if column in coded:
            columns[name] = columns[name].astype("category")
        elif column in keys:
            columns[name] = _key(columns[name])
    attributes = json.loads((dataset.schema.metadata or {}).get(b"PANDAS_ATTRS", "{}"))
    return Table(columns, origin=attributes.get(ORIGIN))


def _open(path: Path) -> tuple[ds.Dataset, list[str]]:
    """Also returns the columns that are spelt in the folders' names."""
    # Spark's timestamps would overflow in nanoseconds after the year 2262.
    kind, parts, keys = ds.ParquetFileFormat(coerce_int96_timestamp_unit="us"), [path], []
    if path.is_dir():
        require_plain_folder(path)
        inside = [part.relative_to(path) for part in sorted(path.rglob("*")) if part.is_file()]
        inside = [part for part in inside if not is_stray(part)]
        keys = [name.partition("=")[0] for at in inside for name in at.parent.parts if "=" in name]
        parts, keys = [path / part for part in inside], list(dict.fromkeys(keys))
    if not parts:
        raise InputError(f"The folder {path.name} holds no table.")
    names = pa.schema(dict.fromkeys(keys, pa.large_string()))
    options = {"format": kind, "partition_base_dir": str(path)}
    options["partitioning"] = ds.partitioning(names, flavor="hive") if keys else None
    # Left to itself, Arrow forces every part into the first one's types.
    fragments = ds.dataset(list(map(str, parts)), format=kind).get_fragments()
    schema = pa.unify_schemas(
        [at.physical_schema for at in fragments], promote_options="permissive"
    )
    keys = [key for key in keys if key not in schema.names]
    schema = pa.schema([*schema, *map(names.field, keys)], schema.metadata)
    return ds.dataset(list(map(str, parts)), schema, **options), keys


def _key(text: pd.Series) -> pd.Series:
    """A number only if that changes no spelling: 01 is a code."""
    known = text.dropna()
    if known.str.fullmatch(r"-?(0|[1-9]\d*)\.\d+").all():
        return text.astype("Float64")
    whole = whole_numbers(known)
    return whole.astype("Int64").reindex(text.index) if whole.dtype.kind == "i" else text
