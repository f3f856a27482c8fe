"""Python imports this at its start. It refuses every connection, and logs it in NETWORK_LOG."""

import os
import sys

LOG = os.environ["NETWORK_LOG"]

# DVC and MLflow switch their telemetry off under CI or pytest, which would hide a leak.
for name in ("CI", "PYTEST_CURRENT_TEST"):
    os.environ.pop(name, None)


def log(line):
    with open(LOG, "a") as file:  # noqa: PTH123
        print(line, file=file)


def refuse_connections(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo", "socket.sendto"):
        log(f"{event} {arguments}")
        raise OSError("no network in this test")


log("started")
sys.addaudithook(refuse_connections)
