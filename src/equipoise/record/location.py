"""Where runs are stored, known without the seconds that importing MLflow takes."""

import os
import re
from pathlib import Path
from urllib.parse import quote

from equipoise import files


def server() -> str | None:
    return os.environ.get("MLFLOW_TRACKING_URI") or None


def database() -> Path:
    return files.home() / "mlflow.db"


def artifacts() -> Path:
    return files.home() / "mlruns"


def has_store() -> bool:
    return bool(server()) or database().exists()


def sqlite_uri(path: Path) -> str:
    return f"sqlite:///{quote(path.as_posix(), safe='/:')}"


def describe() -> str:
    """For messages: without a password."""
    return re.sub(r"//[^/]*@", "//", server() or database().name)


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
