"""Says where runs are stored, without the seconds that importing MLflow takes."""

import os
from pathlib import Path
from urllib.parse import quote, unquote

from equipoise.errors import without_secrets
from equipoise.study import files

_SQLITE = "sqlite:///"


def tracking_uri() -> str:
    """Return the address of a store that other studies may share, or "" for the study's own."""
    return os.environ.get("MLFLOW_TRACKING_URI", "")


def server() -> str:
    """Return the address of an MLflow or database server, or "" if the store is a SQLite file."""
    return "" if tracking_uri().startswith(_SQLITE) else tracking_uri()


def database() -> Path:
    """Return the SQLite file. A relative path starts at the study's folder."""
    path = "" if server() else unquote(tracking_uri().removeprefix(_SQLITE).partition("?")[0])
    return files.home() / (path or "mlflow.db")


def artifact_root() -> Path:
    """Return the folder of the runs' artifacts. It is beside the database, and moves with it."""
    return database().with_name("mlruns")


def has_store() -> bool:
    return bool(server()) or database().exists()


def sqlite_uri(path: Path) -> str:
    return _SQLITE + quote(path.as_posix(), safe="/:")


def store_name() -> str:
    """Name the store for a message, without its password."""
    return without_secrets(tracking_uri() or database().name)
