"""Everything that may be shown of a study."""

from dataclasses import dataclass

from equipoise.core.document import Metrics
from equipoise.core.estimate import Estimates
from equipoise.core.verdict import Verdict, Verdicts
from equipoise.spec.model import Spec


@dataclass(frozen=True)
class Findings:
    spec: Spec
    design: dict[str, float]  # the metrics of the `adjust` step
    verdicts: Verdicts
    estimates: Estimates

    @property
    def verdict(self) -> Verdict:
        return self.verdicts.whole

    def metrics(self) -> Metrics:
        return {**self.design, **self.verdicts.metrics(), **self.estimates.metrics()}

    def submodels(self) -> dict[str, float]:
        named = {key.partition("submodel_weight.")[2]: value for key, value in self.design.items()}
        return {name: weight for name, weight in named.items() if name}
