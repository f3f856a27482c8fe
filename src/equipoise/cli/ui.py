"""`equipoise ui`."""

import os
import socket
import sys

from equipoise.errors import InputError
from equipoise.pipeline import dvc
from equipoise.record import location
from equipoise.terminal.output import say

# By default the server starts 16 processes for features that a study does not use.
_LEAN = {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false", "MLFLOW_ENABLE_AI_GATEWAY": "false"}


def serve(port: int) -> None:
    server = location.server()
    if server and server.startswith("http"):
        say(f"The runs are on the server in MLFLOW_TRACKING_URI. Open {location.describe()}")
        return
    if not location.has_store():
        raise InputError("No run is recorded in this folder yet. `equipoise run` records one.")
    with socket.socket() as probe:
        if probe.connect_ex(("127.0.0.1", port)) == 0:
            raise InputError(f"Port {port} is in use. Choose another with --port.")
    from equipoise.record.store import open_store

    with open_store() as opened:  # mends the addresses of artifacts if the study has moved
        uri = server or location.sqlite_uri(location.database())
        experiment = opened.latest_experiment()
    page = f"experiments/{experiment}/runs" if experiment else "experiments"
    address = f"http://127.0.0.1:{port}/#/{page}?workflowType=machine_learning"
    say(f"The MLflow UI is starting at {address}\nStop it with Ctrl+C.")
    options = ["--host", "127.0.0.1", f"--port={port}", "--workers=1"]
    command = [sys.executable, "-m", "mlflow", "ui", *options]
    store = {"MLFLOW_BACKEND_STORE_URI": uri}  # other users can read a command line
    os.execve(sys.executable, command, dvc.variables() | _LEAN | store)
