"""Each row's arm, for each kind of treatment."""

import json
from dataclasses import dataclass

import numpy as np
import pandas as pd

from equipoise.errors import InputError, listing, quoted, where
from equipoise.inference.outliers import usual_outcomes
from equipoise.inference.segments import Segments
from equipoise.numerics.arrays import Floats
from equipoise.spec import limits
from equipoise.tables import labels, numbers
from equipoise.tables.values import Interpreter
from equipoise.treatments import Dose, SeveralArms, Treatment, TwoArms

_BANDS = 3


@dataclass(frozen=True)
class Assignment:
    treatment: Treatment  # its sizes are still to be counted
    arm: np.ndarray  # -1 where the treatment is missing
    values: Floats  # the dose, or else the arm; NaN where it is missing


def assignment(reader: Interpreter) -> Assignment:
    if reader.data.dose:
        return _dose(reader)
    name = reader.data.treatment
    values = labels.two_sided(reader.column(name), keep=reader.data.arms or ())
    levels = list(values.categories)
    called = labels.meanings(levels, reader.table.labels.get(name, {}))
    if len(levels) < 2:
        found = f"only one value, {quoted(levels[0])}" if levels else "no values"
        raise InputError(f"The treatment {quoted(name)} has {found}. A study needs two arms.")
    treatment, order = (_several if reader.data.arms else _two)(reader, values, called)
    arm = np.r_[np.argsort(order), -1].astype(np.int8)[values.codes]
    return Assignment(treatment, arm, np.where(arm < 0, np.nan, arm))


def _two(
    reader: Interpreter, values: pd.Categorical, called: list[str]
) -> tuple[Treatment, list[int]]:
    """Also returns each arm's place among the levels."""
    name, treated, levels = reader.data.treatment, reader.data.treated, list(values.categories)
    if len(levels) > 2:
        order = np.argsort(-np.bincount(values.codes + 1)[1:], kind="stable")
        arms = ", ".join(
            at if at.isalnum() else json.dumps(at, ensure_ascii=False) for at in called
        )
        ways = [f"if all are arms, set data.arms: [{arms}], the reference first (--arms, for init)"]
        ways = ways * (len(levels) <= limits.ARMS)
        if numbers.mostly_numbers(pd.Series(levels, dtype="str")):
            ways.append("if it is an amount, set data.dose: true (--dose)")
        raise InputError(
            f"The treatment {quoted(name)} must have two values, but has {len(levels):,}: "
            f"{listing(quoted(called[at]) for at in order)}. The third is in "
            f"{where(values.codes == order[2])}. Correct those rows{'; or, ' * bool(ways)}"
            f"{'; or, '.join(ways)}."
        )
    plain = labels.plain_level(levels, called)
    chosen = plain if treated is None else labels.named_level(treated, levels, called, plain)
    if chosen is None:
        problem = f"data.treated is {quoted(treated)}"
        problem = "nothing says which is treated" if treated is None else problem
        raise InputError(
            f"The treatment {quoted(name)} has the values {' and '.join(map(quoted, called))}, "
            f"but {problem}. Set data.treated (--treated, for `equipoise init`) to one of them."
        )
    at = levels.index(chosen)
    return TwoArms([called[at], called[1 - at]], []), [at, 1 - at]


def _several(
    reader: Interpreter, values: pd.Categorical, called: list[str]
) -> tuple[Treatment, list[int]]:
    data, levels = reader.data, list(values.categories)

    def place(key: str, value: bool | str) -> int:
        found = labels.named_level(value, levels, called, labels.plain_level(levels, called))
        if found is None:
            raise InputError(
                f"{key} names {quoted(value)}, but the treatment {quoted(data.treatment)} has the "
                f"values {listing(map(quoted, called), limits.ARMS)}."
            )
        return levels.index(found)

    order = [place("data.arms", arm) for arm in data.arms or ()]
    if len(set(order)) < len(order):
        raise InputError("data.arms names one value of the treatment in two ways.")
    if others := [at for at in range(len(levels)) if at not in order]:
        raise InputError(
            f"The treatment {quoted(data.treatment)} is "
            f"{listing(quoted(called[at]) for at in others)} "
            f"in {where(np.isin(values.codes, others))}, which data.arms does not list. Add it, "
            "correct it, or leave those rows out with a rule in cohort.include."
        )
    focal = 0 if data.treated is None else order.index(place("data.treated", data.treated))
    return SeveralArms(list(map(labels.label, data.arms or ())), [], focal), order


def _dose(reader: Interpreter) -> Assignment:
    name = reader.data.treatment
    dose = reader.quantity(name)
    known = dose[np.isfinite(dose)]
    if not len(known) or ((known == known.min()) | (known == known.max())).all():
        raise InputError(
            f"The dose {quoted(name)} has under three values. For two arms, set data.dose to false."
        )
    if usual := usual_outcomes(known):
        raise InputError(
            f"In {where((dose < usual[0]) | (dose > usual[1]))}, the dose {quoted(name)} lies far "
            "beyond all the others, and would decide the slope. Correct it, or leave it out with a "
            "rule in cohort.include."
        )
    bands = Segments.cut(name, known, _BANDS)
    arm = np.where(np.isnan(dose), -1, bands.codes(dose)).astype(np.int8)
    if np.bincount(bands.codes(known)).min() < (fewest := max(reader.min_cell, 2)):
        raise InputError(
            f"The dose {quoted(name)} cannot be cut into bands of {fewest} rows or more. If nearly "
            "all took one of two doses, analyse those as two arms."
        )
    return Assignment(Dose(bands.labels, [], dose), arm, dose)
