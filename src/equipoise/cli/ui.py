"""The command `equipoise ui`."""

import os
import socket
import subprocess
import sys

from equipoise.errors import InputError
from equipoise.numerics.environment import PACKAGE
from equipoise.pipeline import dvc
from equipoise.record import history, location
from equipoise.terminal.output import progress, say


def serve(port: int) -> None:
    server = location.server()
    if server.startswith("http"):
        say(f"The runs are on the server in MLFLOW_TRACKING_URI. Open {location.store_name()}")
        return
    if not (location.has_store() or history.read().files):
        raise InputError("No run is recorded in this folder yet. `equipoise run` records one.")
    with socket.socket() as probe:
        if probe.connect_ex(("127.0.0.1", port)) == 0:
            raise InputError(f"Port {port} is in use. Choose another with --port.")
    from equipoise.record.store import open_store
    from equipoise.review import browse

    with open_store() as store:
        # Nothing is copied to a store that others share.
        if not location.tracking_uri() and (runs := browse.runs_to_copy(store)):
            with progress("Copying runs from the history", len(runs)) as advance:
                browse.copy_runs(store, runs, advance)
        experiment = store.latest_experiment()
    page = f"experiments/{experiment}/runs" if experiment else "experiments"
    address = f"http://127.0.0.1:{port}/#/{page}?workflowType=machine_learning"
    say(f"The MLflow UI is starting at {address}\nStop it with Ctrl+C.")
    # This plug-in finds the runs' artifacts if the study has been moved or copied.
    python_path = [str(PACKAGE / "record" / "ui_plugin"), os.environ.get("PYTHONPATH")]
    variables = dvc.child_environment() | {
        "PYTHONPATH": os.pathsep.join(filter(None, python_path)),
        # The address may hold a password, and other users can read a command line.
        "MLFLOW_BACKEND_STORE_URI": server or location.sqlite_uri(location.database()),
        # By default the server starts 16 processes for features that a study does not use.
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "MLFLOW_ENABLE_AI_GATEWAY": "false",
    }
    options = ["--host", "127.0.0.1", f"--port={port}", "--workers=1"]
    command = [sys.executable, "-m", "mlflow", "ui", *options]
    if sys.platform == "win32":  # There `execve` would detach the server from the console.
        sys.exit(subprocess.call(command, env=variables))
    os.execve(sys.executable, command, variables)
