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
        if path.is_file() and "__pycache__" not in path.parts and not _is_litter(path)
    ]
    return hashlib.sha256(b"".join(sorted(file_hashes))).hexdigest()


def _is_litter(path: Path) -> bool:
    return path.name.startswith(".") or path.name.lower() in ("thumbs.db", "desktop.ini")


def processor() -> str:
    """Name the system, the vector instructions and BLAS's kernels, which decide how sums round."""
    import numpy as np
    from threadpoolctl import threadpool_info

    instructions = np.show_config("dicts")["SIMD Extensions"].get("found", [])
    kernels = {library.get("architecture") for library in threadpool_info()} - {None}
    return " ".join([platform.system(), platform.machine(), *instructions, *sorted(kernels)])


def installed() -> dict[str, object]:
    """Return what identifies this environment: the code's digest and the packages' versions."""
    return {"code": code_digest(), "versions": versions()}


def describe(packages: Mapping[str, str]) -> str:
    return ", ".join(f"{name} {release}" for name, release in packages.items())
