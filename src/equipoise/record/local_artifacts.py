"""Finds a run's artifacts beside its SQLite store, even if the store has been moved or copied.

MLflow records an absolute address for each experiment and run, and has no call to change it. So
the store writes artifacts through this module, and `equipoise ui` loads it as an MLflow plug-in.
"""

import re

from mlflow.store.artifact.local_artifact_repo import LocalArtifactRepository

from equipoise.record import location


def repository(artifact_uri: str, **mlflow_options: str | None) -> LocalArtifactRepository:
    in_mlruns = re.fullmatch(r"file:.*/mlruns/([0-9a-f]{32}/artifacts)", artifact_uri)
    if in_mlruns and not location.server() and location.artifact_root().exists():
        artifact_uri = (location.artifact_root() / in_mlruns[1]).as_uri()
    return LocalArtifactRepository(artifact_uri, **mlflow_options)
