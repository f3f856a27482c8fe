"""What `prepare` hands on. A Cohort holds nothing of the outcomes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from equipoise.core.analyses import Subgroup
from equipoise.core.codes import Codes
from equipoise.core.treatment import Treatment
from equipoise.core.verdict import FlowStep
from equipoise.errors import where
from equipoise.numerics.arrays import Floats, Ints, Mask
from equipoise.numerics.stored import Columns, selecting

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Attrition:
    """Why units are left out, as named steps."""

    reasons: list[str]
    codes: NDArray[np.int16]  # 0 for a unit that is kept, else its reason's position from 1

    @classmethod
    def of(cls, size: int, steps: Mapping[str, Mask]) -> "Attrition":
        """A unit is left out by the first step that applies to it."""
        codes = np.zeros(size, dtype=np.int16)
        for code, left_out in reversed(list(enumerate(steps.values(), start=1))):
            codes[left_out] = code
        return cls(list(steps), codes)

    def flow(self, arm: NDArray[np.int8], names: Sequence[str]) -> list[FlowStep]:
        """The losses of each step that has any. `arm` is each unit's, or -1 if it is not known."""
        lost = ((name, arm[self.codes == code]) for code, name in enumerate(self.reasons, start=1))
        return [FlowStep.of(name, own, names, -1) for name, own in lost if len(own)]


@dataclass(frozen=True)
class Roster:
    """Every input row, in input order."""

    id: "pd.Series"
    arm: NDArray[np.int8]  # its position in the Treatment; -1 where the treatment is missing
    excluded: Attrition


@dataclass(frozen=True)
class Cohort:
    """The rows analysed, arm by arm, and each arm in the order of a seeded hash of the id.

    Later steps settle ties, draw folds and add up in this order, so the order of the input rows
    cannot reach their results.
    """

    row: Ints  # position in the input
    treatment: Treatment
    sampling: Floats  # each unit's sampling weight
    columns: Columns[Floats]  # a category as the position of its level; NaN is missing
    covariates: list[str]
    levels: dict[str, list[str]]  # of the columns that are categories
    cluster: Ints | None = None
    codes: Codes | None = None
    dose: Floats | None = None
    score: Floats | None = None  # a probability that was fitted elsewhere
    subgroup_columns: list[str] = field(default_factory=list)
    flow: list[FlowStep] = field(default_factory=list)  # from the rows read to these
    missing: dict[str, int] = field(default_factory=dict)  # values, by covariate of the input
    imputed: dict[str, Ints] = field(default_factory=dict)  # the units, by covariate
    notes: list[str] = field(default_factory=list)
    aliases: dict[str, dict[str, str]] = field(default_factory=dict)  # by column, of rare labels
    dated: list[str] = field(default_factory=list)  # columns of days since 1970
    supported: bool = False  # settled by the blind design, so that no refit changes the target

    def __len__(self) -> int:
        return len(self.row)

    @property
    def arms(self) -> list[slice]:
        return self.treatment.arms

    @property
    def treated(self) -> Mask:
        return self.treatment.codes == 0

    def by_cluster(self, values: Floats) -> bool:
        """Whether these values are constant within every cluster, where they are known."""
        if self.cluster is None:
            return False
        one = np.zeros(self.cluster.max() + 1)
        known = ~np.isnan(values)
        one[self.cluster[known]] = values[known]
        return np.array_equal(one[self.cluster[known]], values[known])

    def label(self, column: str, value: float) -> str:
        if column in self.levels:
            return self.levels[column][int(value)]
        return self.aliases.get(column, {}).get(f"{value:.12g}", f"{value:.12g}")

    def known(self, covariate: str) -> Mask:
        """Whose value is their own, not filled in."""
        known = ~np.isnan(self.columns[covariate])
        known[self.imputed.get(covariate, [])] = False
        return known

    def where(self, units: Mask) -> str:
        """For a message: which rows of the input these units are."""
        rows = np.zeros(self.row.max() + 1, dtype=bool)
        rows[self.row] = units
        return where(rows)

    def subgroups(self) -> dict[Subgroup, Ints]:
        """The units of each level of each subgroup column."""
        found = {}
        for column in self.subgroup_columns:
            values = self.columns[column]
            for value in np.unique(values[~np.isnan(values)]):
                subgroup = Subgroup(column=column, level=self.label(column, value))
                found[subgroup] = np.flatnonzero(values == value)
        return found

    def take(self, units: Ints) -> "Cohort":
        """These units, given arm by arm, as a cohort of their own."""
        sizes = np.bincount(self.treatment.codes[units], minlength=len(self.arms)).tolist()
        select = selecting(units)
        optional: dict[str, Any] = {"cluster": self.cluster, "dose": self.dose, "score": self.score}
        return replace(
            self,
            **{name: own[units] for name, own in optional.items() if own is not None},
            row=self.row[units],
            codes=self.codes.take(units) if self.codes else None,
            treatment=replace(self.treatment, sizes=sizes),
            sampling=self.sampling[units],
            columns=Columns({name: select(own) for name, own in self.columns.entries.items()}),
            imputed={name: np.flatnonzero(np.isin(units, at)) for name, at in self.imputed.items()},
            subgroup_columns=[],
            flow=[],
        )


@dataclass(frozen=True)
class Outcome:
    """One outcome of every unit, in the cohort's order."""

    name: str
    kind: str  # a key of `outcomes.KINDS`
    values: Floats  # 0 where it is not observed
    observed: Mask
    time: Floats | None = None  # of follow-up; the values then say how it ended

    def take(self, units: Ints) -> "Outcome":
        time = None if self.time is None else self.time[units]
        return replace(self, values=self.values[units], observed=self.observed[units], time=time)


@dataclass(frozen=True)
class Outcomes:
    by_name: dict[str, Outcome]
    notes: list[str]
    origin: dict[str, Any] | None  # the `simulate` section that drew the table, if one did
