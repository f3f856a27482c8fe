"""A study that was moved or copied keeps its runs' artifacts, and leaves the original alone."""

import json
import os
import shutil
import signal
import subprocess
import time
import urllib.request
from contextlib import chdir, contextmanager, suppress

import pytest

from equipoise.record.entry import FINGERPRINT
from equipoise.record.store import open_store
from tests.support.study import environment, free_port


def log_note(study, text):
    """Log a run whose one artifact holds this text, and return its id."""
    (study / "note.txt").write_text(text)
    with chdir(study), open_store() as store:
        return store.log("notes", text, {}, {}, {FINGERPRINT: text}, [study / "note.txt"]).id


@pytest.fixture(scope="module")
def copied(tmp_path_factory):
    """The original's folder, its copy's, and the id of a run from before and after the copy."""
    original = tmp_path_factory.mktemp("original")
    run_ids = {"before": log_note(original, "before")}
    copy = shutil.copytree(original, tmp_path_factory.mktemp("copies") / "étude (copy 2)")
    run_ids["after"] = log_note(copy, "after")
    return original, copy, run_ids


@contextmanager
def equipoise_ui(study):
    """Yield a function that gets a path from the UI's server."""
    port = free_port()

    def get(path):
        with urllib.request.urlopen(f"http://127.0.0.1:{port}/{path}") as response:
            return response.read().decode()

    command = ["equipoise", "ui", f"--port={port}"]
    with subprocess.Popen(command, cwd=study, env=environment(), start_new_session=True) as server:
        try:
            for _ in range(900):
                assert server.poll() is None
                with suppress(OSError):
                    get("health")
                    break
                time.sleep(0.2)
            yield get
        finally:
            os.killpg(server.pid, signal.SIGKILL)


def test_a_copy_keeps_its_new_runs_artifacts_to_itself(copied, tmp_path):
    original, copy, run_ids = copied
    assert not (original / "mlruns" / run_ids["after"]).exists()
    with chdir(copy), open_store(read_only=True) as store:
        for text, run_id in run_ids.items():
            store.download(store.with_id(run_id)[0], tmp_path / text)
            assert (tmp_path / text / "note.txt").read_text() == text


def test_the_ui_shows_the_artifacts_of_runs_from_before_and_after_a_move(copied):
    original, copy, run_ids = copied
    shutil.rmtree(original / "mlruns")
    with equipoise_ui(copy) as get:
        for text, run_id in run_ids.items():
            listed = json.loads(get(f"ajax-api/2.0/mlflow/artifacts/list?run_uuid={run_id}"))
            assert [file["path"] for file in listed["files"]] == ["note.txt"]
            assert get(f"get-artifact?run_uuid={run_id}&path=note.txt") == text
