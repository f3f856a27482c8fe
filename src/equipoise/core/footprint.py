"""The least memory that an analysis needs, with its table on disk.

`benchmarks/memory.py` runs each part within what is worked out here.
"""

import math
from typing import NamedTuple

from equipoise.core import Cohort
from equipoise.errors import ResourceError
from equipoise.numerics import memory
from equipoise.spec import limits
from equipoise.spec.model import Spec
from equipoise.spec.resolve import further_specs

_BY_PARTS = ("logistic", "ridge")


class Shape(NamedTuple):
    rows: int
    width: int
    levels: int = 0  # of all its categories, once they are known
    imputed: bool = False
    text: int = 0  # bytes of ids and clusters
    codes: int = 0  # that the units hold, in all

    @classmethod
    def of(cls, cohort: Cohort) -> "Shape":
        levels = sum(len(cohort.levels.get(name, ())) for name in cohort.covariates)
        codes = len(cohort.codes.holders) if cohort.codes else 0
        return cls(len(cohort), len(cohort.columns), levels, bool(cohort.imputed), 0, codes)


def needed(spec: Spec, shape: Shape) -> tuple[float, list[str]]:
    """In bytes; and the parts of the analysis that hold the whole table."""
    rows, width, levels, imputed, text, codes = shape
    data, model = spec.data, spec.propensity.model
    flexible = spec.method == "flexible" or spec.estimate.outcome_model == "flexible"
    per_cell = {
        "data.missing: impute": 50 * imputed,
        "match.distance: mahalanobis": 40 * (spec.matches and spec.match.distance != "logit"),
        "data.codes" if data.codes else f"propensity.model: {model}": 60 * (model not in _BY_PARTS),
    }
    per_row = (
        270  # the scores, weights, outcomes and influences of one analysis
        + (width + levels) * max(per_cell.values())
        + min(width, 70) * flexible  # the trees' bins
        + 600 * bool(data.time)
        + {"two": 0, "arms": 100 * len(data.arms or ()), "dose": 800}[data.kind]
        + 300 * bool(spec.estimate.modifiers)
        + 100 * bool(spec.estimate.subgroups)
        + 200 * bool(spec.cohort.derive or spec.cohort.include)
        + 60 * len(spec.analyses)
        + 20 * (len(spec.cohort.derive) + len(data.negative_controls))
    )
    # The models learn from samples, which are held, and keep a few square matrices.
    samples: float = min(rows, 100_000) * (800 + 12 * width + 28 * min(width + levels, 100))
    samples += min(rows, 50_000) * 7_000 * flexible * (1 + imputed)
    samples += 25 * min(rows * width, 2e7) * (rows < 150_000)  # a short table's arms are held too
    terms = min(width + levels, limits.TERMS) + min(8 * width, 600) * flexible
    squares = (200 if flexible else 60) * terms**2 * (1 + data.dose)
    whole = [name for name, size in per_cell.items() if size]
    return memory.LIBRARIES + samples + squares + rows * per_row + 5 * text + 70 * codes, whole


def require(spec: Spec, shape: Shape) -> None:
    """Of the analysis that needs most."""
    every = (spec, *further_specs(spec).values())
    need, whole = max(needed(own, shape) for own in every)
    size = f"{shape.rows:,} rows by {shape.width:,} columns"
    what, otherwise = f"Even in partitions, this analysis of {size} needs", "use fewer rows"
    if whole:
        what = f"{' and '.join(whole)} cannot work in partitions, and {size} need"
        otherwise = "do without that"
    if spec.data.missing == "impute" and not shape.imputed:
        most = needed(spec, shape._replace(imputed=True))[0]
        otherwise += f". If it has covariates to impute, it needs {_rounded_up(most)}"
    require_bytes(need, what, otherwise)


def require_bytes(need: float, what: str, otherwise: str) -> None:
    if need > (budget := memory.budget()):
        raise ResourceError(
            f"{what} {_rounded_up(need)} of memory, but the budget is "
            f"{budget / 1e9:.2g} GB. Raise EQUIPOISE_MEMORY if the computer has it, or {otherwise}."
        )


def _rounded_up(size: float) -> str:
    return f"{math.ceil(size / 1e8) / 10:g} GB"
