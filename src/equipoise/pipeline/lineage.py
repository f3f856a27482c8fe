"""What each stage ran under, so that results of different runs are never put together."""

from functools import reduce
from pathlib import Path
from typing import Any

import yaml

from equipoise.errors import EquipoiseError
from equipoise.pipeline import stamp
from equipoise.spec.file import read_yaml
from equipoise.spec.model import SIMULATED, Spec, flatten
from equipoise.spec.resolve import further_specs
from equipoise.study import environment, files
from equipoise.study.steps import Step, between


def sign(step: Step, spec: Spec) -> None:
    """DVC notes the parameters only after a stage, and so misses an edit made while it ran."""
    files.write_json(files.signature(step.name), _signature(step, spec))


def disagreeing(last: str, spec: Spec) -> Step | None:
    """The first stage up to `last` that had other parameters, files or code than the rest."""
    locked, made = locked_stages(), artifact_hashes(last)
    for step in between("simulate" if spec.data.path == SIMULATED else "prepare", last):
        if step.name in locked and files.signature(step.name).exists():
            deps = locked[step.name]["deps"]
            moved = any(made.get(dep["path"], dep["md5"]) != dep["md5"] for dep in deps)
            if moved or not _signed(step, spec):
                return step
    return None


def require_agreement(last: str, spec: Spec) -> None:
    if step := disagreeing(last, spec):
        if not _signed(step, spec) and _looks_current(step):
            stamp.discard_results()
        files.remove(*files.ESTIMATE)
        raise EquipoiseError(
            f"The stage {step.name} ran under other parameters, data or code than the rest. "
            "Run the whole study, once at a time: `equipoise run`."
        )


def _signed(step: Step, spec: Spec) -> bool:
    return files.read_json(files.signature(step.name)) == _signature(step, spec)


def artifact_hashes(last: str) -> dict[str, str]:
    """DVC's hashes of what the stages up to `last` wrote."""
    locked = locked_stages()
    return {
        out["path"]: out["md5"]
        for step in between("simulate", last)
        for out in locked.get(step.name, {}).get("outs", ())
        if Path(out["path"]) in set(step.writes) - set(files.UNCACHED)
    }


def input_hash(spec: Spec) -> str:
    for dep in locked_stages()["prepare"]["deps"]:
        if Path(dep["path"]).resolve() == Path(spec.data.path).resolve():
            return dep["md5"]
    raise EquipoiseError("data.path changed as the run started. Run the study again.")


def _looks_current(step: Step) -> bool:
    """Whether DVC has the stage down as run under today's parameters."""
    noted, now = read_yaml(files.LOCK)["stages"][step.name]["params"], read_yaml(files.PARAMS)
    return all(
        reduce(dict.get, key.split("."), now) == at for key, at in noted["params.yaml"].items()
    )


def _signature(step: Step, spec: Spec) -> dict[str, str]:
    def listed(own: Spec) -> dict[str, object]:
        return step.settings(flatten(own.model_dump(mode="json")))

    further = further_specs(spec) if "analyses" in step.params else {}
    read = [listed(spec), {name: listed(own) for name, own in further.items()}]
    return {"digest": files.digest([read, environment.installed()])}


def locked_outputs() -> list[dict[str, str]]:
    return [out for stage in locked_stages().values() for out in stage.get("outs", ())]


def locked_stages() -> dict[str, Any]:
    return stages_of(files.LOCK.read_bytes()) if files.LOCK.exists() else {}


def stages_of(lock: str | bytes) -> dict[str, Any]:
    # Read as text: a hash such as 1234e567... would otherwise be taken for a number.
    return (yaml.load(lock, Loader=yaml.CBaseLoader) or {}).get("stages", {})
