"""Running DVC for the analyst, with this interpreter and one run at a time."""

import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from equipoise.errors import EquipoiseError, InputError
from equipoise.pipeline import git
from equipoise.study import files

Say = Callable[[str], None]

# `python -m dvc`, without the garbage collection that takes a sixth of its own time.
_MAIN = "import gc, dvc.cli; gc.disable(); status = dvc.cli.main(); gc.freeze(); exit(status)"
_DVC = sys.executable, "-c", _MAIN


def variables() -> dict[str, str]:
    """Under pipx or `uv tool`, the `python` on the path is not the one that has Equipoise."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ.get("PATH", "")])
    return {**os.environ, "PATH": path, "DVC_NO_ANALYTICS": "1", "PYTHONUTF8": "1"}


def call(*command: str, cwd: Path) -> str:
    """Run git or DVC, and return what it printed."""
    program = [*_DVC, *command[1:]] if command[0] == "dvc" else command
    done = subprocess.run(
        program, cwd=cwd, env=variables(), capture_output=True, encoding="utf-8", errors="replace"
    )
    if done.returncode:
        raise EquipoiseError(f"`{' '.join(command[:2])}` failed: {done.stderr.strip()[-600:]}")
    return done.stdout


def require_study() -> None:
    if not (files.PIPELINE.is_file() and files.PARAMS.is_file()):
        raise InputError(
            "This folder is not a study: it needs dvc.yaml and params.yaml. `equipoise init DIR` "
            "makes one."
        )


@contextmanager
def exclusive(say: Say) -> Iterator[None]:
    require_study()
    files.STATE.mkdir(exist_ok=True)
    lock = FileLock(files.STATE / "run.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        say("Waiting for another run in this study to finish.")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def repro(say: Say, *targets: str, mend: bool = True) -> list[str]:
    """`dvc repro`. Returns the stages that ran, or raises what the failing stage did."""
    if not git.versions(Path()):
        say("DVC needs git, so this folder is now a git repository.")
        call("git", "init", "--quiet", cwd=Path())
    files.FAILURE.unlink(missing_ok=True)
    ran: list[str] = []
    printed: list[str] = []
    with subprocess.Popen(
        [*_DVC, "repro", *targets],
        env=variables(),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
        errors="replace",
    ) as process:
        for line in process.stdout or ():
            if started := re.match(r"Running stage '(.+)'|Stage '(.+)' is cached", line):
                ran.append(started[1] or started[2])
                printed.clear()
                say(ran[-1])
            elif line.strip():
                printed.append(line)
    if not process.returncode:
        return ran
    if not files.FAILURE.exists():
        if mend and "failed to run" not in "".join(printed):  # DVC itself failed, not a command
            from equipoise.pipeline import recovery

            recovery.clear()
            return ran + repro(say, *targets, mend=False)
        raise EquipoiseError(
            "".join(printed[-40:]).strip() or "DVC was stopped. Run the study again."
        )
    reported = files.read_json(files.FAILURE)
    kind = InputError if reported["status"] == InputError.status else EquipoiseError
    failure = kind(reported["message"])
    failure.status = reported["status"]
    raise failure
