"""`equipoise run`: edit the study's parameters, then `dvc repro`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from equipoise.errors import InputError
from equipoise.pipeline import dvc, lineage, params, results, stamp
from equipoise.record import protocol
from equipoise.record.entry import FINGERPRINT
from equipoise.record.ledger import runs_on
from equipoise.spec.model import Spec
from equipoise.study import files


def get_ready(changes: Mapping[str, Any]) -> Spec:
    try:
        spec = params.apply(changes)
    except InputError:
        if not changes and files.STAMP.exists():
            results.remove_all()
        raise
    stamp.notice_environment()  # DVC cannot see that the study is now run from another environment
    return spec


def run_study(say: dvc.Say) -> list[str]:
    """Returns the stages that ran."""
    if files.TALLY.exists() and files.read_json(files.TALLY).get("plans") != protocol.digests():
        files.TALLY.unlink()  # DVC cannot depend on a file that need not exist
    ran = dvc.repro(say)
    receipt = files.read_json(files.RECEIPT)
    if "record" not in ran and not any(
        run.active and run.complete and run.tags[FINGERPRINT] == receipt["fingerprint"]
        for run in runs_on(*receipt["about"])
    ):
        files.RECEIPT.unlink()
        ran += dvc.repro(say)
    return ran


def run_design(say: dvc.Say) -> list[str]:
    """The stages up to the verdict, and a report and an MLflow run of those alone."""
    from equipoise.pipeline import current

    ran, spec = dvc.repro(say, "balance"), params.apply({})
    lineage.require_agreement("balance", spec)
    results.remove_all()
    say("report")
    current.write_report(spec, opened=False)
    say("record")
    current.record(spec, opened=False)
    return ran


def track_input(spec: Spec) -> None:
    """Give an input inside the study a pointer file, so that a colleague's `dvc pull` brings it."""
    path = Path(spec.data.path).resolve()
    if not path.is_relative_to(Path.cwd()):
        return
    path = path.relative_to(Path.cwd())
    places = [path, *path.parents[:-1]]
    made = [out["path"] for out in lineage.locked_outputs()]
    pointers = [*(Path(f"{place}.dvc") for place in places), *path.rglob("*.dvc")]
    if not any(map(Path.exists, pointers)) and not {*map(Path, made)} & {*places}:
        dvc.call("dvc", "add", "--", path.as_posix(), cwd=Path())
