"""Files and folders that are not the table that they seem to be."""

import re
from pathlib import Path, PurePath

from equipoise.errors import InputError

_EXPORT = "Save the table as Parquet or CSV."
_ENDING = "Give it that format's usual ending, and do not compress it."
R_FILE = "an R data file", "In R, save the table with arrow::write_parquet or write.csv."
# How a file starts, what it then is, and what to do.
_SIGNATURES = {
    rb"RD[ABX][23]\n|[ABX]\n(\x00{3}[\x02\x03]|[23]\n\d{6}\n)": R_FILE,
    rb"ARROW1|FEA1": ("a Feather file", _EXPORT),
    rb"SQLite format 3|.{8}DUCK.\x00": ("a database", _EXPORT),
    rb"\x80[\x02-\x05]": ("a Python pickle", _EXPORT),
    rb"\x89HDF|MATLAB \d": ("an HDF5 or MATLAB file", _EXPORT),
    rb"%PDF-": ("a PDF", _EXPORT),
    rb"PAR1\x15": ("a Parquet file", _ENDING),
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": ("a workbook or an archive", f"{_EXPORT} Or mend its ending."),
    rb"\$FL[23]@|<stata_dta>|HEADER RECORD\*{7}": ("a Stata, SPSS or SAS file", _ENDING),
    rb"\x1f\x8b\x08": ("compressed", "Add .gz to its name."),
    rb"(?i)\s*<(!doctype|html|\?xml|table)": ("a web page or XML", _EXPORT),
    rb'\s*\[?\s*\{\s*"[^"]*"\s*:': ("JSON", _EXPORT),
    rb"version https://git-lfs": ("a pointer of Git LFS", "Run `git lfs pull`."),
}
# Beside its live rows, such a folder keeps those that were deleted or replaced.
_LOGS = {
    "_delta_log": "a Delta Lake table",
    ".hoodie": "a Hudi table",
    "metadata/*.metadata.json": "an Iceberg table",
    "_spark_metadata": "the output of a Spark stream",
    "_temporary/*/*": "a Spark job that has not finished",
}


def require_text(content: bytes) -> None:
    for start, (what, remedy) in _SIGNATURES.items():
        if re.match(start, content[:300], re.DOTALL):
            raise InputError(f"The file is {what}, not a text table. {remedy}")


def require_plain_folder(folder: Path) -> None:
    for log, what in _LOGS.items():
        if any(folder.glob(log)) or any(folder.parent.glob(log)):
            raise InputError(
                f"{folder.name} is, or is part of, {what}, whose files may hold rows that were "
                "deleted or replaced. Export its current rows as Parquet."
            )


def is_stray(path: PurePath) -> bool:
    """What a system or a writer leaves beside the data, by its path inside the folder."""
    hidden = any(part.startswith((".", "_", "~$")) and "=" not in part for part in path.parts)
    return hidden or path.name.lower() in ("thumbs.db", "desktop.ini", "icon\r")
