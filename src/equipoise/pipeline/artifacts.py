"""Artifacts as files, by their ending.

An `.npz` file holds one of the core's frozen types: its arrays, and the rest as JSON. Unlike a
pickle it can name no code but this package's dataclasses, and reading it needs NumPy alone.
"""

import io
import json
import struct
import zipfile
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import IO, Any

import numpy as np
from numpy.lib.npyio import NpzFile

from equipoise.core import Estimates, Profile, Titles, Verdicts
from equipoise.core.document import Document
from equipoise.errors import EquipoiseError
from equipoise.numerics import memory
from equipoise.numerics.stored import Column, Columns, Stored
from equipoise.study import files

# A zip member's header and its field of 64-bit sizes, in bytes; and the tag of a field of padding.
_HEADER, _ZIP64, _ALIGNMENT = 30, 20, 0xD935
_DOCUMENTS: dict[Path, type[Document]] = {
    files.VERDICT: Verdicts,
    files.PROFILE: Profile,
    files.EFFECT: Estimates,
    files.TITLES: Titles,
}


def save(path: Path, content: Any) -> None:
    if path in _DOCUMENTS:
        files.write_document(path, content)
        return
    with files.replacing(path) as partial, partial.open("wb") as file:
        if path.suffix == ".parquet":
            content.to_parquet(
                file, index=False, compression=None if path == files.SIMULATED else "snappy"
            )
        else:
            arrays: list[Column] = []
            tree = np.frombuffer(json.dumps(_packed(content, arrays)).encode(), dtype=np.uint8)
            _write_aligned(
                file, {f"arr_{at}": own for at, own in enumerate(arrays)} | {"tree": tree}
            )


def load(path: Path) -> Any:
    try:
        if path in _DOCUMENTS:
            return files.read_document(path, _DOCUMENTS[path])
        with np.load(path) as stored:
            return _unpacked(json.loads(stored["tree"].tobytes()), stored, path)
    except (ValueError, KeyError, EOFError, zipfile.BadZipFile):
        raise EquipoiseError(
            f"{path} is not as its stage wrote it. Run `dvc repro --force`."
        ) from None


def _write_aligned(file: IO[bytes], arrays: Mapping[str, Column]) -> None:
    """`np.savez`, with each array padded to a multiple of 64 bytes so that it can be mapped."""
    with zipfile.ZipFile(file, "w") as archive:
        for name, values in arrays.items():
            member = zipfile.ZipInfo(f"{name}.npy")
            padding = -(file.tell() + _HEADER + len(member.filename) + _ZIP64 + 4) % 64
            member.extra = struct.pack("<HH", _ALIGNMENT, padding) + bytes(padding)
            with archive.open(member, "w", force_zip64=True) as stream:
                np.lib.format.write_array(
                    stream, values() if callable(values) else values, allow_pickle=False
                )


def _in_place(path: Path, member: zipfile.ZipInfo) -> Stored:
    with path.open("rb") as file:
        file.seek(member.header_offset + _HEADER - 4)
        file.seek(sum(struct.unpack("<HH", file.read(4))), io.SEEK_CUR)  # its name and extra field
        np.lib.format.read_magic(file)
        [size], _, dtype = np.lib.format.read_array_header_1_0(file)
        return Stored(path.resolve(), file.tell(), dtype, size, range(size))


def _packed(value: Any, arrays: list[Column]) -> Any:
    """A scalar or list as itself; anything else as an object with one key, which says what."""
    if isinstance(value, Columns):
        return {"columns": {name: _packed(own, arrays) for name, own in value.entries.items()}}
    if isinstance(value, np.ndarray | Stored):
        arrays.append(value)
        return {"array": f"arr_{len(arrays) - 1}"}
    if isinstance(value, list | tuple):
        return [_packed(item, arrays) for item in value]
    if isinstance(value, dict):
        return {"dict": {key: _packed(item, arrays) for key, item in value.items()}}
    if is_dataclass(value) or isinstance(value, Document):
        names = [at.name for at in fields(value)] if is_dataclass(value) else dict(value)
        own = {name: getattr(value, name) for name in names}
        return {f"{type(value).__module__}:{type(value).__name__}": _packed(own, arrays)}
    if hasattr(value, "to_frame"):  # the ids, which may have any of pandas' types
        stored = value.to_frame("id").to_parquet(index=False, compression=None)
        return {"series": _packed(np.frombuffer(stored, dtype=np.uint8), arrays)}
    return value


def _unpacked(tree: Any, arrays: NpzFile, path: Path) -> Any:
    if not isinstance(tree, dict):
        return [_unpacked(item, arrays, path) for item in tree] if isinstance(tree, list) else tree
    [(kind, inside)] = tree.items()
    if kind == "array":
        return arrays[inside]
    if kind == "columns":
        assert arrays.zip
        members = {name: arrays.zip.getinfo(f"{own['array']}.npy") for name, own in inside.items()}
        rows = max((member.file_size // 8 for member in members.values()), default=0)
        if memory.partitioned(rows, len(members)):
            return Columns({name: _in_place(path, member) for name, member in members.items()})
        return Columns({name: arrays[own["array"]] for name, own in inside.items()})
    if kind == "dict":
        return {key: _unpacked(item, arrays, path) for key, item in inside.items()}
    if kind == "series":
        import pandas as pd

        return pd.read_parquet(io.BytesIO(_unpacked(inside, arrays, path)))["id"]
    made = resolve_name(kind) if kind.startswith("equipoise.") else None
    if not (isinstance(made, type) and (is_dataclass(made) or issubclass(made, Document))):
        raise ValueError(kind)
    return made(**_unpacked(inside, arrays, path))
