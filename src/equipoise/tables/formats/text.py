"""A text file of any size as UTF-8."""

import codecs
import io
import os
from collections.abc import Callable
from dataclasses import dataclass
from typing import IO

import pyarrow as pa
from bs4 import UnicodeDammit

from equipoise.errors import InputError
from equipoise.numerics import memory
from equipoise.numerics.scratch import Scratch, writing
from equipoise.spec import limits
from equipoise.tables.formats.disguises import require_text
from equipoise.tables.table import ROWS_ABOVE_HEADER

Opener = Callable[[], IO[bytes]]

_BLOCK = 8 * 2**20
_COPIES = 6  # of its size, that a text takes in memory until it is parsed


@dataclass(frozen=True)
class Text:
    file: pa.NativeFile
    lines: int
    notes: tuple[str, ...]
    scratch: Scratch | None  # where it lies, if it is too large to hold


def as_utf8(opener: Opener, encoding: str | None) -> Text:
    size, lines, sample = _survey(opener)
    # It takes a byte-order mark, then the first encoding that fits; we accept none of its guesses.
    told = UnicodeDammit(sample, [encoding] if encoding else [], user_encodings=["utf-8", "cp1252"])
    found = told.original_encoding or ""
    unreadable = InputError(
        f"The file is not text in {encoding or 'Unicode or cp1252'}. "
        "Set data.encoding to its encoding, such as cp1251 or shift_jis, or save it as UTF-8."
    )
    if not (found == encoding.lower() if encoding else found.startswith(("utf-", "cp1252"))):
        raise unreadable
    scratch = Scratch() if memory.LIBRARIES + _COPIES * size > memory.budget() else None
    with (
        writing(scratch),
        io.TextIOWrapper(opener(), found, newline="") as text,
        pa.OSFile(os.fspath(scratch), "w") if scratch else pa.BufferOutputStream() as sink,
    ):
        try:
            sink.write(text.read(1).removeprefix("\ufeff").encode())
            while block := text.read(_BLOCK):
                sink.write(block.encode())
        except UnicodeError:
            raise unreadable from None
        file = pa.OSFile(os.fspath(scratch)) if scratch else pa.BufferReader(sink.getvalue())
    note = "The file was read as cp1252. If its labels look wrong, set data.encoding."
    return Text(file, lines, (note,) * (found == "cp1252" and not encoding), scratch)


def _survey(opener: Opener) -> tuple[int, int, bytes]:
    """Its bytes and lines; and the first block of whole lines that can tell its encoding."""
    size, lines, sample = 0, 0, b""
    with io.BufferedReader(opener()) as file:  # type: ignore[type-var]
        require_text(file.peek(300))
        while block := file.read(_BLOCK) + file.readline(_BLOCK):
            size, lines = size + len(block), lines + (block.count(b"\n") or block.count(b"\r"))
            limits.enforce(lines - ROWS_ABOVE_HEADER - 1, limits.ROWS, "rows")
            sample = block if sample.isascii() and block.strip() else sample
    if not sample:
        raise InputError("The file is empty.")
    if len(sample) == 2 * _BLOCK:  # no line feed ended it, so it may end inside a character
        sample = sample[: sample.rfind(b"\r") + 1]
    if sample.startswith(codecs.BOM_UTF16_LE) and len(sample) % 2:
        sample += b"\0"  # the second byte of its last line feed
    return size, lines, sample
