"""What each step of the table does, whether its inputs are in memory or in a study's files.

A step imports its code when it runs, because every stage is a new process.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, TypeVar

from equipoise.core import (
    Cohort,
    Design,
    Findings,
    Metrics,
    Outcomes,
    Roster,
    Sample,
    Score,
    Terms,
    Titles,
    footprint,
)
from equipoise.core.analyses import WHOLE, Refusal
from equipoise.core.estimate import Estimates
from equipoise.core.verdict import Profile, SubgroupVerdict, Verdict, Verdicts
from equipoise.errors import DesignError
from equipoise.numerics.threads import serial_blas
from equipoise.spec.methods import METHODS, score_model
from equipoise.spec.model import Spec
from equipoise.study.steps import between

if TYPE_CHECKING:
    import pandas as pd

    from equipoise.tables.read import Source
    from equipoise.tables.table import Table

Made = TypeVar("Made")

_FEWEST_IN_AN_ARM = 10
_MOST_KEPT = 1_000_000  # cells, in all the subgroups


class Chain:
    """The artifacts so far, each under its file's name. Designs are under their keys."""

    source: "Source"
    simulated: "pd.DataFrame"
    titles = Titles()
    roster: Roster
    cohort: Cohort
    outcomes: Outcomes
    scores: dict[str, Score | Refusal]
    designs: dict[str, Design | Refusal]
    judged: dict[str, Verdict | Refusal]
    verdict: Verdicts
    effect: Estimates

    def __init__(
        self,
        spec: Spec,
        given: Mapping[str, Callable[[], object]],
        exact: bool = False,
        beside: "Chain | None" = None,
    ) -> None:
        """`given` opens artifacts that were made before. None is opened until a step needs it.

        Unless they are `exact`, the verdict and the effect keep to report.min_cell. A chain
        `beside` the main one gives one effect, and where it has no design it ends in a refusal.
        """
        self.spec, self._given, self._exact = spec, given, exact
        self._parts: dict[str, tuple[Cohort, Terms]] = {}
        self._further = beside is not None
        self._encoded: dict[object, tuple[Cohort, Terms]] = beside._encoded if beside else {}

    def __getattr__(self, name: str) -> Any:
        if name not in vars(self).get("_given", ()):
            raise AttributeError(f"No earlier step has handed on {name!r}.")
        return vars(self).setdefault(name, self._given[name]())

    def run(self, first: str, last: str) -> "Chain":
        with serial_blas():
            for step in between(first, last):
                getattr(self, step.name)()
        return self

    def simulate(self) -> None:
        from equipoise.simulate.generators import draw

        self.simulated = draw(self.spec.simulate, self.spec.seed)

    def prepare(self) -> None:
        from equipoise.prepare.input import read_input

        self._split(read_input(self.source, self.spec))

    def _split(self, table: "Table") -> None:
        from equipoise.prepare.split import prepare

        self.titles = Titles(by_column=table.titles)
        self.roster, self.cohort, self.outcomes = prepare(table, self.spec)

    def propensity(self) -> None:
        if self.spec.propensity.model == "submodels" and self.spec.propensity.groups == "auto":
            from equipoise.propensity.auto_groups import NOTE, find_groups

            own = self.outcomes.by_name[str(self.spec.data.outcome)]
            outcome = own.values + ~own.observed * own.values[own.observed].mean()
            groups = find_groups(self.cohort, self._terms, outcome)
            self.spec = self.spec.replace("propensity", groups=groups)
            self.cohort = replace(self.cohort, notes=[*self.cohort.notes, NOTE])
        fit = score_model(self.spec.propensity.model, self.cohort.score is not None).load()
        self.scores = self._each("propensity", lambda *made: fit(*made, self.spec))

    def adjust(self) -> None:
        suited = METHODS[self.spec.method].given(self.cohort.treatment.kind)
        assert suited
        method = suited.load()
        self.designs = self._each("adjust", lambda *made: method(*made, self.spec), self.scores)

    def balance(self) -> None:
        from equipoise.balance.judge import judge

        rules, made = self.spec.balance, (self.scores, self.designs)
        fewest = 0 if self._exact else self.spec.report.min_cell
        self.judged = judged = self._each(
            "balance", lambda *parts: judge(Sample(*parts), rules, fewest), *made
        )
        if self._further:
            return
        subgroups = [
            SubgroupVerdict.of(len(units), judged[subgroup.design], subgroup=subgroup)
            for subgroup, units in self.cohort.subgroups().items()
        ]
        self.verdict = Verdicts.model_validate({"whole": judged[WHOLE], "subgroups": subgroups})

    def estimate(self) -> None:
        self.effect = self._estimates()
        self.effect = self._with_holm(self.effect) if self._exact else self._disclosed()

    def effects(self, refusal: Callable[[str], Refusal | None]) -> Estimates:
        from equipoise.estimate.effect import estimate

        given = self.sample(), self._imputations(), refusal, self.outcomes, self.spec
        return estimate(*given, main_only=self._further)

    def _estimates(self) -> Estimates:
        if self.spec.data.outcome is None:
            return Estimates.of_design(self.spec.estimand, self.sample().metrics())
        if self.verdict.refusal(WHOLE):
            return Estimates(estimand=self.spec.estimand)
        found = self.effects(self.verdict.refusal)
        if not self.outcomes.origin:
            return found
        from equipoise.simulate.generators import planted_truth

        return found.model_copy(update={"truth": planted_truth(self.outcomes.origin, self.spec)})

    def _disclosed(self) -> Estimates:
        from equipoise.estimate.disclosure import disclosed

        return self._with_holm(disclosed(self.effect, self.sample(), self.spec.report.min_cell))

    def _with_holm(self, found: Estimates) -> Estimates:
        return found.model_copy(update={"p_holm": found.holm(self.spec.data.outcome_parts)})

    def _imputations(self) -> Iterator[Callable[[str], Sample]]:
        """The frozen design, refitted on each imputation that has seen the outcomes."""
        if not self.cohort.imputed:
            yield self.sample
            return
        from equipoise.inference.impute import impute

        designs = [design for design in self.designs.values() if isinstance(design, Design)]
        cohort = replace(self.cohort, supported=all(design.weight.all() for design in designs))
        for number in range(1, self.spec.data.imputations + 1):
            given = partial(
                impute, cohort, self.outcomes.by_name.values(), [self.spec.seed, number]
            )
            yield Chain(self.spec, {"cohort": given}).run("propensity", "adjust").sample

    def metrics(self, step: str) -> Metrics:
        if step == "adjust":
            return {**self.sample().metrics()}
        return (self.verdict if step == "balance" else self.effect).metrics()

    def sample(self, key: str = WHOLE) -> Sample:
        score, design = self.scores[key], self.designs[key]
        if isinstance(design, Refusal):
            raise DesignError(design.reason)
        assert not isinstance(score, Refusal)
        return Sample(*self._part(key), score, design)

    @cached_property
    def findings(self) -> Findings:
        return Findings(self.spec, self.sample().metrics(), self.verdict, self.effect, self.titles)

    @cached_property
    def units(self) -> "pd.DataFrame":
        from equipoise.adjust.units import units_table

        return units_table(self.roster, self.sample())

    @cached_property
    def links(self) -> "pd.DataFrame":
        from equipoise.adjust.units import links_table

        return links_table(self.roster, self.sample())

    @cached_property
    def profile(self) -> Profile:
        from equipoise.balance.profile import profile

        return profile(self.sample(), self.verdict.whole, self.spec.report.min_cell)

    @cached_property
    def _terms(self) -> Terms:
        # The parameters of a later stage may have changed since the table was admitted.
        footprint.require(self.spec, footprint.Shape.of(self.cohort))
        key = id(self.cohort), self.spec.propensity.terms
        if key not in self._encoded:
            self._encoded[key] = self.cohort, self._encode(self.cohort)
        return self._encoded[key][1]

    @cached_property
    def _members(self) -> dict[str, Any]:
        parts = {} if self._further else self.cohort.subgroups()
        return {subgroup.design: units for subgroup, units in parts.items()}

    def _encode(self, cohort: Cohort) -> Terms:
        from equipoise.encode.terms import encode

        return encode(cohort, self.spec.propensity.terms)

    def _part(self, key: str) -> tuple[Cohort, Terms]:
        """Of a large cohort, only one subgroup is held at a time."""
        if key == WHOLE:
            return self.cohort, self._terms
        if key in self._parts:
            return self._parts[key]
        part = self.cohort.take(self._members[key])
        if min(part.treatment.sizes) < _FEWEST_IN_AN_ARM:
            raise DesignError(f"An arm has fewer than {_FEWEST_IN_AN_ARM} units.")
        made = part, self._encode(part)
        if len(part) * made[1].matrix.width * len(self._members) < _MOST_KEPT:
            self._parts[key] = made
        return made

    def _each(
        self, step: str, make: Callable[..., Made], *earlier: Mapping[str, object]
    ) -> dict[str, Made | Refusal]:
        """`make(cohort, terms, *earlier)` once for each design. Only the whole cohort's raises."""
        made: dict[str, Made | Refusal] = {}
        for key in (WHOLE, *self._members):
            inputs = [results[key] for results in earlier]
            refusal = next((given for given in inputs if isinstance(given, Refusal)), None)
            try:
                made[key] = refusal or make(*self._part(key), *inputs)
            except DesignError as error:
                if key == WHOLE and not self._further:
                    raise
                made[key] = Refusal(step=step, reason=str(error))
        return made
