"""A study driven through its commands."""

import json
import os
import re
import socket
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from tests.support.forks import launchers

ROOT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent


def isolate():
    """Keep the tests' runs from a developer's own server, and their name from the commits."""
    for variable in ("MLFLOW_TRACKING_URI", "MLFLOW_EXPERIMENT_NAME", "DVC_ROOT"):
        os.environ.pop(variable, None)
    for role in ("AUTHOR", "COMMITTER"):
        os.environ |= {f"GIT_{role}_NAME": "test", f"GIT_{role}_EMAIL": "test@localhost"}


def environment(forked=False, **extra):
    """Return the variables under which the installed programs, or their forks, are on the path."""
    folders = [launchers(), BIN] if forked else [BIN]
    path = os.pathsep.join([*map(str, folders), os.environ["PATH"]])
    return {**os.environ, "PATH": path, **extra}


def call(*command, cwd, status=0, forked=True, **env):
    """Run a command to its end. `status=None` expects any failure."""
    done = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env=environment(forked and command[0] in ("equipoise", "dvc", "python3"), **env),
        capture_output=True,
        encoding="utf-8",
    )
    done.output = done.stdout + done.stderr
    assert "Traceback" not in done.output, done.output
    assert done.returncode == status if status is not None else done.returncode, done.output
    return done


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


class Study:
    def __init__(self, folder):
        self.folder = folder

    @classmethod
    def create(cls, folder, *options, **how):
        study = cls(folder)
        study.made = call("equipoise", "init", folder, *options, cwd=folder.parent, **how)
        return study

    def __truediv__(self, name):
        return self.folder / name

    def equipoise(self, *arguments, **options):
        return call("equipoise", *arguments, cwd=self.folder, **options)

    def dvc(self, *arguments, **options):
        return call("dvc", *arguments, cwd=self.folder, **options)

    def git(self, *arguments):
        return call("git", "--no-optional-locks", *arguments, cwd=self.folder).stdout

    def commit(self, message="Run"):
        self.git("add", "--all")
        self.git("commit", "--allow-empty", "--message", message)

    def clone(self, folder):
        self.git("clone", "--quiet", ".", folder)
        return Study(folder)

    def listed(self, *options, **how):
        """The runs as `equipoise compare` lists them."""
        return json.loads(self.equipoise("compare", "--json", *options, **how).stdout)

    def history(self):
        return sorted((self / "history").glob("*.json"))

    def repro(self, **options):
        """The stages that plain `dvc repro` runs."""
        return re.findall(r"Running stage '(\w+)'", self.dvc("repro", **options).output)

    def edit(self, name, old, new):
        text = (self / name).read_text(encoding="utf-8")
        assert old in text
        (self / name).write_text(text.replace(old, new), encoding="utf-8")

    def report(self):
        return (self / "reports/report.html").read_text(encoding="utf-8")

    def metrics(self):
        parts = [json.loads(path.read_text()) for path in (self / "metrics").glob("*.json")]
        return {key: value for part in parts for key, value in part.items()}

    def runs(self, database=None):
        """Read from MLflow's own tables, oldest first."""
        with closing(sqlite3.connect(database or self / "mlflow.db")) as store:
            query = (
                "SELECT run_uuid, name, status FROM runs WHERE lifecycle_stage = "
                "'active' ORDER BY start_time"
            )
            return [
                dict(zip(("id", "name", "status"), run, strict=True))
                | {
                    table: dict(
                        store.execute(f"SELECT key, value FROM {table} WHERE run_uuid = ?", run[:1])
                    )
                    for table in ("params", "metrics", "tags")
                }
                for run in store.execute(query).fetchall()
            ]
