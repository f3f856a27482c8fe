"""The least memory that an analysis needs, with its table on disk.

`benchmarks/memory.py` runs each part within what is worked out here.
"""

import math
from typing import NamedTuple

from equipoise.core import Cohort
from equipoise.errors import InputError
from equipoise.numerics import memory
from equipoise.spec.model import Spec

_PER_ROW = 270  # bytes: the scores, weights, outcomes and influences of one analysis
_SAMPLED, _PER_SAMPLED_CELL = 100_000, 40  # rows that the models learn from
_MOST_EXPANDED = 100  # columns that get curves and products


class Shape(NamedTuple):
    rows: int
    width: int
    levels: int = 0  # of all its categories, once they are known
    imputed: bool = False

    @classmethod
    def of(cls, cohort: Cohort) -> "Shape":
        levels = sum(len(cohort.levels.get(name, ())) for name in cohort.covariates)
        return cls(len(cohort), len(cohort.columns), levels, bool(cohort.imputed))


def needed(spec: Spec, shape: Shape) -> tuple[float, list[str]]:
    """In bytes; and the parts of the analysis that hold the whole table."""
    rows, width, levels, imputed = shape
    data, flexible = (
        spec.data,
        spec.method == "flexible" or spec.estimate.outcome_model == "flexible",
    )
    whole = {  # bytes for each cell
        "data.missing: impute": 50 * imputed,
        "match.distance: mahalanobis": 40 * (spec.matches and spec.match.distance != "logit"),
        "data.codes": 60 * bool(data.codes),
        f"propensity.model: {spec.propensity.model}": 60
        * (spec.propensity.model not in ("logistic", "ridge") and not data.codes),
    }
    per_row = _PER_ROW + (width + levels) * max(whole.values())
    per_row += min(width, _MOST_EXPANDED) * flexible  # the trees' bins
    per_row += 600 * bool(data.time) + 700 * data.dose + 300 * (data.kind == "arms")
    per_row += 300 * bool(spec.estimate.modifiers) + 100 * bool(spec.estimate.subgroups)
    per_row += 20 * (len(spec.cohort.derive) + len(data.negative_controls))
    per_row += 100 * len(spec.analyses)
    features = width + 7 * min(width, _MOST_EXPANDED) * flexible * (1 + data.dose)
    sampled = min(rows, _SAMPLED) * _PER_SAMPLED_CELL * (width + features / 12)
    return memory.LIBRARIES + sampled + rows * per_row, [name for name in whole if whole[name]]


def require(spec: Spec, shape: Shape) -> None:
    need, whole = needed(spec, shape)
    size = f"{shape.rows:,} rows by {shape.width:,} columns"
    if whole:
        what = f"{' and '.join(whole)} cannot work in partitions, and {size} need"
        require_bytes(need, what, "choose another")
    require_bytes(need, f"Even in partitions, this analysis of {size} needs", "use fewer rows")


def require_bytes(need: float, what: str, otherwise: str) -> None:
    if need > (budget := memory.budget()):
        raise InputError(
            f"{what} {math.ceil(need / 1e8) / 10:g} GB of memory, but the budget is "
            f"{budget / 1e9:.2g} GB. Raise EQUIPOISE_MEMORY if the computer has it, or {otherwise}."
        )
