"""What a study asks of git. Above all, that it takes no row of data."""

import re
import subprocess
from pathlib import Path

from equipoise.study import files


def _ask(*arguments: str | Path, cwd: Path) -> str | None:
    """None where git has no answer, as outside a repository."""
    command = ["git", "--no-optional-locks", "--literal-pathspecs", *arguments]
    done = subprocess.run(command, cwd=cwd, capture_output=True, encoding="utf-8", errors="replace")
    return None if done.returncode else done.stdout.strip()


def head() -> str | None:
    return _ask("rev-parse", "--verify", "--quiet", "HEAD", cwd=files.home())


def content(revision: str, path: Path) -> str | None:
    """Of a file of the study, as it is in that commit."""
    return _ask("show", "--end-of-options", f"{revision}:./{path.as_posix()}", cwd=files.home())


def uncommitted() -> bool:
    """Whether the analysis that runs here differs from the one in the commit."""
    tracked: list[Path] = [
        files.PARAMS,
        files.PIPELINE,
        Path("stages"),
        *Path("data").rglob("*.dvc"),
    ]
    return bool(_ask("status", "--porcelain", "--", *tracked, *Path().glob("?*.dvc"), cwd=Path()))


def versions(folder: Path) -> bool:
    """Whether a repository holds this folder, and does not ignore it."""
    command = ["git", "check-ignore", "--quiet", files.PIPELINE.name]
    return subprocess.run(command, cwd=folder, capture_output=True).returncode == 1


def tracks(path: Path, study: Path) -> bool:
    return bool(_ask("ls-files", "--", path.resolve(), cwd=study))


def ignore(path: Path, study: Path) -> None:
    """Hide a table from the study's repository, if `git add --all` would take it."""
    path = path.resolve()
    if _ask("ls-files", "--others", "--exclude-standard", "--", path, cwd=study):
        rules = path.with_name(".gitignore")
        before = rules.read_bytes().rstrip(b"\n") + b"\n" if rules.exists() else b""
        name = re.sub(r"[][*?\\ ]", r"\\\g<0>", path.name)
        files.write_bytes(rules, before + f"/{name}\n".encode())
