"""Expected failures, each with its exit status, and the phrases that their messages share."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, unquote

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


_INPUT_ROWS: ContextVar[Any] = ContextVar("input rows", default=None)
_SECRET_OPTION = r"(?i)(?:password|pwd|token|secret|key)(?:=|%3D)([^&;]+)"


class EquipoiseError(Exception):
    """A failure that the analyst can mend; its message says how."""

    status = 1


class InputError(EquipoiseError):
    """Bad data or bad parameters."""

    status = 2


class ResourceError(InputError):
    """The memory, the disk or the cluster does not serve. It says nothing about a design."""


class DesignError(EquipoiseError):
    """The design that was asked for does not exist on these data."""

    status = 3


class StoreError(EquipoiseError):
    """The MLflow store cannot be reached, read or written."""


class Withheld(EquipoiseError):
    """Ends a run whose verdict failed. In Python such a verdict is a result, not an exception."""

    status = 3


def quoted(value: object) -> str:
    """Users' text in a message: short, and with control characters spelt out."""
    text = str(value)
    return repr(text if len(text) <= 60 else text[:57] + "...")


def listing(items: Iterable[object], most: int = 6) -> str:
    shown = [str(item) for item in items]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


@contextmanager
def numbered_as(input_rows: Any) -> Iterator[None]:
    """While part of a table is read, `where` counts its rows as they are in the whole."""
    token = _INPUT_ROWS.set(input_rows)
    try:
        yield
    finally:
        _INPUT_ROWS.reset(token)


def where(mask: "ArrayLike") -> str:
    """Which rows, counted from 1 below the header. It never shows what they hold."""
    import numpy as np

    rows, input_rows = np.flatnonzero(mask), _INPUT_ROWS.get()
    rows = (rows if input_rows is None else input_rows[rows]) + 1
    if len(rows) == 1:
        return f"1 row (data row {rows[0]})"
    first = ", ".join(map(str, rows[:5])) + ", ..." * (len(rows) > 5)
    return f"{len(rows):,} rows (data rows {first})"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


def nearest(word: str, options: Iterable[str], cutoff: float = 0.0) -> str:
    """A sentence that suggests the option closest to `word`, or nothing."""
    close = get_close_matches(word[:200], list(options), n=1, cutoff=cutoff)
    return f" Did you mean {quoted(close[0])}?" if close else ""


def without_secrets(text: str) -> str:
    """A library's message may repeat the address or the credentials that it was given."""
    address = os.environ.get("MLFLOW_TRACKING_URI", "")
    secrets = re.findall(r"//[^:/]*:(.+)@", address) + re.findall(_SECRET_OPTION, address)
    secrets += [os.environ.get(f"MLFLOW_TRACKING_{name}", "") for name in ("PASSWORD", "TOKEN")]
    for secret in filter(None, secrets):
        for spelling in (secret, unquote(secret), quote(secret)):
            text = text.replace(spelling, "***")
    return re.sub(r"(?<=://)[^\s/]*@", "", text)


def as_failure(error: BaseException) -> EquipoiseError:
    """The machine's own refusals, such as a full disk, in a line."""
    if isinstance(error, EquipoiseError):
        return error
    cause = (
        "The memory ran out" if isinstance(error, MemoryError) else f"The system refused: {error}"
    )
    return EquipoiseError(f"{cause}. Mend that and run again; finished stages are kept.")
