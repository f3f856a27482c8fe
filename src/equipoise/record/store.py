"""The MLflow store. This is the only module that imports MLflow."""

import logging
import os
import re
import shutil
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from filelock import FileLock
from sqlalchemy.exc import SQLAlchemyError

from equipoise import files
from equipoise.errors import InputError, StoreError, quoted
from equipoise.record import location
from equipoise.record.entry import FINGERPRINT, Entry, Run, experiment_name

os.environ.update(location.settings())

from mlflow import MlflowClient
from mlflow.entities import Metric, Param, RunTag, ViewType
from mlflow.exceptions import MlflowException

logging.getLogger("mlflow").setLevel(logging.ERROR)
logging.getLogger("urllib3").setLevel(logging.ERROR)


class Store:
    def __init__(self, client: MlflowClient, artifacts: Path | None) -> None:
        self._client = client
        self._artifacts = artifacts  # the study's own folder; None when a server holds them

    def runs(self, tags: Mapping[str, str], deleted: bool = False) -> list[Run]:
        """The runs with these tags, whose values are hashes or our own words; oldest first."""
        view = ViewType.ALL if deleted else ViewType.ACTIVE_ONLY
        query = " and ".join(f"tags.`{key}` = '{value}'" for key, value in tags.items())
        experiments = [
            found.experiment_id for found in _pages(self._client.search_experiments, view)
        ]
        found = _pages(self._client.search_runs, experiments, query, view) if experiments else []
        return sorted(map(_run, found), key=lambda run: (run.started, run.id))

    def find(self, run_id: str) -> Run:
        """By its id, or the start of it."""
        found = (
            [run for run in self.runs({}, deleted=True) if run.id.startswith(run_id)]
            if re.fullmatch("[0-9a-f]{4,32}", run_id)
            else []
        )
        if len(found) != 1:
            raise InputError(
                f"{len(found) or 'No'} runs in {location.describe()} have the id "
                f"{quoted(run_id)}. `equipoise compare` lists them."
            )
        return found[0]

    def download(self, run: Run, folder: Path) -> None:
        folder.mkdir()
        if self._artifacts is None:
            self._client.download_artifacts(run.id, "", str(folder))
        elif (here := self._artifacts / run.id / "artifacts").exists():  # the study may have moved
            shutil.copytree(here, folder, dirs_exist_ok=True)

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
        if location.server():
            yield Store(MlflowClient(location.server()), None)
            return
        database, artifacts = location.database(), location.artifacts()
        with ExitStack() as locks:
            if not read_only:
                (files.home() / files.STATE).mkdir(exist_ok=True)
                locks.enter_context(FileLock(files.home() / files.STATE / "store.lock"))
                _create(database)
                _follow_move(database, artifacts)
            yield Store(MlflowClient(location.sqlite_uri(database)), artifacts)
    except (MlflowException, SQLAlchemyError, sqlite3.Error) as error:
        said = str(error).splitlines()[0][:300]
        reason = "it does not answer" if "Max retries" in str(error) else said
        raise StoreError(
            f"The MLflow store at {location.describe()} cannot be used: {reason}."
        ) from None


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
    with closing(sqlite3.connect(database, timeout=60)) as connection, connection:
        moved = connection.execute(
            "SELECT experiment_id, artifact_location FROM experiments WHERE artifact_location "
            "LIKE 'file:%/mlruns' AND artifact_location != ?",
            [here],
        ).fetchall()
        for experiment, there in moved:
            connection.execute(
                "UPDATE runs SET artifact_uri = ? || substr(artifact_uri, ?) WHERE experiment_id "
                "= ?",
                [here, len(there) + 1, experiment],
            )
            connection.execute(
                "UPDATE experiments SET artifact_location = ? WHERE experiment_id = ?",
                [here, experiment],
            )


def _pages(search: Any, *arguments: object) -> list[Any]:
    page = search(*arguments)
    found = list(page)
    while page.token:
        page = search(*arguments, page_token=page.token)
        found += page
    return found


def _run(run: Any) -> Run:
    info, data = run.info, run.data
    return Run(
        id=info.run_id,
        name=info.run_name,
        status=info.status,
        active=info.lifecycle_stage == "active",
        started=info.start_time,
        tags=data.tags,
        params=data.params,
        metrics=data.metrics,
    )
