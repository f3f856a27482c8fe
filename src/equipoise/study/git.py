"""Runs git for a study, and above all keeps rows of data out of it."""

import hashlib
import io
import re
import subprocess
from collections.abc import Iterable
from pathlib import Path

from equipoise.errors import EquipoiseError
from equipoise.study import files

_EVERY_COMMIT = ("--all", "--reflog")  # The reflog has older stashes, and deleted branches.


def _call(*arguments: str | Path, cwd: Path) -> str:
    command = ["git", "--no-optional-locks", "--literal-pathspecs", *arguments]
    done = subprocess.run(command, cwd=cwd, capture_output=True, encoding="utf-8", errors="replace")
    if done.returncode:
        raise EquipoiseError(f"git failed: {done.stderr.strip()[-600:]}")
    return done.stdout.strip()


def _ask(*arguments: str | Path, cwd: Path) -> str | None:
    """Return git's output, or None if it has no answer, as outside a repository."""
    try:
        return _call(*arguments, cwd=cwd)
    except EquipoiseError:
        return None


def init(folder: Path) -> None:
    _call("init", "--quiet", cwd=folder)


def commit(folder: Path, paths: list[str], message: str) -> None:
    """Commit these files, under a stand-in name if the user has not given git one."""
    _call("add", "--force", "--", *paths, cwd=folder)
    identity = []
    if not _ask("var", "GIT_COMMITTER_IDENT", cwd=folder):
        identity = ["-c", "user.name=equipoise init", "-c", "user.email=equipoise@localhost"]
    _call(*identity, "commit", "--quiet", "--message", message, cwd=folder)


def head() -> str | None:
    return _ask("rev-parse", "--verify", "--quiet", "HEAD", cwd=files.home())


def commits() -> set[str]:
    return set((_ask("rev-list", *_EVERY_COMMIT, cwd=files.home()) or "").split())


def untracked(folder: Path) -> list[Path]:
    """Return the files in one of the study's folders that git has not been given."""
    names = _ask("ls-files", "--others", "-z", "--", folder, cwd=files.home()) or ""
    return [files.home() / name for name in names.split("\0") if name]


def file_at(revision: str, path: Path) -> str | None:
    """Return the text of one of the study's files as it is in that commit."""
    return _ask("show", "--end-of-options", f"{revision}:./{path.as_posix()}", cwd=files.home())


def committed_versions(path: Path, ending: str = "", known: Iterable[bytes] = ()) -> list[bytes]:
    """Return every content that a file, or a folder's files, have had in any commit of any branch.

    Only names with this ending count, and contents that are `known` need not be returned.
    """
    # A partial clone would otherwise fetch what it lacks from the network.
    options = [*_EVERY_COMMIT, "--full-history", "--objects", "--missing=allow-any"]
    listed = _ask("rev-list", *options, "--", path, cwd=files.home()) or ""
    objects = (line.partition(" ") for line in listed.splitlines())
    wanted = {object_id for object_id, _, name in objects if name.endswith(ending or path.name)}
    if wanted:
        wanted -= set(map(_blob_id, known))
    if not wanted:
        return []
    request = "".join(f"{object_id}\n" for object_id in sorted(wanted)).encode()
    command = ["git", "cat-file", "--batch"]
    reply = subprocess.run(command, cwd=files.home(), input=request, capture_output=True).stdout
    contents, stream = [], io.BytesIO(reply)
    while header := stream.readline().split():  # Each object has a line: its id, type and size.
        if header[1] != b"missing":
            contents.append(stream.read(int(header[2])))
            stream.readline()
    return contents


def _blob_id(content: bytes) -> str:
    """Return git's id for a text file, whose lines may have been checked out with CRLF."""
    content = content.replace(b"\r\n", b"\n")
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content), usedforsecurity=False).hexdigest()


def analysis_is_uncommitted() -> bool:
    """Return whether the parameters, plan, stages or input differ from those in the last commit."""
    pointers = [*Path("data").rglob("*.dvc"), *Path().glob("?*.dvc")]
    paths = [files.PARAMS, files.PIPELINE, files.PROTOCOL, Path("stages"), *pointers]
    return bool(_ask("status", "--porcelain", "--", *paths, cwd=Path()))


def in_repository(folder: Path) -> bool:
    """Return whether a repository holds this folder, and does not ignore it."""
    command = ["git", "check-ignore", "--quiet", files.PIPELINE.name]
    return subprocess.run(command, cwd=folder, capture_output=True).returncode == 1


def tracks(path: Path, study: Path) -> bool:
    return bool(_ask("ls-files", "--", path.resolve(), cwd=study))


def ignore(path: Path, study: Path) -> None:
    """Hide a table from the study's repository, if `git add --all` would take it."""
    path = path.resolve()
    if _ask("ls-files", "--others", "--exclude-standard", "--", path, cwd=study):
        gitignore = path.with_name(".gitignore")
        rules = gitignore.read_bytes().rstrip(b"\n") + b"\n" if gitignore.exists() else b""
        escaped_name = re.sub(r"[][*?\\ ]", r"\\\g<0>", path.name)
        files.write_bytes(gitignore, rules + f"/{escaped_name}\n".encode())
