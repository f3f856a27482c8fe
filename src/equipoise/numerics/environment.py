"""The code and the packages that compute a result."""

import hashlib
import platform
from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from pathlib import Path

import equipoise

PACKAGE = Path(equipoise.__file__).resolve().parent

_PACKAGES_THAT_AFFECT_RESULTS = (
    "numpy", "scipy", "pandas", "pyarrow", "scikit-learn", "numba", "pandera", "matplotlib",
    "pyreadstat", "openpyxl", "xlrd", "beautifulsoup4", "duckdb", "python-calamine",
)  # fmt: skip


@cache
def versions() -> dict[str, str]:
    packages = {name: version(name) for name in _PACKAGES_THAT_AFFECT_RESULTS}
    return {"equipoise": equipoise.__version__, "python": platform.python_version(), **packages}


@cache
def code_digest() -> str:
    """Return a hash of the contents of this package's files."""
    file_hashes = [
        hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).digest()
        for path in PACKAGE.rglob("*.*")
        if path.is_file() and "__pycache__" not in path.parts
    ]
    return hashlib.sha256(b"".join(sorted(file_hashes))).hexdigest()


def processor() -> str:
    """Name the system and the processor's vector instructions, which decide how sums round."""
    import numpy as np

    instructions = np.show_config("dicts")["SIMD Extensions"].get("found", [])
    return " ".join([platform.system(), platform.machine(), *instructions])


def installed() -> dict[str, object]:
    """Return what identifies this environment: the code's digest and the packages' versions."""
    return {"code": code_digest(), "versions": versions()}


def describe(packages: Mapping[str, str]) -> str:
    return ", ".join(f"{name} {release}" for name, release in packages.items())
