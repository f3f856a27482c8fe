"""Compressed files. Each is unpacked once to measure it, since it may misstate its size."""

import bz2
import gzip
import lzma
import zipfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any

import pyarrow as pa

from equipoise.errors import InputError, listing, quoted
from equipoise.spec import limits
from equipoise.tables.formats.non_tables import is_stray


def _open_only_member(path: Path) -> IO[bytes]:
    with zipfile.ZipFile(path) as archive:
        files = [member.filename for member in archive.infolist() if not member.is_dir()]
        tables = [name for name in files if not is_stray(PurePosixPath(name))] or files
        if len(tables) != 1:
            raise InputError(
                f"{path.name} must hold one table, but holds {len(tables)} files: "
                f"{listing(map(quoted, tables))}."
            )
        return archive.open(tables[0])


OPENERS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zst": partial(pa.input_stream, compression="zstd"),
    ".zip": _open_only_member,
}


def checked_opener(path: Path) -> Callable[[], IO[bytes]]:
    """Check that the text is whole and within the limits, and return a function that opens it."""
    opener = partial(OPENERS[path.suffix.lower()], path)
    with _refusing_bad_archive(path):
        _unpacked_size(path, [opener()], limits.TEXT_BYTES)
    return opener


def workbook_size(path: Path) -> int:
    """Check that an .xlsx file is whole and within the limits, and return its unpacked bytes."""
    with _refusing_bad_archive(path), zipfile.ZipFile(path) as archive:
        return _unpacked_size(path, map(archive.open, archive.infolist()), limits.WORKBOOK_BYTES)


def _unpacked_size(path: Path, members: Iterable[IO[bytes]], limit: int) -> int:
    """Count the members' bytes without keeping them, and refuse a decompression bomb."""
    limit = min(limit, max(limits.UNPACKED_FREELY, limits.UNPACKED_RATIO * path.stat().st_size))
    size = 0
    for member in members:
        with member:
            while block := member.read(2**22):
                size += len(block)
                if size > limit:
                    raise InputError(
                        f"{path.name} unpacks to over {limit // 2**20:,} MB, the limit for a file "
                        "of its kind and size. Save the table as Parquet."
                    )
    return size


@contextmanager
def _refusing_bad_archive(path: Path) -> Iterator[None]:
    damaged = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
    try:
        yield
    except damaged as error:
        raise InputError(
            f"{path.name} cannot be unpacked ({str(error)[:100]}). It is cut short, has a "
            f"password, or is not a {path.suffix} file."
        ) from None
