"""Notes what each stage ran under, so that the results of different runs are never combined."""

from functools import reduce
from pathlib import Path

from equipoise.errors import EquipoiseError
from equipoise.numerics import environment
from equipoise.pipeline import results, stamp
from equipoise.spec.file import read_yaml
from equipoise.spec.model import SIMULATED, Spec, flatten
from equipoise.spec.resolve import secondary_specs
from equipoise.study import files, lock
from equipoise.study.steps import Step, between


def sign(step: Step, spec: Spec) -> None:
    """Note the parameters that a stage used. DVC looks only afterwards, and can miss an edit."""
    files.write_json(files.signature(step.name), _signature(step, spec))


def first_stale_stage(last_stage: str, spec: Spec) -> Step | None:
    """Return the first stage up to this one that ran under other parameters, inputs or code."""
    locked, current_hashes = lock.stages(), artifact_hashes(last_stage)
    for step in between("simulate" if spec.data.path == SIMULATED else "prepare", last_stage):
        if step.name in locked and files.signature(step.name).exists():
            inputs = locked[step.name].inputs
            changed = any(current_hashes.get(path, md5) != md5 for path, md5 in inputs.items())
            if changed or not _signature_matches(step, spec):
                return step
    return None


def require_agreement(last_stage: str, spec: Spec) -> None:
    """Stop, and remove the estimate, if any stage up to this one is stale."""
    if step := first_stale_stage(last_stage, spec):
        if not _signature_matches(step, spec) and _dvc_thinks_current(step):
            stamp.force_rerun()
        results.remove_estimate()
        raise EquipoiseError(
            f"The stage {step.name} ran under other parameters, data or code than the rest. "
            "Run the whole study, one run at a time: `equipoise run`."
        )


def artifact_hashes(last_stage: str) -> dict[str, str]:
    """Return DVC's hashes of what the stages up to this one wrote, by path."""
    locked = lock.stages()
    return {
        path: md5
        for step in between("simulate", last_stage)
        if step.name in locked
        for path, md5 in locked[step.name].outputs.items()
        if Path(path) in step.writes and Path(path) not in files.UNCACHED
    }


def input_hash(path: Path) -> str:
    """Return DVC's hash of an input, as the stage `prepare` read it."""
    for locked_path, md5 in lock.stages()["prepare"].inputs.items():
        if Path(locked_path).resolve() == path.resolve():
            return md5
    raise EquipoiseError("data.path changed as the run started. Run the study again.")


def _dvc_thinks_current(step: Step) -> bool:
    """Return whether dvc.lock has the stage down as run under today's parameters."""
    locked = read_yaml(files.LOCK)["stages"][step.name]["params"][files.PARAMS.name]
    params = read_yaml(files.PARAMS)
    return all(reduce(dict.get, key.split("."), params) == value for key, value in locked.items())


def _signature_matches(step: Step, spec: Spec) -> bool:
    return files.read_json(files.signature(step.name)) == _signature(step, spec)


def _signature(step: Step, spec: Spec) -> dict[str, str]:
    """Hash the environment, and the step's settings in every analysis."""
    analyses = {"": spec, **(secondary_specs(spec) if "analyses" in step.params else {})}
    settings = {
        name: step.settings(flatten(analysis.model_dump(mode="json")))
        for name, analysis in analyses.items()
    }
    return {"digest": files.digest([settings, environment.installed()])}
