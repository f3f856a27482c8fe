"""Stands on the path as `equipoise`, `dvc` and `python3`, and has forks.py run the command."""

import marshal
import os
import socket
import sys

with socket.socket(socket.AF_UNIX) as server:
    server.connect(sys.argv[0].rpartition("/")[0] + "/socket")
    socket.send_fds(server, [b"."], [0, 1, 2])
    server.sendall(marshal.dumps((sys.argv, os.getcwd(), dict(os.environ), os.getpid())))  # noqa: PTH109
    server.shutdown(socket.SHUT_WR)
    status = server.recv(1)
sys.exit(status[0] if status else "The fork ended without an exit status.")
