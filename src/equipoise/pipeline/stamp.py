"""The stamp of the environment. Every stage depends on it, so other code reruns them all."""

import os
import sys

from equipoise.errors import EquipoiseError
from equipoise.spec.model import Spec
from equipoise.study import environment, files


def renew() -> None:
    """Also link the package into the study, so that DVC sees an edit of it and reruns `check`."""
    files.write_json(files.STAMP, _read() | environment.installed())
    if files.LIBRARY.resolve() == environment.PACKAGE:
        return
    files.LIBRARY.unlink(missing_ok=True)
    if sys.platform == "win32":
        import _winapi

        # Unlike a symbolic link, a junction needs no privilege.
        _winapi.CreateJunction(str(environment.PACKAGE), str(files.LIBRARY.absolute()))
    else:
        files.LIBRARY.symlink_to(environment.PACKAGE)


def note_order(spec: Spec) -> None:
    """To DVC the order of a mapping means nothing, but each rule counts after those before it."""
    rules = list(spec.cohort.include)
    files.write_json(files.STAMP, _read() | {"rules": rules if len(rules) > 1 else []})


def notice_environment() -> bool:
    """Whether the stamp is this environment's. If not, DVC's next run starts with `check`."""
    stamp = _read()
    same = stamp == stamp | environment.installed()
    if not same or files.LIBRARY.resolve() != environment.PACKAGE:
        files.LIBRARY.unlink(missing_ok=True)
    return same


def require_current() -> None:
    if not notice_environment():
        raise EquipoiseError(
            "The installed packages are not those that the earlier stages ran with. Run the study "
            "again, and every stage is redone."
        )


def discard_results() -> None:
    """Make DVC forget every result so far, those in its run cache too."""
    files.write_json(files.STAMP, _read() | {"salt": os.urandom(8).hex()})


def _read() -> dict[str, object]:
    return files.read_json(files.STAMP) if files.STAMP.exists() else {}
