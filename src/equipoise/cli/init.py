"""`equipoise init`."""

import csv
import shlex
from pathlib import Path
from typing import Any

from equipoise.errors import InputError
from equipoise.numerics.threads import serial_blas
from equipoise.pipeline import git
from equipoise.pipeline.create import EXAMPLE, RAW, create_study
from equipoise.prepare.describe import coded_columns, describe
from equipoise.prepare.input import read_input
from equipoise.spec.file import parse_setting
from equipoise.spec.model import Spec
from equipoise.spec.resolve import resolve_blind, with_changes
from equipoise.terminal.busy import busy
from equipoise.terminal.output import say, show_table


def init_study(folder: Path, data: Path | None, roles: dict[str, str], settings: list[str]) -> None:
    changes = dict(map(parse_setting, settings))
    if data is not None:
        params = _understand(data, roles, changes)
    elif roles:
        raise InputError(f"--{next(iter(roles))} describes your own table; give that with --data.")
    else:
        params = with_changes(EXAMPLE, changes)
        resolve_blind(params)
    # Unresolved, so that `auto` follows a later change of method.
    with busy("making the study"):
        create_study(folder, Spec.model_validate(params), data)
    if data and git.tracks(data, folder):
        say(f"Note: git tracks {data}, rows and all. `git rm --cached` takes it out and keeps it.")
    say(f"Made the study. Next: cd {shlex.quote(str(folder))} && equipoise run")


def _understand(data: Path, roles: dict[str, str], changes: dict[str, Any]) -> dict[str, Any]:
    if absent := [f"--{key}" for key in ("treatment", "covariates") if key not in roles]:
        raise InputError(f"--data needs {' and '.join(absent)} too.")
    section: dict[str, Any] = {**roles, "path": (RAW / data.name).as_posix()}
    for key in ("covariates", "categorical", "codes", *["arms"] * ("arms" in roles)):
        names = next(csv.reader([roles.get(key, "").replace("\n", " ")], skipinitialspace=True))
        section[key] = [name.strip() for name in names if name.strip()]
    params = with_changes({"data": section}, changes)
    spec = resolve_blind(params)
    if spec.data.codes:
        params = with_changes(params, {"propensity.model": spec.propensity.model})
    with busy("reading the table"), serial_blas():
        table = read_input(data, spec)
        coded = [*spec.data.categorical, *coded_columns(table, spec)]
        params["data"]["categorical"] = list(dict.fromkeys(coded))
        rows, notes = describe(table, resolve_blind(params))
    shown = [(*row[:3], f"{row[3]:,}") for row in rows]
    show_table(["Column", "role", "read as", "missing"], shown, text_columns=3)
    if spec.data.missing == "error" and any(
        row[3] for row in rows if row[0] not in spec.data.negative_controls
    ):
        notes.append(
            "Values are missing. Before you run, set data.missing in params.yaml to impute."
        )
    for note in notes:
        say(f"Note: {note}")
    return params
