"""What every kind of outcome provides."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import ClassVar

import numpy as np

from equipoise.core import Effect, Outcome, Sample
from equipoise.core.estimate import Curves, Details, Words
from equipoise.core.treatment import Pair
from equipoise.errors import InputError, quoted
from equipoise.inference.interval import Measurement, contrast, influence, measure
from equipoise.inference.means import Scores
from equipoise.inference.statistic import Statistic
from equipoise.numerics.arrays import Floats, Mask
from equipoise.spec.model import Spec

# A scale's title, and the words before and after the figure in the answer.
Scales = Mapping[str, tuple[str, str, str]]


@dataclass
class Kind(ABC):
    """One outcome under one design."""

    description: ClassVar[str]
    scales: ClassVar[Scales]
    sample: Sample
    outcome: Outcome
    spec: Spec
    _influences: dict[int, tuple[Statistic, Floats]] = field(default_factory=dict, init=False)

    @staticmethod
    def check(outcome: Outcome) -> None:
        values = outcome.values[outcome.observed]
        if not len(values) or values.min() == values.max():
            problem = "is the same" if len(values) else "is missing"
            raise InputError(f"The outcome {quoted(outcome.name)} {problem} in every row analysed.")

    @cached_property
    def weight(self) -> Floats:
        """The design's weights, with those of units that lack the outcome handed to their like."""
        if self.outcome.observed[self.sample.design.weight > 0].all():
            return self.sample.design.weight
        from equipoise.inference.response import response_weights

        return response_weights(self.sample, self.outcome, self.spec.balance)

    @abstractmethod
    def means(self, scale: str) -> list[Statistic]:
        """The target's mean under each arm's treatment, if the scale compares means."""

    @abstractmethod
    def details(self, effect: Effect, means: list[float], others: dict[str, Effect]) -> Details:
        """Of one contrast, from figures pooled over any imputations. `means` are its two arms'."""

    @abstractmethod
    def method(self, scale: str) -> str:
        """The end of the sentence "The effect was estimated"."""

    @abstractmethod
    def scores(self) -> list[Scores]:
        """Of each arm, for the difference. They rest on a model, also if the means do not."""

    def events(self) -> Mask | None:
        """Who had the event, if the outcome is one."""
        return None

    def others(self, pair: Pair) -> dict[str, Measurement]:
        """What `details` needs besides the main effect."""
        return {}

    def curves(self) -> Curves | None:
        return None

    def phrases(self) -> Scales:
        return self.scales

    def contrast(self, scale: str, pair: Pair) -> Statistic:
        means = self.means(scale)
        treated, control = (self._completed(means[arm]) for arm in pair)
        return contrast(treated, control, scale)

    def _completed(self, mean: Statistic) -> Statistic:
        """With its influence through the weights' fit, worked out once for all its contrasts."""
        known = self._influences  # an entry holds its mean, so that the id stays taken
        if id(mean.influence) not in known:
            known[id(mean.influence)] = mean, influence(mean, self.sample)
        return replace(mean, influence=known[id(mean.influence)][1], gradient=np.zeros(0))

    def measure(self, statistic: Statistic) -> Measurement:
        """Where R has no counterpart to agree with, the interval allows for a small sample."""
        ours = self.sample.design.fit.small_sample or self.spec.estimate.outcome_model == "flexible"
        return measure(statistic, self.sample, ours)

    def words(self, scale: str) -> Words:
        data, horizon = self.spec.data, f"{self.spec.estimate.horizon or 0:g}"
        filled = {
            key: [part.replace("{horizon}", horizon) for part in own]
            for key, own in self.phrases().items()
        }
        errors = self.sample.design.fit.standard_error
        clusters = ", and allows for clustering by {cluster}" if data.cluster else ""
        return Words(
            titles={key: own[0] for key, own in filled.items()},
            change=(filled[scale][1], filled[scale][2]),
            method=f"{self.method(scale)}; its standard error {errors}{clusters}",
        )
