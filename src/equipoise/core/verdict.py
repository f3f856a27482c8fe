"""What the `balance` step hands on. A dictionary of figures has one for each arm, by its name."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Self

import numpy as np

from equipoise.core.analyses import Refusal, Subgroup
from equipoise.core.document import Document, Metrics
from equipoise.core.terms import Factor
from equipoise.core.treatment import arm_metric
from equipoise.spec.methods import TreatmentKind

Ruling = Literal["pass", "fail", "overridden"]


class Comparison(Document):
    """The arms on one term, under one set of weights. Of several pairs, it has the worst."""

    means: dict[str, float]
    sds: dict[str, float]
    smd: float  # for a dose, the correlation with it
    variance_ratio: float | None
    ks: float
    pairs: dict[str, tuple[float, float]] = {}  # the SMD and the KS distance, if there are several
    quartiles: dict[str, list[float]] = {}  # of a skewed term
    counts: dict[str, int] = {}  # with a binary term's higher value, in arms that are not weighted
    missing: dict[str, int | None] = {}  # None where too few lack the covariate to say


class TermBalance(Document):
    term: str
    factors: list[Factor]
    extra: bool
    binary: bool
    higher: str | None = None  # of two numbers other than 0 and 1
    missing: int  # input rows that lack its covariate
    before: Comparison
    after: Comparison

    def row(self, measure: str = "smd") -> dict[str, object]:
        row = self.model_dump(include={"term", "binary", "missing"})
        for when, found in (("before", self.before), ("after", self.after)):
            row |= {f"mean_{arm}_{when}": mean for arm, mean in found.means.items()}
            row |= {f"sd_{arm}_{when}": sd for arm, sd in found.sds.items()}
            row[f"{measure}_{when}"] = found.smd
            row |= {f"{key}_{when}": getattr(found, key) for key in ("variance_ratio", "ks")}
            row |= {f"smd_{pair}_{when}": smd for pair, (smd, _) in found.pairs.items()}
        return row


def worst_balance(metrics: Mapping[str, Any]) -> float:
    """The largest SMD after adjustment, or for a dose the largest correlation."""
    return metrics.get("max_smd_after", metrics.get("max_correlation_after", float("inf")))


def product_name(one: str, other: str) -> str:
    return f"{one}^2" if one == other else f"{one}:{other}"


class Dropped(Document):
    """How the target units that the design left out differ from those that it kept."""

    term: str
    mean_kept: float
    mean_dropped: float
    smd: float


class CodeRow(Document):
    column: str
    code: str
    before: float
    after: float


class CodeBalance(Document):
    """Each pair is before and after adjustment."""

    count: int
    largest: tuple[float, float]  # absolute SMDs
    over: tuple[int, int]  # how many are over the limit
    unbalanced: int  # significantly over it
    worst: list[CodeRow]
    cells: list[tuple[float, float, int]]  # rounded absolute SMDs, and how many codes have them


class FlowStep(Document):
    step: str
    counts: dict[str, int]
    unknown: int = 0  # rows without a treatment
    rule: bool = False  # one of cohort.include
    by_design: bool = False

    @classmethod
    def of(cls, step: str, arm: np.ndarray, names: Sequence[str], sign: int = 1) -> Self:
        """`arm` is each of its rows' arm, or -1 if that is not known. A loss has the sign -1."""
        unknown, *counts = sign * np.bincount(arm + 1, minlength=1 + len(names))
        return cls(step=step, counts=dict(zip(names, counts, strict=True)), unknown=unknown)

    @property
    def size(self) -> int:
        return abs(self.unknown + sum(self.counts.values()))

    def is_for(self, cause: str) -> bool:
        return not self.rule and self.step.startswith(cause)


class Histogram(Document):
    """Each arm's share in each bin."""

    name: str
    edges: list[float]
    before: dict[str, list[float]]
    after: dict[str, list[float]]


class Profile(Document):
    overlap: list[Histogram]  # of the treated arm's score, or of each arm's
    weights: Histogram
    terms: list[Histogram]


class Failure(Document):
    check: Literal["smd", "ks", "support", "ess", "weight", "overlap", "extreme"]
    message: str


class Verdict(Document):
    verdict: Ruling
    failures: list[Failure]
    warnings: list[str]
    table: list[TermBalance]
    products: list[tuple[str, str, float]]  # the least balanced pairs of terms, with their SMD
    codes: CodeBalance | None = None
    kind: TreatmentKind
    arm_labels: dict[str, str]
    contrasts: dict[str, tuple[str, str]]  # by name: an arm, and the one that it is set against
    focal: str  # the arm that the ATT is about
    dated: list[str]  # the covariates that are dates
    flow: list[FlowStep]
    target_size: int  # with the rows that were left out for missing values
    target_kept: int
    unsupported: list[str]  # the parts of the target left out, as in "ldl above 190"
    dropped_size: int  # the target's units that the design itself left out
    dropped: list[Dropped]  # the most different first
    overlap: float
    weight_share: float

    @property
    def measure(self) -> str:
        """What `Comparison.smd` holds, as the metrics call it."""
        return "correlation" if self.kind == "dose" else "smd"

    @property
    def reason(self) -> str:
        return " ".join(failure.message for failure in self.failures)


class BriefVerdict(Document):
    """No means are kept, since two designs' means could be subtracted from each other."""

    size: int
    verdict: Ruling
    reason: str  # the checks that it failed, or why it has no design
    kept: int = 0
    target: tuple[int, int] = (0, 0)  # how many of it are kept, and its size
    smd_after: dict[str, float] = {}

    @classmethod
    def of(cls, size: int, judged: Verdict | Refusal, **more: object) -> Self:
        brief = cls.model_validate(
            {"size": size, "verdict": "fail", "reason": judged.reason, **more}
        )
        if isinstance(judged, Refusal):
            return brief
        found = {
            "verdict": judged.verdict,
            "kept": judged.flow[-1].size,
            "target": (judged.target_kept, judged.target_size),
            "smd_after": {row.term: row.after.smd for row in judged.table},
        }
        return brief.model_copy(update=found)

    def metrics(self, key: str, measure: str) -> Metrics:
        largest: Metrics = (
            {} if self.max_smd is None else {f"{key}.max_{measure}_after": self.max_smd}
        )
        return {f"{key}.verdict": self.verdict, **largest}

    @property
    def max_smd(self) -> float | None:
        return max(map(abs, self.smd_after.values()), default=None)


class SubgroupVerdict(BriefVerdict):
    subgroup: Subgroup


class Verdicts(Document):
    format: Literal[2] = 2
    whole: Verdict
    subgroups: list[SubgroupVerdict]
    further: dict[str, BriefVerdict] = {}

    def refusal(self, design: str) -> Refusal | None:
        """Why the analyses with this design are withheld, if they are."""
        judged: list[Verdict | SubgroupVerdict] = [self.whole]
        judged += [part for part in self.subgroups if part.subgroup.design == design]
        failed = [own.reason for own in judged if own.verdict == "fail"]
        return Refusal(step="balance", reason=failed[0]) if failed else None

    def metrics(self) -> Metrics:
        whole, measure = self.whole, self.whole.measure
        metrics: Metrics = {
            "verdict": whole.verdict,
            f"max_{measure}_before": max(abs(row.before.smd) for row in whole.table),
            f"max_{measure}_after": max(abs(row.after.smd) for row in whole.table),
            "target_kept": whole.target_kept / whole.target_size,
            "overlap": whole.overlap,
            "max_weight_share": whole.weight_share,
            **{f"{measure}_before.{row.term}": row.before.smd for row in whole.table},
            **{f"{measure}_after.{row.term}": row.after.smd for row in whole.table},
        }
        if codes := whole.codes:
            metrics |= {"codes": codes.count, "codes_unbalanced": codes.unbalanced}
            metrics |= zip(
                ("max_code_smd_before", "max_code_smd_after"), codes.largest, strict=True
            )
        for pair in whole.table[0].after.pairs if whole.kind == "arms" else ():
            largest = max(abs(row.after.pairs[pair][0]) for row in whole.table)
            metrics[f"contrast.{pair}.max_smd_after"] = largest
        for step in (step for step in whole.flow if step.rule):
            metrics[f"excluded.{step.step}"] = step.size
            metrics |= {
                f"{arm_metric('excluded', arm)}.{step.step}": -lost
                for arm, lost in step.counts.items()
            }
        for part in self.subgroups:
            metrics |= part.metrics(part.subgroup.key, measure)
        for name, brief in self.further.items():
            metrics |= brief.metrics(f"analysis.{name}", measure)
        return metrics
