"""What every kind of outcome provides."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

from equipoise.core import Effect, Outcome, Sample
from equipoise.core.estimate import Details, Words
from equipoise.errors import InputError, quoted
from equipoise.inference.interval import contrast, effect
from equipoise.inference.statistic import Statistic
from equipoise.spec.model import Spec


@dataclass
class Kind(ABC):
    """One outcome under one design."""

    description: ClassVar[str]
    # For each scale: its title, and the words before and after the figure in the answer.
    scales: ClassVar[dict[str, tuple[str, str, str]]]
    sample: Sample
    outcome: Outcome
    spec: Spec

    @staticmethod
    def check(outcome: Outcome) -> None:
        if outcome.values.min() == outcome.values.max():
            raise InputError(
                f"The outcome {quoted(outcome.name)} is the same in every row analysed."
            )

    @abstractmethod
    def means(self, scale: str) -> list[Statistic]:
        """The target's mean under each arm's treatment, if the scale compares means."""

    @abstractmethod
    def details(self, scale: str) -> Details:
        """The sensitivity analyses, and whatever else goes with a main effect."""

    @abstractmethod
    def method(self, scale: str) -> str:
        """The end of the sentence "The effect was estimated"."""

    def contrast(self, scale: str) -> Statistic:
        return contrast(self.means(scale), scale)

    def effect(self, scale: str) -> Effect:
        return effect(self.contrast(scale), self.sample, scale)

    def words(self, scale: str) -> Words:
        data, horizon = self.spec.data, self.spec.estimate.horizon
        names = {"outcome": self.outcome.name, "time": data.time, "horizon": f"{horizon or 0:g}"}
        filled = {key: [part.format(**names) for part in own] for key, own in self.scales.items()}
        errors = self.sample.design.fit.standard_error
        if self.spec.estimate.outcome_model == "flexible" and not self.sample.design.matching:
            errors = "comes from the influence function"
        clusters = f", and allows for clustering by {data.cluster}" if data.cluster else ""
        return Words(
            titles={key: own[0] for key, own in filled.items()},
            change=(filled[scale][1], filled[scale][2]),
            method=f"{self.method(scale)}; its standard error {errors}{clusters}",
        )
