"""What columns, terms and arms are called where people read them."""

import re
from collections.abc import Sequence
from functools import cached_property

from equipoise.core import Effect, Findings, Subgroup
from equipoise.core.results import Result
from equipoise.core.terms import MISSING, Factor
from equipoise.spec.names import fold, tidy

_POWERS = str.maketrans("123456789", "¹²³⁴⁵⁶⁷⁸⁹")
_SAYS_NOTHING = re.compile(r"-?[\d.]+|true|false|yes|no|[yntf]", re.IGNORECASE)


class Labels:
    """report.labels come first, then the file's variable labels, then the names themselves."""

    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        self._given = findings.spec.report.labels
        self._folded = {fold(name): text for name, text in self._given.items()}

    def column(self, name: object) -> str:
        given = self._given.get(str(name)) or self._folded.get(fold(name))
        return tidy(given or self._findings.titles.by_column.get(str(name), name))

    def dated(self, column: str) -> bool:
        return column in self._findings.verdict.dated

    def term(self, name: str) -> str:
        factors = self._factors.get(name)
        return " × ".join(map(self._factor, factors)) if factors else name

    def product(self, one: str, other: str) -> str:
        return f"{self.term(one)}²" if one == other else f"{self.term(one)} × {self.term(other)}"

    def subgroup(self, subgroup: Subgroup | None) -> str:
        return f"{self.column(subgroup.column)} = {subgroup.level}" if subgroup else ""

    @cached_property
    def arms(self) -> dict[str, str]:
        """By an arm's name in the metrics. Its own value serves, unless it is long or a code."""
        verdict, values = self._findings.verdict, self._findings.verdict.group_labels
        if verdict.kind.name != "two":
            coded = verdict.kind.name == "dose" or any(
                map(_SAYS_NOTHING.fullmatch, values.values())
            )
            before = f"{self.filled('{treatment}')} " * coded
            return {name: before * (len(before) < 20) + own for name, own in values.items()}
        if any(len(own) > 24 or _SAYS_NOTHING.fullmatch(own) for own in values.values()):
            return {name: name.capitalize() for name in values}
        return dict(values)

    def contrast(self, name: str, of: str = "") -> str:
        """As in "b vs a", after what it is `of`. The one contrast of two arms needs no name."""
        if not name:
            return of
        values = self._findings.verdict.group_labels
        pair = " vs ".join(values[arm] for arm in self._findings.verdict.contrasts[name])
        return ", ".join(filter(None, [of, name and pair]))

    def each(self, of: str, ending: Result) -> list[tuple[str, Effect | None]]:
        """An analysis's effects, or one empty entry if it has none."""
        named = [(self.contrast(name, of), own) for name, own in ending.effects.items()]
        return [*named] or [(of, None)]

    @property
    def measure(self) -> str:
        """Of balance."""
        return "Correlation" if self._findings.verdict.kind.name == "dose" else "SMD"

    @property
    def measure_in_full(self) -> str:
        dosed = self._findings.verdict.kind.name == "dose"
        return "correlation with the dose" if dosed else "standardised mean difference"

    def filled(self, text: str, outcome: Sequence[object] | None = None) -> str:
        """Of `Words`. `outcome` is a further analysis's `Data.outcome_definition`."""
        data = self._findings.spec.data
        column, time, event, baseline = outcome or data.outcome_definition
        named = {
            "outcome": self.column(column) + (f" = {event}" if time and event is not None else ""),
            "time": self.column(time),
            "baseline": self.column(baseline),
            "treatment": self.column(data.treatment),
            "cluster": self.column(data.cluster),
        }
        return re.sub(r"\{(\w+)\}", lambda role: named[role[1]], text)

    def scale(self, scale: str | None = None) -> str:
        """The title of the main outcome's effect on a scale, by default its own."""
        main = self._findings.estimates.main
        assert main
        return self.filled(main.words.titles[scale or self._findings.spec.estimate.scale])

    @cached_property
    def _factors(self) -> dict[str, list[Factor]]:
        return {row.term: row.factors for row in self._findings.verdict.table}

    def _factor(self, factor: Factor) -> str:
        name = self.column(factor.column)
        if factor.level is not None:
            return f"{name}: {'missing' if factor.level == MISSING else factor.level}"
        return name + str(factor.power).translate(_POWERS) * (factor.power > 1)
