"""Files by their hash, from DVC's cache or remotes. Each is checked against it."""

import json
import re
import shutil
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import Any

from dvc.config import Config
from dvc.exceptions import DvcException
from dvc.fs import LocalFileSystem, get_cloud_fs

from equipoise.errors import EquipoiseError, without_secrets
from equipoise.study.files import md5


class Missing(EquipoiseError):
    pass


class Altered(EquipoiseError):
    pass


class Objects:
    def __init__(self, study: Path) -> None:
        self._config = Config(str(study / ".dvc"))
        self._cache = self._config["cache"].get("dir") or str(study / ".dvc/cache")
        self.has_default_remote = bool(self._config["core"].get("remote"))
        self.unreachable: dict[str, str] = {}

    def fetch(self, digest: str, target: Path) -> None:
        """Copy a file, or a whole folder, to `target`, and check every byte of it."""
        if not digest.endswith(".dir"):
            self._fetch_file(digest, target)
            return
        manifest = target.with_name(f"{target.name}.dir")
        self._fetch_file(digest, manifest)
        parts = json.loads(manifest.read_bytes())
        manifest.unlink()
        for part in parts:
            inside = (target / PurePosixPath(part["relpath"])).resolve()
            if not inside.is_relative_to(target.resolve()):
                raise Altered(f"its listing {digest} names a file outside the folder")
            self._fetch_file(part["md5"], inside)

    def _fetch_file(self, digest: str, target: Path) -> None:
        if not re.fullmatch(r"[0-9a-f]{32}(\.dir)?", digest):
            raise Altered("its recorded hash is not a hash")
        if target.is_file() and md5(target) == digest:
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        for name, system, root in self._places():
            address = system.join(root, "files", "md5", digest[:2], digest[2:])
            try:
                if not system.exists(address):
                    continue
                with system.open(address, "rb") as stored, target.open("wb") as copy:
                    shutil.copyfileobj(stored, copy, 2**22)
            except Exception as error:  # each remote's plug-in has its own exceptions
                self.unreachable[name] = without_secrets(str(error))[:200]
                continue
            if (found := md5(target)) != digest[:32]:
                raise Altered(f"{name} holds {digest} with other content, whose hash is {found}")
            return
        places = (
            "neither in DVC's cache nor in a remote"
            if self._config["remote"]
            else "not in DVC's cache, and the study has no remote"
        )
        raise Missing(f"{digest} is {places}")

    def _places(self) -> Iterator[tuple[str, Any, str]]:
        yield "DVC's cache", LocalFileSystem(), self._cache
        for remote in self._config["remote"]:
            name = f"the remote {remote}"
            if name not in self.unreachable:
                try:
                    kind, options, root = get_cloud_fs(self._config, name=remote)
                    yield name, kind(**options), root
                except (DvcException, ImportError) as error:
                    self.unreachable[name] = without_secrets(str(error))[:200]
