"""What each step does for a treatment over time, in each of a study's analyses."""

from functools import cached_property
from typing import TYPE_CHECKING

from equipoise.analysis.base import BaseChain
from equipoise.analysis.shared import Shared
from equipoise.core import MAIN, Analysis, Profile, Refusal, Titles, Verdicts
from equipoise.core.person_periods import (
    People,
    PeriodOutcomes,
    PersonPeriods,
    Probabilities,
    TrialDesign,
)
from equipoise.core.verdict import BriefVerdict
from equipoise.errors import DesignError
from equipoise.numerics.threads import serial_blas
from equipoise.overtime import disclosure
from equipoise.overtime.models import Encoded, fit_probabilities
from equipoise.overtime.patterns import encode_with_patterns
from equipoise.overtime.trials import Trials
from equipoise.overtime.weights import trial_design
from equipoise.spec.secondary import naming_errors

if TYPE_CHECKING:
    import pandas as pd


class TrialChain(BaseChain):
    roster: People
    cohort: Shared[PersonPeriods]  # These three go by the name of the main or secondary analysis.
    outcomes: dict[str, PeriodOutcomes]
    scores: dict[str, Probabilities]
    designs: dict[Analysis, TrialDesign | Refusal]

    def prepare(self) -> None:
        from equipoise.overtime.prepare import prepare
        from equipoise.prepare.input import read_input
        from equipoise.prepare.split import typed_table, value_options

        table = read_input(self.source, self.spec)
        self.titles = Titles(by_column=table.titles)
        typed = typed_table(table, self.spec)
        self.cohort, self.outcomes = Shared(), {}
        for name, spec in self.specs.items():
            with naming_errors(name):
                people, periods, self.outcomes[name] = prepare(
                    typed.with_options(value_options(spec)), spec
                )
            self.cohort.add(name, periods)
            if name == MAIN:
                self.roster = people

    def propensity(self) -> None:
        self.scores = {
            name: fit_probabilities(self._encoded[name], spec) for name, spec in self.specs.items()
        }

    def adjust(self) -> None:
        """Weight each analysis's trials. A subgroup shares the main analysis's models."""
        starts = {Analysis(): self.cohort[MAIN].starts}
        for subgroup, of_subgroup in self.cohort[MAIN].subgroups().items():
            starts[Analysis(subgroup=subgroup)] = of_subgroup
        starts |= {Analysis(name=name): self.cohort[name].starts for name in self.specs}
        self.designs = {}
        for analysis, rows in starts.items():
            encoded, spec = self._encoded[analysis.name], self.specs[analysis.name]
            try:
                if not len(encoded.periods.target(rows, spec.estimand)):
                    raise DesignError("Treatment begins in none of its trials.")
                self.designs[analysis] = trial_design(
                    encoded, self.scores[analysis.name], rows, spec
                )
            except DesignError as error:
                if analysis.role == "main":
                    raise
                self.designs[analysis] = Refusal(step="adjust", reason=str(error))

    def balance(self) -> None:
        from equipoise.overtime.judge import judge

        verdicts = {
            analysis: judge(trials, self._min_cell) for analysis, trials in self._trials.items()
        }
        others = []
        for analysis, design in list(self.designs.items())[1:]:
            if isinstance(design, Refusal):
                others.append(BriefVerdict.of(analysis, 0, design))
                continue
            brief = BriefVerdict.of(analysis, int(design.starts.sum()), verdicts[analysis])
            is_close = analysis in self._close_to_others
            others.append(disclosure.rounded_brief(brief, self._min_cell) if is_close else brief)
        self.verdict = Verdicts(main=verdicts[Analysis()], others=others)

    def estimate(self) -> None:
        from equipoise.overtime.estimate import estimate

        refusals = {analysis: self.verdict.refusal(analysis) for analysis in self.designs}
        for analysis in self._close_to_others:
            refusals[analysis] = refusals[analysis] or disclosure.too_close(self._min_cell)
        self.effect = estimate(self._trials, refusals, self.specs, self.outcomes, self._min_cell)
        self._add_planted_truth()

    @serial_blas()
    def published(self) -> "TrialChain":
        chain = TrialChain(self.spec, {})
        chain.cohort, chain.scores, chain.designs = self.cohort, self.scores, self.designs
        chain.outcomes, chain.titles = self.outcomes, self.titles
        return chain.run("balance", "estimate")

    def design_metrics(self) -> dict[str, float]:
        return self._trials[Analysis()].metrics()

    @cached_property
    def units(self) -> "pd.DataFrame":
        from equipoise.overtime.units import units_table

        return units_table(self.roster, self._trials[Analysis()])

    @cached_property
    def links(self) -> "pd.DataFrame":
        from equipoise.overtime.units import links_table

        return links_table(self.roster, self._trials[Analysis()])

    @property
    def profile(self) -> Profile:
        """The verdict holds all that the report shows of the trials."""
        return Profile()

    @property
    def _min_cell(self) -> int:
        return 0 if self._exact else self.spec.report.min_cell

    @cached_property
    def _encoded(self) -> dict[str, Encoded]:
        return {
            name: encode_with_patterns(self.cohort[name], spec) for name, spec in self.specs.items()
        }

    @cached_property
    def _trials(self) -> dict[Analysis, Trials]:
        return {
            analysis: Trials(
                self.specs[analysis.name],
                self._encoded[analysis.name],
                self.scores[analysis.name],
                design,
            )
            for analysis, design in self.designs.items()
            if not isinstance(design, Refusal)
        }

    @cached_property
    def _close_to_others(self) -> list[Analysis]:
        return disclosure.close_to_others(self._trials, self._min_cell)
