"""The code and the packages that compute a result."""

import hashlib
import platform
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path

import equipoise

PACKAGE = Path(equipoise.__file__).resolve().parent

_COMPUTING = (
    "numpy", "scipy", "pandas", "pyarrow", "scikit-learn", "numba", "pandera", "matplotlib",
    "pyreadstat", "openpyxl", "xlrd", "beautifulsoup4", "duckdb", "python-calamine",
)  # fmt: skip


@cache
def versions() -> dict[str, str]:
    own = {"equipoise": equipoise.__version__, "python": platform.python_version()}
    return own | {name: version(name) for name in _COMPUTING}


@cache
def code() -> str:
    """A digest of the package's files."""
    contents = [
        hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).digest()
        for path in PACKAGE.rglob("*.*")
        if path.is_file() and "__pycache__" not in path.parts
    ]
    return hashlib.sha256(b"".join(sorted(contents))).hexdigest()


def installed() -> dict[str, object]:
    return {"code": code(), "versions": versions()}


def describe(packages: Mapping[str, str]) -> str:
    return ", ".join(f"{name} {release}" for name, release in packages.items())
