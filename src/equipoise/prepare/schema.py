"""The rules of the input table, as a pandera schema."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pandera.pandas as pa
from pandera.config import ValidationDepth, config_context

from equipoise.errors import InputError, quoted, where
from equipoise.numerics.arrays import Mask
from equipoise.spec.model import Spec

_MOST_SHOWN = 12
_AT_ONCE = 12_000_000  # cells
_IF_MISSING = (
    "Fill in the missing values, or set data.missing to impute. drop and indicator also run, but "
    "can bias the effect."
)


def never(
    broken: Callable[[pd.Series], pd.Series | Mask], problem: str, remedy: str = ""
) -> pa.Check:
    """One answer for the whole column, since pandera would otherwise copy every failing value."""
    return pa.Check(
        lambda column: not broken(column).any(),
        name=problem,
        description=remedy,
        statistics={"broken": broken},
        ignore_na=False,
    )


FINITE = never(np.isinf, "is infinite", "Correct or empty those cells.")
NOT_NEGATIVE = never(lambda column: column < 0, "is negative")
PROBABILITY = never(
    lambda column: (column < 0) | (column > 1),
    "is not between 0 and 1",
    "data.score is a probability. From a logit, derive it as 1 / (1 + exp(-logit)).",
)
UNIQUE = never(
    lambda column: column.duplicated(keep=False), "has a duplicate id", "A unit must have one row."
)


def input_schema(frame: pd.DataFrame, spec: Spec) -> pa.DataFrameSchema:
    """For the columns in use, once each is read as numbers or as categories."""
    data = spec.data

    def complete(remedy: str = _IF_MISSING) -> list[pa.Check]:
        return [never(pd.Series.isna, "is missing", remedy)] if data.missing == "error" else []

    def number(*checks: pa.Check) -> pa.Column:
        return pa.Column("float64", [FINITE, *complete(), *checks], nullable=True)

    totals = f"A row without a treatment may hold units or totals; if so, delete it.\n{_IF_MISSING}"
    by_role = {
        data.treatment: pa.Column("float64", [FINITE, *complete(totals)], nullable=True),
        data.outcome: number(),
        data.time: number(NOT_NEGATIVE),
        data.weights: number(NOT_NEGATIVE),
        data.score: number(PROBABILITY),
        data.id: pa.Column(None, [never(pd.Series.isna, "is missing"), UNIQUE], nullable=True),
    }
    # A negative control that is missing in some rows must cost the main analysis nothing.
    by_role |= dict.fromkeys(data.negative_controls, pa.Column("float64", [FINITE], nullable=True))
    category = pa.Column("category", complete(), nullable=True)
    return pa.DataFrameSchema(
        {
            name: by_role.get(name) or (category if dtype == "category" else number())
            for name, dtype in frame.dtypes.items()
        }
    )


def validate_input(columns: Mapping[str, Any], rows: int, spec: Spec) -> None:
    """Raises an InputError that names each column, its rows and the remedy."""
    names, step = list(columns), 1 + _AT_ONCE // rows
    lines: list[str] = []
    remedies: dict[str, None] = {}
    for group in (names[first : first + step] for first in range(0, len(names), step)):
        frame = pd.DataFrame({name: columns[name] for name in group}, copy=False)
        for failure in _failures(frame, spec):
            name, check = failure.schema.name, failure.check
            found = where(check.statistics["broken"](frame[name]))
            lines.append(f"The column {quoted(name)} {check.name} in {found}.")
            if len(lines) <= _MOST_SHOWN:
                remedies |= dict.fromkeys(check.description.splitlines())
    if len(lines) > _MOST_SHOWN:
        lines[_MOST_SHOWN:] = [f"There are {len(lines) - _MOST_SHOWN} more such problems."]
    if lines:
        raise InputError("\n".join([*lines, *remedies]))


def _failures(frame: pd.DataFrame, spec: Spec) -> list[Any]:
    # Set here, because an environment variable can switch pandera off.
    with config_context(validation_enabled=True, validation_depth=ValidationDepth.SCHEMA_AND_DATA):
        try:
            input_schema(frame, spec).validate(frame, lazy=True, inplace=True)
        except pa.errors.SchemaErrors as errors:
            return errors.schema_errors
    return []
