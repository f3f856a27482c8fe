"""Seconds of `compare` and `audit` with many runs in history/ and no MLflow store, and with one.

uv run python benchmarks/history.py [RUNS]
"""

import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

from equipoise.record import history
from equipoise.record.history import PastRun
from equipoise.record.store import open_store


def call(*command):
    start = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


def report(case, run_id):
    commands = [["compare"], ["compare", "--json"], ["audit", run_id]]
    seconds = [statistics.median(call("equipoise", *each) for _ in range(3)) for each in commands]
    print(f"| {case} | {' | '.join(f'{each:.1f}' for each in seconds)} |", flush=True)


with TemporaryDirectory() as folder:
    os.chdir(folder)
    call("equipoise", "init", ".")
    call("equipoise", "run")
    [first] = history.read().runs
    with open_store() as store:
        for number in range(1, int(sys.argv[1]) if sys.argv[1:] else 1_500):
            entry = first.entry().model_copy(update={"used": first.used | {"seed": 42 + number}})
            history.add(PastRun.of(entry, store.log_entry(entry, Path("none"))))
    print("| the runs are in | `compare` | `compare --json` | `audit` |\n|---|--:|--:|--:|")
    shutil.move("history", "aside")
    report("MLflow alone", first.run.id)
    shutil.move("aside", "history")
    call("git", "add", "--all")
    call("git", "-c", "user.name=benchmark", "-c", "user.email=", "commit", "--message", "Runs")
    report("both", first.run.id)
    Path("mlflow.db").unlink()
    report("history/ alone", first.run.id)
