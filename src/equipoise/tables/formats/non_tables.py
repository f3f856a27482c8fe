"""Recognising the files and folders that cannot be read as a table, to refuse them by name."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePath

from equipoise.errors import EquipoiseError, InputError

_EXPORT = "Save the table as Parquet or CSV."
_RENAME = "Give it that format's usual ending, and do not compress it."
EXPORT_FROM_R = "In R, save the table with arrow::write_parquet or write.csv."
# The pattern of a file's first bytes -> what the file is, and what the analyst can do.
_SIGNATURES = {
    rb"RD[ABX][23]\n|[ABX]\n(\x00{3}[\x02\x03]|[23]\n\d{6}\n)": ("an R data file", EXPORT_FROM_R),
    rb"ARROW1|FEA1": ("a Feather file", _EXPORT),
    rb"SQLite format 3|.{8}DUCK.\x00": ("a database", _EXPORT),
    rb"\x80[\x02-\x05]": ("a Python pickle", _EXPORT),
    rb"\x89HDF|MATLAB \d": ("an HDF5 or MATLAB file", _EXPORT),
    rb"%PDF-": ("a PDF", _EXPORT),
    rb"PAR1\x15": ("a Parquet file", _RENAME),
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": ("a workbook or an archive", f"{_EXPORT} Or mend its ending."),
    rb"\$FL[23]@|<stata_dta>|HEADER RECORD\*{7}": ("a Stata, SPSS or SAS file", _RENAME),
    rb"\x1f\x8b\x08": ("compressed", "Add .gz to its name."),
    rb"(?i)\s*<(!doctype|html|\?xml|table)": ("a web page or XML", _EXPORT),
    rb'\s*\[?\s*\{\s*"[^"]*"\s*:': ("JSON", _EXPORT),
    rb"version https://git-lfs": ("a pointer of Git LFS", "Run `git lfs pull`."),
}
# A folder with one of these logs keeps deleted or replaced rows beside its current ones.
_TRANSACTION_LOGS = {
    "_delta_log": "a Delta Lake table",
    ".hoodie": "a Hudi table",
    "metadata/*.metadata.json": "an Iceberg table",
    "_spark_metadata": "the output of a Spark stream",
    "_temporary/*/*": "a Spark job that has not finished",
}


@contextmanager
def refusing_damage(path: Path, kind: str, *errors: type[Exception]) -> Iterator[None]:
    """Turn the `errors` by which a library reports a damaged file into a message that names it."""
    try:
        yield
    except (EquipoiseError, MemoryError):
        raise
    except errors as error:
        raise InputError(f"{path.name} cannot be read as {kind}: {str(error)[-300:]}") from None


def require_text(first_bytes: bytes) -> None:
    for signature, (kind, remedy) in _SIGNATURES.items():
        if re.match(signature, first_bytes[:300], re.DOTALL):
            raise InputError(f"The file is {kind}, not a text table. {remedy}")


def refuse_versioned_folder(folder: Path) -> None:
    for log, kind in _TRANSACTION_LOGS.items():
        if any(folder.glob(log)) or any(folder.parent.glob(log)):
            raise InputError(
                f"{folder.name} is, or is part of, {kind}, whose files may hold rows that were "
                "deleted or replaced. Export its current rows as Parquet."
            )


def is_stray(path: PurePath) -> bool:
    """Tell from its path inside a folder whether a file is clutter, such as .DS_Store."""
    hidden = any(part.startswith((".", "_", "~$")) and "=" not in part for part in path.parts)
    return hidden or path.name.lower() in ("thumbs.db", "desktop.ini", "icon\r")
