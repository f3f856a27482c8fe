"""A real MLflow server on loopback."""

import os
import signal
import subprocess
import time
import urllib.request
from contextlib import contextmanager, suppress

from tests.support.study import environment


@contextmanager
def mlflow_server(folder, port):
    quiet = {
        "MLFLOW_DISABLE_TELEMETRY": "true",
        "MLFLOW_MODEL_CATALOG_URI": "",
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "MLFLOW_ENABLE_AI_GATEWAY": "false",
    }
    folder.mkdir(exist_ok=True)
    command = [
        "python3",
        "-m",
        "mlflow",
        "server",
        "--backend-store-uri",
        "sqlite:///server.db",
        "--host",
        "127.0.0.1",
        "--workers",
        "1",
    ]
    server = subprocess.Popen(
        [*command, "--port", str(port)],
        cwd=folder,
        env=environment(forked=True, **quiet),
        process_group=0,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    try:
        for _ in range(600):
            assert server.poll() is None
            with suppress(OSError), urllib.request.urlopen(f"http://127.0.0.1:{port}/health"):
                break
            time.sleep(0.2)
        yield folder / "server.db"
    finally:
        os.killpg(server.pid, signal.SIGKILL)
        server.wait()
