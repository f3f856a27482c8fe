"""Fetches files by their hash from DVC's cache or remotes, and checks each against its hash."""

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
from equipoise.study import files


class MissingObject(EquipoiseError):
    pass


class AlteredObject(EquipoiseError):
    pass


class DvcObjects:
    def __init__(self, study: Path) -> None:
        self._config = Config(str(study / ".dvc"))
        self._cache = self._config["cache"].get("dir") or str(study / ".dvc/cache")
        self.has_default_remote = bool(self._config["core"].get("remote"))
        self.unreachable: dict[str, str] = {}  # why each place could not be read

    def fetch(self, md5: str, target: Path) -> None:
        """Copy a file, or a whole folder, to `target`, and check every byte of it."""
        if not md5.endswith(".dir"):
            self._fetch_file(md5, target)
            return
        manifest = target.with_name(f"{target.name}.dir")
        self._fetch_file(md5, manifest)
        parts = json.loads(manifest.read_bytes())
        manifest.unlink()
        for part in parts:
            path = (target / PurePosixPath(part["relpath"])).resolve()
            if not path.is_relative_to(target.resolve()):
                raise AlteredObject(f"its listing {md5} names a file outside the folder")
            self._fetch_file(part["md5"], path)

    def _fetch_file(self, md5: str, target: Path) -> None:
        if not re.fullmatch(r"[0-9a-f]{32}(\.dir)?", md5):
            raise AlteredObject("its recorded hash is not a hash")
        if target.is_file() and files.md5(target) == md5:
            return
        target.parent.mkdir(parents=True, exist_ok=True)
        for place, filesystem, root in self._places():
            address = filesystem.join(root, "files", "md5", md5[:2], md5[2:])
            try:
                if not filesystem.exists(address):
                    continue
                with filesystem.open(address, "rb") as stored, target.open("wb") as copy:
                    shutil.copyfileobj(stored, copy, 2**22)
            except Exception as error:  # Each remote's plug-in has its own exceptions.
                self.unreachable[place] = without_secrets(str(error))[:200]
                continue
            actual = files.md5(target)
            if actual != md5.removesuffix(".dir"):
                raise AlteredObject(f"{place} holds {md5} with other content, of hash {actual}")
            return
        if self._config["remote"]:
            raise MissingObject(f"{md5} is neither in DVC's cache nor in a remote")
        raise MissingObject(f"{md5} is not in DVC's cache, and the study has no remote")

    def _places(self) -> Iterator[tuple[str, Any, str]]:
        """Yield the name, file system and root of the cache, and then of each usable remote."""
        yield "DVC's cache", LocalFileSystem(), self._cache
        for remote in self._config["remote"]:
            place = f"the remote {remote}"
            if place not in self.unreachable:
                try:
                    filesystem_type, options, root = get_cloud_fs(self._config, name=remote)
                    yield place, filesystem_type(**options), root
                except (DvcException, ImportError) as error:
                    self.unreachable[place] = without_secrets(str(error))[:200]
