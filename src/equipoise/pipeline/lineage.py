"""What each stage ran under, so that results of different runs are never put together."""

from pathlib import Path
from typing import Any

import yaml

from equipoise import environment, files
from equipoise.errors import EquipoiseError
from equipoise.pipeline import stamp
from equipoise.spec.model import SIMULATED, Spec, flatten
from equipoise.steps import Step, between


def sign(step: Step, spec: Spec) -> None:
    """DVC notes the parameters only after a stage, and so misses an edit made while it ran."""
    files.write_json(files.signature(step.name), _signature(step, spec))


def require_agreement(last: str, spec: Spec, with_params: bool) -> None:
    """Refuse stages up to `last` that read other files, or ran other code, than the rest."""
    locked, made = _locked(), artifact_hashes(last)
    for step in between("simulate" if spec.data.path == SIMULATED else "prepare", last):
        if step.name not in locked or not files.signature(step.name).exists():
            continue
        then, now = files.read_json(files.signature(step.name)), _signature(step, spec)
        signed = then == now if with_params else then["environment"] == now["environment"]
        deps = locked[step.name]["deps"]
        if not signed or any(made.get(dep["path"], dep["md5"]) != dep["md5"] for dep in deps):
            if not signed:
                stamp.void()
            files.remove(*files.ESTIMATE)
            raise EquipoiseError(
                f"The stage {step.name} ran under other parameters, data or code than the rest. "
                "Run the whole study, once at a time: `equipoise run`."
            )


def artifact_hashes(last: str) -> dict[str, str]:
    """DVC's hashes of what the stages up to `last` wrote."""
    locked = _locked()
    return {
        out["path"]: out["md5"]
        for step in between("simulate", last)
        for out in locked.get(step.name, {}).get("outs", ())
        if Path(out["path"]) in set(step.writes) - set(files.UNCACHED)
    }


def input_hash(spec: Spec) -> str:
    for dep in _locked()["prepare"]["deps"]:
        if Path(dep["path"]).resolve() == Path(spec.data.path).resolve():
            return dep["md5"]
    raise EquipoiseError("data.path changed as the run started. Run the study again.")


def _signature(step: Step, spec: Spec) -> dict[str, str]:
    values = flatten(spec.model_dump(mode="json"))
    read = {key: at for key, at in values.items() if {key, key.split(".")[0]} & set(step.params)}
    return {"params": files.digest(read), "environment": files.digest(environment.installed())}


def _locked() -> dict[str, Any]:
    # Read as text: a hash such as 1234e567... would otherwise be taken for a number.
    lock = files.LOCK.exists() and yaml.load(files.LOCK.read_bytes(), Loader=yaml.CBaseLoader)
    return lock["stages"] if lock else {}
