"""Compressed files. Their unpacked size is measured, never taken on trust, before any is kept."""

import bz2
import gzip
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import pyarrow as pa

from equipoise.core import footprint
from equipoise.errors import InputError, listing, quoted
from equipoise.numerics import memory
from equipoise.spec import limits
from equipoise.tables.formats.disguises import is_stray

_DAMAGED = zlib.error, lzma.LZMAError, zipfile.BadZipFile
OPENERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": lambda path: pa.input_stream(path, compression="zstd"),
    ".zip": lambda path: _only_member(path),
}


def measured(path: Path) -> Callable[[], Any]:
    """What opens the unpacked text, once that is known to be whole and within the limits."""
    opener = partial(OPENERS[path.suffix.lower()], path)
    with _intact(path):
        _measure(path, iter([opener()]), limits.TEXT_BYTES)
    return opener


def check_workbook(path: Path) -> None:
    with _intact(path), zipfile.ZipFile(path) as archive:
        size = _measure(path, map(archive.open, archive.infolist()), limits.WORKBOOK_BYTES)
    what = f"A workbook cannot be read in partitions, and {path.name} needs"
    footprint.require_bytes(memory.LIBRARIES + 4 * size, what, "save it as CSV or Parquet")


def _only_member(path: Path) -> Any:
    with zipfile.ZipFile(path) as archive:
        names = [member.filename for member in archive.infolist() if not member.is_dir()]
        names = [name for name in names if not is_stray(PurePosixPath(name))] or names
        if len(names) != 1:
            raise InputError(
                f"{path.name} must hold one table, but holds {len(names)} files: "
                f"{listing(map(quoted, names))}."
            )
        return archive.open(names[0])


def _measure(path: Path, streams: Iterator[Any], most: int) -> int:
    most = min(most, max(limits.UNPACKED_FREELY, limits.UNPACKED_RATIO * path.stat().st_size))
    size = 0
    for stream in streams:
        with stream:
            while block := stream.read(2**22):
                size += len(block)
                if size > most:
                    raise InputError(
                        f"{path.name} unpacks to over {most // 2**20:,} MB, the limit for a file "
                        "of its kind and size. Save the table as Parquet."
                    )
    return size


@contextmanager
def _intact(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, RuntimeError, *_DAMAGED) as error:
        raise InputError(
            f"{path.name} cannot be unpacked ({str(error)[:100]}). It is cut short, has a "
            f"password, or is not a {path.suffix} file."
        ) from None
