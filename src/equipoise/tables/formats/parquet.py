"""A Parquet file, or a folder of parts."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds

from equipoise.errors import InputError
from equipoise.spec.model import ORIGIN, Spec
from equipoise.tables.cells import from_arrow
from equipoise.tables.formats.disguises import is_stray, require_plain_folder
from equipoise.tables.labels import whole_numbers
from equipoise.tables.table import Table, gathered, locate


def read_parquet(path: Path, spec: Spec) -> Table:
    with _readable(path):
        dataset, keys = _open(path.resolve())
        header, rows = dataset.schema.names, dataset.count_rows()
    stored = {name: header[at] for name, at in locate(header, spec).items()}
    # Parquet itself keeps categories only if they are text.
    described = (dataset.schema.pandas_metadata or {}).get("columns", ())
    coded = {column["name"] for column in described if column["pandas_type"] == "categorical"}

    def typed(column: str, values: pd.Series) -> pd.Series:
        if column in coded:
            return values.astype("category")
        return _key(values) if column in keys else values

    def read(names: tuple[str, ...]) -> dict[str, pd.Series]:
        with _readable(path):
            part = dataset.to_table(list(dict.fromkeys(stored[name] for name in names)))
            return {name: typed(stored[name], from_arrow(part[stored[name]])) for name in names}

    attributes = json.loads((dataset.schema.metadata or {}).get(b"PANDAS_ATTRS", "{}"))
    return Table(gathered(read, list(stored), rows, spec), origin=attributes.get(ORIGIN))


@contextmanager
def _readable(path: Path) -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path.name} cannot be read as Parquet: {str(error)[-300:]}") from None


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
