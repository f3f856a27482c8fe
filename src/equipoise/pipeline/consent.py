"""Notes which inputs outside the study, or hidden in it, the user has named on this computer.

params.yaml and links arrive by git, so they alone must not make a run copy a private file.
"""

import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from equipoise.study import files, git

# With `cache.type symlink`, DVC replaces a tracked input by a link to such a file.
_IN_DVC_CACHE = re.compile(r".*/files/md5/[0-9a-f]{2}/[0-9a-f]{30}")


def give(path: Path) -> None:
    """Let the study read this input, at the places to which it leads today."""
    if places := list(lacking(path)):
        allowed = sorted(map(str, [*_allowed(), *places]))
        files.write_json(files.home() / files.ALLOWED_INPUTS, {"paths": allowed})


def lacking(path: Path) -> Iterator[Path]:
    """Yield the places to which an input leads that need the user's consent, and lack it."""
    allowed = _allowed()
    for link in chain([path], filter(Path.is_symlink, files.walk(path))):
        place = link.resolve()
        is_cached = link.is_symlink() and _IN_DVC_CACHE.fullmatch(place.as_posix())
        if not (is_cached or _is_in_plain_view(place) or any(map(place.is_relative_to, allowed))):
            yield place


def _is_in_plain_view(place: Path) -> bool:
    """Return whether a place is in the study, and is no hidden file such as .env or .git/config."""
    study = Path().resolve()
    if not place.is_relative_to(study):
        return False
    return not any(name.startswith(".") for name in place.relative_to(study).parts)


def _allowed() -> list[Path]:
    path = files.home() / files.ALLOWED_INPUTS
    # A list that git brought is not the user's.
    if not path.exists() or git.tracks(path, files.home()):
        return []
    return [Path(name) for name in files.read_state(path).get("paths", ())]
