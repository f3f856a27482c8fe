"""`equipoise run`: upgrade the study, edit its parameters, then `dvc repro`."""

from collections.abc import Mapping
from typing import Any

from equipoise import files
from equipoise.errors import InputError
from equipoise.pipeline import dvc, params, stamp
from equipoise.pipeline.upgrade import upgrade
from equipoise.record.entry import FINGERPRINT
from equipoise.record.ledger import runs_on
from equipoise.spec.model import Spec


def get_ready(changes: Mapping[str, Any], say: dvc.Say) -> Spec:
    upgrade(say)
    try:
        spec = params.apply(changes)
    except InputError:
        if not changes:
            files.remove(*files.ESTIMATE, *files.REPORTS)
        raise
    stamp.notice_environment()  # DVC cannot see that the study is now run from another environment
    return spec


def run_study(say: dvc.Say) -> list[str]:
    """Returns the stages that ran."""
    ran = dvc.repro(say)
    receipt = files.read_json(files.RECEIPT)
    if "record" not in ran and not any(
        run.active and run.complete and run.tags[FINGERPRINT] == receipt["fingerprint"]
        for run in runs_on(receipt["data"])
    ):
        files.RECEIPT.unlink()
        ran += dvc.repro(say)
    return ran
