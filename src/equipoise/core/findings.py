"""Everything that may be shown of a study."""

from dataclasses import dataclass, field

from equipoise.core.analyses import WHOLE
from equipoise.core.document import Document, Metrics
from equipoise.core.estimate import Contrast, Estimates, Further
from equipoise.core.treatment import arm_metric
from equipoise.core.verdict import BriefVerdict, Verdict, Verdicts
from equipoise.spec.model import Spec


class Titles(Document):
    """The variable labels of the input file."""

    by_column: dict[str, str] = {}


@dataclass(frozen=True)
class Findings:
    spec: Spec
    design: dict[str, float]  # the metrics of the `adjust` step
    verdicts: Verdicts
    estimates: Estimates
    titles: Titles = field(default_factory=Titles)

    @property
    def verdict(self) -> Verdict:
        return self.verdicts.whole

    def metrics(self) -> Metrics:
        return {**self.design, **self.verdicts.metrics(), **self.estimates.metrics()}

    def analyses(self) -> dict[str, tuple[BriefVerdict, Further]]:
        """The main analysis under "", in the shape of the further ones, and then those."""
        main, spec, found = self.estimates.main, self.spec, self.estimates
        own = Further(
            outcome=spec.data.outcome_parts,
            scale=spec.estimate.scale,
            estimand=spec.estimand,
            title=main.words.titles[spec.estimate.scale] if main else "",
            effects={name: own.effect for name, own in main.contrasts.items()} if main else {},
            p_value=found.p_value,
            refusal=self.verdicts.refusal(WHOLE),
        )
        every = {"": (BriefVerdict.of(0, self.verdict), own)}
        for name, brief in self.verdicts.further.items():
            changed = spec.analyses[name].get
            unopened = Further(
                outcome=[changed("data.outcome", spec.data.outcome), None, None, None],
                scale=changed("estimate.scale", spec.estimate.scale),
                estimand=changed("estimand", spec.estimand),
            )
            every[name] = brief, found.further.get(name, unopened)
        return every

    def against_reference(self) -> list[tuple[str, Contrast]]:
        """The main analysis's contrasts with the first arm, which come first among them all."""
        main = self.estimates.main
        return list(main.contrasts.items())[: len(self.verdict.arm_labels) - 1] if main else []

    def sized(self, key: str, arm: str) -> float:
        """An arm's `n`, `n_kept` or `ess`."""
        return self.design[arm_metric(key, arm)]

    def submodels(self) -> dict[str, float]:
        named = {key.partition("submodel_weight.")[2]: value for key, value in self.design.items()}
        return {name: weight for name, weight in named.items() if name}
