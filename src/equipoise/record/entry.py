"""The record of one analysis: all that is needed to list it, and to rebuild it years later."""

import json
import re
from itertools import chain
from pathlib import Path
from typing import Any, Literal

from equipoise.core.document import Document
from equipoise.core.verdict import FlowStep
from equipoise.record.protocol import Standing
from equipoise.spec import lineage
from equipoise.spec.model import SIMULATED, Spec
from equipoise.spec.names import fold
from equipoise.spec.resolve import further_specs
from equipoise.study.files import digest

FILE = "record.json"

# Tags.
FINGERPRINT = "equipoise.fingerprint"
DESIGN = "equipoise.design"
DATA = "equipoise.data"
DESIGNS = "equipoise.further_designs"
RESULT = "equipoise.result"
ESTIMATES = "equipoise.estimates"
PEOPLE = "equipoise.people"

TREATMENT = "data.treatment"


class Run(Document):
    """A run as MLflow has it."""

    id: str
    name: str
    status: str
    active: bool  # not deleted
    started: int  # milliseconds since 1970
    tags: dict[str, str]
    params: dict[str, str] = {}
    metrics: dict[str, float] = {}

    @property
    def complete(self) -> bool:
        return self.status in ("FINISHED", "FAILED")


class Entry(Document):
    format: Literal[1, 2] = 2
    params: dict[str, Any]  # complete and resolved, shaped like params.yaml
    used: dict[str, Any]  # those that bear on the result, under dotted keys
    added_defaults: list[str] = []  # the keys that format 1 lacked, if at their default
    metrics: dict[str, int | float | str | None]  # None is infinite
    data: str  # DVC's hash of the input
    artifacts: dict[str, str]  # path -> DVC's hash
    versions: dict[str, str]
    code: str  # a digest of the library's files
    commit: str | None = None
    uncommitted: bool = False  # whether the analysis differed from that commit's
    people: str | None = None  # see `people`; format 1 has none
    designs: list[str] = []  # see `design_digests`; format 1 has none
    protocol: Standing | None = None
    dvc_experiment: str | None = None
    parent: str | None = None  # the MLflow run of the sweep that tried this design

    @property
    def identity(self) -> dict[str, Any]:
        """The parameters as format 1 would have had them, so that its runs are still known."""
        return {key: at for key, at in self.used.items() if key not in self.added_defaults} | {
            "format": 1
        }

    @property
    def fingerprint(self) -> str:
        """One result makes a new run when it comes to stand otherwise to the plan."""
        return digest([self.result, self.protocol.model_dump()]) if self.protocol else self.result

    @property
    def result(self) -> str:
        """Equal for equal parameters, data and results, whatever computed them and when."""
        # Rounded, because processors differ in the last bits.
        results = {
            key: f"{round(value, 10):z.8g}" if isinstance(value, int | float) else value
            for key, value in self.metrics.items()
        }
        return digest([self.identity, self.data, results, self.parent])

    @property
    def about(self) -> tuple[str, str]:
        return self.data, self.people or ""

    @property
    def failed(self) -> bool:
        return self.metrics["verdict"] == "fail"

    def hash_of(self, artifact: Path) -> str | None:
        """By its name, since its folder depends on the format."""
        return {Path(path).name: at for path, at in self.artifacts.items()}.get(artifact.name)

    def mlflow_params(self) -> dict[str, str]:
        return as_params(self.used)

    def mlflow_metrics(self) -> dict[str, float]:
        # MLflow would store infinity as the largest float, without a word.
        numbers = {key: at for key, at in self.metrics.items() if isinstance(at, int | float)}
        return {metric_key(key): value for key, value in numbers.items()}

    def mlflow_tags(self) -> dict[str, str]:
        statuses = [
            at for key, at in self.metrics.items() if re.match(r"analysis\..*\.status$", key)
        ]
        further = statuses.count("released")
        tags = {
            FINGERPRINT: self.fingerprint,
            DESIGN: self.designs[0] if self.designs else _design(self.identity),
            DESIGNS: " ".join(dict.fromkeys(at[:16] for at in self.designs[1:])),
            DATA: self.data,
            "mlflow.source.git.commit": self.commit,
            "mlflow.source.git.dirty": self.uncommitted and "true",
            PEOPLE: self.people,
            RESULT: self.protocol and self.result,
            ESTIMATES: further and further + (self.metrics["status"] == "released"),
            "protocol": self.format > 1 and (self.protocol.tag if self.protocol else "none"),
            "mlflow.parentRunId": self.parent,
            "dvc.experiment": self.dvc_experiment,
            **{key: self.metrics.get(key) for key in ("verdict", "status", "estimand")},
            **{f"md5.{path.rpartition('/')[2]}": found for path, found in self.artifacts.items()},
            **{f"version.{name}": version for name, version in self.versions.items()},
        }
        return {key: str(value) for key, value in tags.items() if value}

    def name(self) -> str:
        """The method, the caliper, whatever else is not the default, and the question."""
        data = self.params["data"]
        roles = {key: data[key] for key in ("treatment", "outcome", "covariates")}
        defaults = Spec.model_validate({"data": roles, "method": self.used["method"]}).used()
        defaults["estimate.outcome_model"] = None
        unnamed = ("estimand", "balance.override", "data.path", "data.id", "cohort.", "analyses.")
        shown = [
            f"{key.split('.')[-1]}={value}"
            for key, value in self.mlflow_params().items()
            if key == "match.caliper"
            or (not key.startswith(unnamed) and self.used.get(key) != defaults.get(key))
        ]
        lists = {"rules": self.used.get("cohort.include"), "analyses": self.params.get("analyses")}
        shown += [f"{kind}={len(own)}" for kind, own in lists.items() if own]
        shown.sort(key=lambda setting: not setting.startswith("caliper"))
        covariates = "+".join(data["covariates"])
        if len(covariates) > 40:
            covariates = f"{len(data['covariates'])} covariates ({digest(covariates)[:4]})"
        words = " ".join([self.used["method"], self.used["estimand"], *shown])[:150]
        words += f" | {(data['outcome'] or 'no outcome')[:40]} given {covariates}"
        if data["path"] != SIMULATED:
            words += f" in {Path(data['path']).name[:40]} ({self.data[:4]})"
        marks = {"fail": " WITHHELD", "overridden": " OVERRIDDEN"}
        verdict = marks.get(str(self.metrics["verdict"]), "")
        verdict += " DESIGN" * (self.metrics.get("status") == "design")
        return f"{words}{verdict} #{self.fingerprint[:6]}"


def people(treatment: str, read: FlowStep) -> str:
    """The same for every export of the same people, whatever its columns, order and format."""
    return digest([fold(treatment), sorted(read.counts.values())])[:32]


def design_digests(spec: Spec) -> list[str]:
    """Of the main analysis and then each further one. What only an outcome needs is no part."""
    timing = {key: getattr(spec.data, key) for key in ("time", "event", "censored")}
    found = []
    for own in (spec, *(at.replace("data", **timing) for at in further_specs(spec).values())):
        read = [name for key, name in own.roles() if key not in lineage.MEASURED_ROLES]
        rules = (names for key, names in lineage.expressions(own) if key.startswith("cohort.inc"))
        needed = lineage.ancestors([*read, *chain(*rules)], own)
        derive = {name: text for name, text in own.cohort.derive.items() if fold(name) in needed}
        own = own.replace("cohort", derive=derive)
        added = own.added_defaults()
        found.append(_design({key: at for key, at in own.used().items() if key not in added}))
    return found


def _design(identity: dict[str, Any]) -> str:
    apart = (
        "estimate.", "report.", "analyses.", "balance.override", "data.path", "data.outcome",
        "data.baseline",
    )  # fmt: skip
    design = {key: at for key, at in identity.items() if not key.startswith(apart)}
    return digest(design | {"format": 1})


def as_params(used: dict[str, Any]) -> dict[str, str]:
    texts = (
        at if isinstance(at, str) else json.dumps(at, ensure_ascii=False) for at in used.values()
    )
    return {metric_key(key): text[:6000] for key, text in zip(used, texts, strict=True)}


def metric_key(key: str) -> str:
    """A key that MLflow accepts everywhere. One that had to change gets a hash, to stay apart."""
    slug = re.sub(r"[^\w.\- ]", "_", key)[:200].rstrip()
    return key if slug == key else f"{slug}-{digest(key)[:8]}"


def experiment_name(treatment: str) -> str:
    return f"equipoise: {treatment}"[:200]
