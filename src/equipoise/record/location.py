"""Where runs are stored, known without the seconds that importing MLflow takes."""

import os
from pathlib import Path
from urllib.parse import quote, unquote

from equipoise.errors import without_secrets
from equipoise.study import files

_SQLITE = "sqlite:///"


def shared() -> str | None:
    return os.environ.get("MLFLOW_TRACKING_URI") or None


def server() -> str | None:
    """A store that is not a file."""
    return None if (shared() or "").startswith(_SQLITE) else shared()


def database() -> Path:
    """A relative path starts at the study, also from an experiment's temporary copy."""
    named = "" if server() else unquote((shared() or "").removeprefix(_SQLITE).partition("?")[0])
    return files.home() / (named or "mlflow.db")


def artifacts() -> Path:
    """Unless an MLflow server holds them. Beside the database, they move with it."""
    return database().with_name("mlruns")


def lock() -> Path:
    return database().with_name(f"{database().name}.lock")


def has_store() -> bool:
    return bool(server()) or database().exists()


def sqlite_uri(path: Path) -> str:
    return f"sqlite:///{quote(path.as_posix(), safe='/:')}"


def describe() -> str:
    """For messages: without a password."""
    return without_secrets(shared() or database().name)


def settings() -> dict[str, str]:
    """MLflow's environment: it calls out to nobody, and gives up on a dead server in seconds."""
    defaults = {
        "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
        "MLFLOW_HTTP_REQUEST_TIMEOUT": "20",
        "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    }
    return {key: os.environ.get(key, value) for key, value in defaults.items()} | {
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "MLFLOW_MODEL_CATALOG_URI": "",
        "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
        "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    }


def outbox() -> Path:
    return files.home() / files.STATE / "outbox"
