"""The MLflow store. This is the only module that imports MLflow."""

import logging
import os
import re
import shutil
import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from itertools import count, islice
from pathlib import Path
from typing import Any

from filelock import FileLock
from sqlalchemy import create_engine

from equipoise.errors import EquipoiseError, InputError, StoreError, quoted, without_secrets
from equipoise.record import location
from equipoise.record.entry import FINGERPRINT, Entry, Run, experiment_name
from equipoise.study import files

os.environ.update(location.settings())

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag, ViewType
from mlflow.store.db.db_types import DATABASE_ENGINES

logging.getLogger("mlflow").setLevel(logging.ERROR)
logging.getLogger("urllib3").setLevel(logging.ERROR)


_PAGE = 1_000
_PACKAGES = {
    "MySQLdb": "mysqlclient", "psycopg2": "psycopg2-binary", "botocore": "boto3",
    "google": "google-cloud-storage", "azure": "azure-storage-blob azure-identity",
}  # fmt: skip


class Store:
    def __init__(self, client: MlflowClient, artifacts: Path | None) -> None:
        self._client = client
        self._artifacts = artifacts  # None when an MLflow server holds them

    def runs(
        self,
        tags: Mapping[str, str],
        deleted: bool = False,
        wanted: Callable[[Run], bool] = lambda run: True,
        last: int | None = None,
    ) -> list[Run]:
        """Oldest first. A tag's value is a hash or our own word; a final % is any rest."""
        clauses = (
            f"tags.`{key}` {'LIKE' if value.endswith('%') else '='} '{value}'"
            for key, value in tags.items()
        )
        found = islice(filter(wanted, self._search(" and ".join(clauses), deleted, last)), last)
        return sorted(found, key=lambda run: (run.started, run.id))

    def find(self, given: str) -> Run:
        """By the start of its id, or by the #mark in its name, which the report prints."""
        start, found = given.rpartition("#")[2].strip().lower(), []
        if re.fullmatch("[0-9a-f]{4,32}", start):
            found = [*self._search(f"attributes.run_id LIKE '{start}%'", deleted=True)]
            if "#" in given or not found:
                same = self.runs({FINGERPRINT: f"{start}%"}, deleted=True)
                # An analysis is logged again if its run was deleted.
                found = [*{run.tags[FINGERPRINT]: run for run in same}.values()]
        if len(found) != 1:
            raise InputError(
                f"{len(found) or 'No'} runs in {location.describe()} have the id "
                f"{quoted(given)}. `equipoise compare` lists them."
            )
        return found[0]

    def latest_experiment(self) -> str | None:
        """Of the newest analysis."""
        experiments = [found.experiment_id for found in _pages(self._client.search_experiments)]
        query = f"tags.`{FINGERPRINT}` LIKE '%'"
        runs = self._client.search_runs(experiments, query, max_results=1) if experiments else []
        return runs[0].info.experiment_id if runs else None

    def _search(self, query: str, deleted: bool, page: int | None = None) -> Iterator[Run]:
        """Newest first, a page at a time."""
        view = ViewType.ALL if deleted else ViewType.ACTIVE_ONLY
        experiments = {
            found.experiment_id: found.lifecycle_stage == "active"
            for found in _pages(self._client.search_experiments, view)
        }
        asked = [*experiments], query, view, min(page or _PAGE, _PAGE)
        for run in _pages(self._client.search_runs, *asked) if experiments else ():
            yield _run(run, experiments[run.info.experiment_id])

    def download(self, run: Run, folder: Path) -> None:
        """MLflow knows only where the artifacts were when they were logged, so look here first."""
        folder.mkdir()
        for root in (location.artifacts(), files.home() / "mlruns"):
            for here in (*root.glob(f"{run.id}/artifacts"), *root.glob(f"*/{run.id}/artifacts")):
                shutil.copytree(here, folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
                folder.chmod(0o700)  # a read-only study's mode came with it
                return
        if location.shared():
            for artifact in self._client.list_artifacts(run.id):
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
    ) -> str:
        """Make the one run with the fingerprint in `tags`, or finish it if that was cut short."""
        identity = {FINGERPRINT: tags[FINGERPRINT]}
        same = self.runs(identity)
        if not same:
            self._client.create_run(self._experiment(experiment), tags=identity, run_name=name)
            same = self.runs(identity)
        # Two machines may have made it at once. Both keep the same one.
        run, *extra = sorted(same, key=lambda run: not run.complete)
        for duplicate in extra:
            self._client.delete_run(duplicate.id)
        if run.complete:
            return run.id
        new = {key: value for key, value in metrics.items() if run.metrics.get(key) != value}
        self._client.log_batch(
            run.id,
            [Metric(key, value, run.started, 0) for key, value in new.items()],
            [Param(key, value) for key, value in params.items()],
            [RunTag(key, value) for key, value in tags.items()],
            synchronous=True,
        )
        for path in artifacts:
            self._client.log_artifact(run.id, str(path))
        self._client.set_terminated(run.id, "FAILED" if failed else "FINISHED")
        return run.id

    def log_entry(self, entry: Entry, folder: Path) -> str:
        experiment, artifacts = experiment_name(entry.used["data.treatment"]), folder.glob("[!.]*")
        logged = entry.mlflow_params(), entry.mlflow_metrics(), entry.mlflow_tags()
        return self.log(experiment, entry.name(), *logged, sorted(artifacts), entry.failed)

    def _experiment(self, name: str) -> str:
        name = os.environ.get("MLFLOW_EXPERIMENT_NAME") or name
        for attempt in count(1):
            # A deleted experiment keeps its name.
            candidate = name if attempt == 1 else f"{name} ({attempt})"
            found = self._client.get_experiment_by_name(candidate)
            if found is None:
                break
            if found.lifecycle_stage == "active":
                return found.experiment_id
        # Without this tag the UI opens on its pages for language models.
        kind = {"mlflow.experimentKind": "custom_model_development"}
        return self._client.create_experiment(
            candidate, self._artifacts.as_uri() if self._artifacts else None, kind
        )


@contextmanager
def open_store(read_only: bool = False) -> Iterator[Store]:
    """The server in MLFLOW_TRACKING_URI, or the study's own store, made or mended."""
    try:
        if address := location.server():
            is_database = address.partition(":")[0].partition("+")[0] in DATABASE_ENGINES
            if is_database:  # MLflow would try again for minutes
                create_engine(address).connect().close()
            yield Store(MlflowClient(address), location.artifacts() if is_database else None)
            return
        database, artifacts = location.database(), location.artifacts()
        with ExitStack() as locks:
            if not read_only:
                database.parent.mkdir(parents=True, exist_ok=True)
                locks.enter_context(FileLock(location.lock()))
                _create(database)
                _follow_move(database, artifacts)
            yield Store(MlflowClient(location.sqlite_uri(database)), artifacts)
    except (EquipoiseError, MemoryError):
        raise
    except Exception as error:  # each driver and each kind of storage has its own exceptions
        raise StoreError(
            f"The MLflow store at {location.describe()} cannot be used: {_reason(error)}."
        ) from None


def _reason(error: Exception) -> str:
    if isinstance(error, ImportError) and error.name:
        module = error.name.partition(".")[0]
        return (
            f"it needs a package that is missing. Run `pip install {_PACKAGES.get(module, module)}`"
        )
    if "Max retries" in str(error):
        return "it does not answer"
    return (without_secrets(str(error)).splitlines() or [type(error).__name__])[0][:300].rstrip(".")


def _create(database: Path) -> None:
    """Built aside, because MLflow cannot open a database whose creation was cut short."""
    if database.exists():
        return
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore

    with files.replacing(database) as partial:
        for left in partial.parent.glob(f"{partial.name}*"):
            left.unlink()
        SqlAlchemyStore(
            location.sqlite_uri(partial), location.artifacts().as_uri()
        ).engine.dispose()


def _follow_move(database: Path, artifacts: Path) -> None:
    """MLflow stores artifacts' absolute addresses, and has no call to change them."""
    here = artifacts.as_uri()
    # Under another schema, the UI's links to older artifacts stay stale, and nothing else fails.
    with (
        suppress(sqlite3.OperationalError),
        closing(sqlite3.connect(database, timeout=60)) as connection,
        connection,
    ):
        moved = connection.execute(
            "SELECT experiment_id, artifact_location FROM experiments WHERE artifact_location "
            "LIKE 'file:%/mlruns' AND artifact_location != ?",
            [here],
        ).fetchall()
        for experiment, there in moved if artifacts.exists() else ():
            connection.execute(
                "UPDATE runs SET artifact_uri = ? || substr(artifact_uri, ?) "
                "WHERE experiment_id = ?",
                [here, len(there) + 1, experiment],
            )
            connection.execute(
                "UPDATE experiments SET artifact_location = ? WHERE experiment_id = ?",
                [here, experiment],
            )


def _pages(search: Any, *arguments: object) -> Iterator[Any]:
    yield from (page := search(*arguments))
    while page.token:
        yield from (page := search(*arguments, page_token=page.token))


def _run(run: Any, experiment_active: bool) -> Run:
    info, data = run.info, run.data
    return Run(
        id=info.run_id,
        name=info.run_name,
        status=info.status,
        active=experiment_active and info.lifecycle_stage == "active",
        started=info.start_time,
        tags=data.tags,
        params=data.params,
        metrics=data.metrics,
    )
