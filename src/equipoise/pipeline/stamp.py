"""Keeps the stamp of the environment. Every stage depends on it, so any change reruns them all."""

import os
import sys
from collections.abc import Mapping

from equipoise.numerics import environment
from equipoise.spec.model import Spec
from equipoise.study import files


def renew() -> None:
    """Stamp this environment, and link the package into the study so that DVC sees it change."""
    _update(environment.installed())
    if files.LIBRARY.resolve() == environment.PACKAGE:
        return
    files.LIBRARY.unlink(missing_ok=True)
    if sys.platform == "win32":
        import _winapi

        # Unlike a symbolic link, a junction needs no privilege.
        _winapi.CreateJunction(str(environment.PACKAGE), str(files.LIBRARY.absolute()))
    else:
        files.LIBRARY.symlink_to(environment.PACKAGE)


def note_order_of_rules(spec: Spec) -> None:
    """Stamp the order of the rules, which changes the flow's counts but which DVC ignores."""
    rules = list(spec.cohort.include)
    _update({"rules": rules if len(rules) > 1 else []})


def check_environment() -> bool:
    """Return whether the stamp is this environment's. If not, unlink so that `check` reruns."""
    stamp = _read()
    same = all(stamp.get(key) == value for key, value in environment.installed().items())
    if not same or files.LIBRARY.resolve() != environment.PACKAGE:
        files.LIBRARY.unlink(missing_ok=True)
    return same


def force_rerun() -> None:
    """Make DVC forget every result so far, including those in its run cache."""
    _update({"salt": os.urandom(8).hex()})


def _read() -> dict[str, object]:
    return files.read_json(files.STAMP) if files.STAMP.exists() else {}


def _update(fields: Mapping[str, object]) -> None:
    files.write_json(files.STAMP, {**_read(), **fields})
