"""Reads and writes the MLflow store. Other modules reach MLflow only through this one."""

import logging
import os
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from fnmatch import fnmatchcase
from functools import partial
from itertools import count, islice
from pathlib import Path
from typing import Any

from filelock import FileLock
from sqlalchemy import create_engine

from equipoise.errors import EquipoiseError, StoreError, without_secrets
from equipoise.record import location
from equipoise.record.entry import (
    COPY_OF,
    DATA,
    FINGERPRINT,
    LONGEST_NAME,
    Entry,
    Run,
    as_text,
    experiment_name,
    mlflow_params,
)
from equipoise.study import files

# These settings make MLflow give up on a dead server in seconds, and call out to nobody else.
os.environ.setdefault("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "2")
os.environ.setdefault("MLFLOW_HTTP_REQUEST_TIMEOUT", "20")
os.environ.setdefault("MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR", "1")
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["MLFLOW_MODEL_CATALOG_URI"] = ""
os.environ["MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT"] = "true"
os.environ["MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR"] = "false"

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag, ViewType
from mlflow.store.db.db_types import DATABASE_ENGINES

from equipoise.record import local_artifacts

logging.getLogger("mlflow").setLevel(logging.ERROR)
logging.getLogger("urllib3").setLevel(logging.ERROR)

_PAGE_SIZE = 1_000
_PACKAGE_OF_MODULE = {
    "MySQLdb": "mysqlclient", "psycopg2": "psycopg2-binary", "psycopg": "psycopg-binary psycopg",
    "botocore": "boto3", "google": "google-cloud-storage",
    "azure": "azure-storage-blob azure-identity",
}  # fmt: skip


class Store:
    def __init__(self, client: MlflowClient, artifact_root: Path | None) -> None:
        self._client = client
        self._artifact_root = artifact_root  # None when an MLflow server holds the artifacts

    def runs(
        self,
        tags: Mapping[str, str],
        deleted: bool = False,
        condition: Callable[[Run], bool] | None = None,
        last: int | None = None,
    ) -> list[Run]:
        """Return the runs with these tags, oldest first. A final % in a value matches any text.

        The values are not escaped, so they must be hashes or words of our own.
        """
        query = " and ".join(
            f"tags.`{key}` {'LIKE' if value.endswith('%') else '='} '{value}'"
            for key, value in tags.items()
        )
        newest = islice(filter(condition, self._search(query, deleted, last)), last)
        return sorted(newest, key=lambda run: (run.started, run.id))

    def with_id(self, prefix: str) -> list[Run]:
        """Return the runs whose id starts with these hexadecimal digits."""
        return list(self._search(f"attributes.run_id LIKE '{prefix}%'", deleted=True))

    def latest_experiment(self) -> str | None:
        """Return the id of the experiment that holds Equipoise's newest run."""
        ids = [experiment.experiment_id for experiment in _paged(self._client.search_experiments)]
        query = f"tags.`{DATA}` LIKE '%'"
        runs = self._client.search_runs(ids, query, max_results=1) if ids else []
        return runs[0].info.experiment_id if runs else None

    def _search(self, query: str, deleted: bool, page_size: int | None = None) -> Iterator[Run]:
        """Yield the runs that match, newest first, and fetch them a page at a time."""
        view = ViewType.ALL if deleted else ViewType.ACTIVE_ONLY
        experiment_is_active = {
            experiment.experiment_id: experiment.lifecycle_stage == "active"
            for experiment in _paged(partial(self._client.search_experiments, view))
        }
        if not experiment_is_active:
            return
        ids, page_size = list(experiment_is_active), min(page_size or _PAGE_SIZE, _PAGE_SIZE)
        for run in _paged(partial(self._client.search_runs, ids, query, view, page_size)):
            info = run.info
            run_is_active = info.lifecycle_stage == "active"
            yield Run(
                id=info.run_id,
                name=info.run_name,
                status=info.status,
                active=run_is_active and experiment_is_active[info.experiment_id],
                started=info.start_time,
                tags=run.data.tags,
                params=run.data.params,
                metrics=run.data.metrics,
            )

    def download(self, run: Run, folder: Path, only: str = "*") -> None:
        """Copy a run's artifacts to a new folder. Look beside the store first, as it may move."""
        folder.mkdir()
        for root in (location.artifact_root(), files.home() / "mlruns"):
            local = [*root.glob(f"{run.id}/artifacts"), *root.glob(f"*/{run.id}/artifacts")]
            if local:
                for path in filter(Path.is_file, local[0].glob(only)):
                    shutil.copyfile(path, folder / path.name)
                return
        if location.tracking_uri():
            for artifact in self._client.list_artifacts(run.id):
                if fnmatchcase(artifact.path, only):
                    self._client.download_artifacts(run.id, artifact.path, str(folder))

    def log(
        self,
        experiment: str,
        name: str,
        params: Mapping[str, str],
        metrics: Mapping[str, float],
        tags: Mapping[str, str],
        artifacts: Sequence[Path] = (),
        failed: bool = False,
        started: int | None = None,
    ) -> Run:
        """Log the one run with the fingerprint in `tags`, or finish it, and return it."""
        identity = {key: tags[key] for key in (FINGERPRINT, COPY_OF) if key in tags}
        existing = self.runs(identity)
        if not existing:
            experiment_id, name = self._experiment_id(experiment), as_text(name)[:LONGEST_NAME]
            self._client.create_run(experiment_id, started, identity, name)
            existing = self.runs(identity)
        # Two machines may have created it at once. Both then keep the same one.
        run, *duplicates = sorted(existing, key=lambda run: not run.complete)
        for duplicate in duplicates:
            self._client.delete_run(duplicate.id)
        if run.complete:
            return run
        unlogged = {key: value for key, value in metrics.items() if run.metrics.get(key) != value}
        self._client.log_batch(
            run.id,
            [Metric(key, value, run.started, 0) for key, value in unlogged.items()],
            [Param(key, value) for key, value in params.items()],
            [RunTag(key, value) for key, value in tags.items()],
            synchronous=True,
        )
        artifact_uri = self._client.get_run(run.id).info.artifact_uri
        for path in artifacts:
            if artifact_uri.startswith("file:"):
                local_artifacts.repository(artifact_uri).log_artifact(str(path))
            else:
                self._client.log_artifact(run.id, str(path))
        self._client.set_terminated(run.id, "FAILED" if failed else "FINISHED", started)
        return run

    def delete(self, run: Run) -> None:
        self._client.delete_run(run.id)

    def log_entry(self, entry: Entry, artifact_folder: Path) -> Run:
        return self.log(
            experiment_name(entry.used["data.treatment"]),
            entry.name(),
            mlflow_params(entry.used),
            entry.mlflow_metrics(),
            entry.mlflow_tags(),
            sorted(artifact_folder.glob("[!.]*")),
            entry.failed,
        )

    def _experiment_id(self, name: str) -> str:
        """Find or create the experiment. If a deleted one holds the name, add a number to it."""
        name = os.environ.get("MLFLOW_EXPERIMENT_NAME") or name
        for number in count(1):
            candidate = name if number == 1 else f"{name} ({number})"
            experiment = self._client.get_experiment_by_name(candidate)
            if experiment is None:
                break
            if experiment.lifecycle_stage == "active":
                return experiment.experiment_id
        # Without this tag the UI opens on its pages for language models.
        tags = {"mlflow.experimentKind": "custom_model_development"}
        artifact_uri = self._artifact_root.as_uri() if self._artifact_root else None
        return self._client.create_experiment(candidate, artifact_uri, tags)


@contextmanager
def open_store(read_only: bool = False) -> Iterator[Store]:
    """Open the store that MLFLOW_TRACKING_URI names, or the study's own, which is made if new."""
    try:
        if address := location.server():
            is_database = address.partition(":")[0].partition("+")[0] in DATABASE_ENGINES
            if is_database:  # If it is down this fails at once, where MLflow retries for minutes.
                create_engine(address).connect().close()
            yield Store(MlflowClient(address), location.artifact_root() if is_database else None)
            return
        database = location.database()
        with ExitStack() as locks:
            if not read_only:
                database.parent.mkdir(parents=True, exist_ok=True)
                locks.enter_context(FileLock(f"{database}.lock"))
                if not database.exists():
                    _create_database(database)
            yield Store(MlflowClient(location.sqlite_uri(database)), location.artifact_root())
    except (EquipoiseError, MemoryError):
        raise
    except Exception as error:  # Each driver and each kind of storage has its own exceptions.
        raise StoreError(
            f"The MLflow store at {location.store_name()} cannot be used: {_cause_of(error)}."
        ) from None


def _cause_of(error: Exception) -> str:
    if isinstance(error, ImportError) and error.name:
        module = error.name.partition(".")[0]
        package = _PACKAGE_OF_MODULE.get(module, module)
        return f"it needs a package that is missing. Run `pip install {package}`"
    if "Max retries" in str(error):
        return "it does not answer"
    lines = without_secrets(str(error)).splitlines()
    return lines[0][:300].rstrip(".") if lines else type(error).__name__


def _create_database(database: Path) -> None:
    """Create the store under another name first, since MLflow cannot open a half-made one."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    with files.replacing(database) as unfinished:
        files.remove(*unfinished.parent.glob(f"{unfinished.name}*"))
        store = SqlAlchemyStore(location.sqlite_uri(unfinished), location.artifact_root().as_uri())
        store.engine.dispose()


def _paged(search: Callable[..., Any]) -> Iterator[Any]:
    """Yield the results on every page of one of MLflow's searches."""
    page = search()
    yield from page
    while page.token:
        page = search(page_token=page.token)
        yield from page
