"""Artifacts as files, by their ending.

An `.npz` file holds one of the core's frozen types: its arrays, and the rest as JSON. Unlike a
pickle it can name no code but this package's dataclasses, and reading it needs NumPy alone.
"""

import io
import json
import zipfile
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np

from equipoise import files
from equipoise.core import Estimates, Profile, Titles, Verdicts
from equipoise.core.document import Document
from equipoise.errors import EquipoiseError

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
            arrays: list[np.ndarray] = []
            tree = json.dumps(_packed(content, arrays)).encode()
            np.savez(file, *arrays, tree=np.frombuffer(tree, dtype=np.uint8))


def load(path: Path) -> Any:
    try:
        if path in _DOCUMENTS:
            return files.read_document(path, _DOCUMENTS[path])
        with np.load(path) as stored:
            return _unpacked(json.loads(stored["tree"].tobytes()), stored)
    except (ValueError, KeyError, EOFError, zipfile.BadZipFile):
        raise EquipoiseError(
            f"{path} is not as its stage wrote it. Run `dvc repro --force`."
        ) from None


def _packed(value: Any, arrays: list[np.ndarray]) -> Any:
    """A scalar or list as itself; anything else as an object with one key, which says what."""
    if isinstance(value, np.ndarray):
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


def _unpacked(tree: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    if not isinstance(tree, dict):
        return [_unpacked(item, arrays) for item in tree] if isinstance(tree, list) else tree
    [(kind, inside)] = tree.items()
    if kind == "array":
        return arrays[inside]
    if kind == "dict":
        return {key: _unpacked(item, arrays) for key, item in inside.items()}
    if kind == "series":
        import pandas as pd

        return pd.read_parquet(io.BytesIO(_unpacked(inside, arrays)))["id"]
    made = resolve_name(kind) if kind.startswith("equipoise.") else None
    if not (isinstance(made, type) and (is_dataclass(made) or issubclass(made, Document))):
        raise ValueError(kind)
    return made(**_unpacked(inside, arrays))
