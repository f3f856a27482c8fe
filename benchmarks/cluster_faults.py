"""What each fault of a Dask cluster leads to. It must be the usual result or a refusal.

The scheduler and the workers are real processes on this computer. It takes a few minutes.

uv run python benchmarks/cluster_faults.py [FAULT...]
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

from distributed import Client
from tables import ROLES, table

import equipoise

PARAMS = {"data": ROLES, "method": "nearest", "estimate": {"outcome_model": "linear"}}
WITHOUT_PACKAGE = "import sys; sys.modules['equipoise'] = None"
OTHER_VERSION = "import equipoise; equipoise.__version__ = '0.0.1'"


class Cluster(ExitStack):
    def __init__(self, scheduler="", workers=("", "")):
        """Each argument is code that a process runs before it starts Dask."""
        super().__init__()
        self.folder = self.enter_context(tempfile.TemporaryDirectory())
        self.file = Path(self.folder, "scheduler.json")
        self.scheduler = self.start(scheduler, "scheduler", "--port=0")
        while not (self.file.exists() and self.file.stat().st_size):
            time.sleep(0.1)
        self.address = json.loads(self.file.read_text())["address"]
        self.workers = [
            self.start(code, "worker", "--nthreads=1", "--no-nanny") for code in workers
        ]
        with Client(self.address) as client:
            client.wait_for_workers(len(workers))

    def start(self, code, *arguments):
        program = f"{code}\nfrom dask.__main__ import main\nmain()"
        options = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
        command = [sys.executable, "-c", program, *arguments, *options]
        command.append(f"--scheduler-file={self.file}")
        process = subprocess.Popen(command, cwd=self.folder, stderr=subprocess.DEVNULL)
        self.callback(process.wait)
        self.callback(process.kill)
        return process

    def pause(self, n_workers):
        def lower_limit(dask_worker):
            dask_worker.memory_manager.memory_limit = 1e6

        with Client(self.address) as client:
            client.run(lower_limit, workers=list(client.nthreads())[:n_workers])


def send(number, *processes):
    for process in processes:
        process.send_signal(number)


# Each fault has the cluster's arguments, and what happens to it in the middle of the analysis.
FAULTS = {
    "one worker paused": ({}, lambda cluster: cluster.pause(1)),
    "all workers paused": ({}, lambda cluster: cluster.pause(2)),
    "one worker killed": ({}, lambda cluster: send(signal.SIGKILL, cluster.workers[0])),
    "all workers killed": ({}, lambda cluster: send(signal.SIGKILL, *cluster.workers)),
    "one worker frozen": ({}, lambda cluster: send(signal.SIGSTOP, cluster.workers[0])),
    "all workers frozen": ({}, lambda cluster: send(signal.SIGSTOP, *cluster.workers)),
    "scheduler killed": ({}, lambda cluster: send(signal.SIGKILL, cluster.scheduler)),
    "scheduler frozen": ({}, lambda cluster: send(signal.SIGSTOP, cluster.scheduler)),
    "scheduler without Equipoise": ({"scheduler": WITHOUT_PACKAGE}, None),
    "worker without Equipoise": ({"workers": [WITHOUT_PACKAGE]}, None),
    "worker of another version": ({"workers": [OTHER_VERSION]}, None),
}


def outcome(name, rows, expected):
    arguments, fault = FAULTS[name]
    submit, n_tasks = Client.submit, 0

    def submit_and_break(client, *given, **options):
        nonlocal n_tasks
        n_tasks += 1
        if fault and n_tasks == 12:
            fault(cluster)
        return submit(client, *given, **options)

    with (
        Cluster(**arguments) as cluster,
        patch.dict(os.environ, EQUIPOISE_SCHEDULER=cluster.address),
        patch.object(Client, "submit", submit_and_break),
    ):
        start = time.perf_counter()
        try:
            assert equipoise.analyze(rows, PARAMS).metrics == expected
            assert n_tasks > 12
            ending = "the same result"
        except equipoise.InputError as refusal:
            ending = str(refusal)
        return f"| {name} | {time.perf_counter() - start:.0f} | {ending} |"


if __name__ == "__main__":
    rows = table(70_000)
    expected = equipoise.analyze(rows, PARAMS).metrics
    print("| fault | seconds | ending |\n|---|--:|---|")
    for name in sys.argv[1:] or FAULTS:
        print(outcome(name, rows, expected), flush=True)
