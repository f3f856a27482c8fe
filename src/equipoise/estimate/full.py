"""What is measured of each analysis, and the main one put together in full."""

from collections import defaultdict
from dataclasses import dataclass, field, replace

import numpy as np

from equipoise.core import Fit, Sample
from equipoise.core.estimate import Contrast, Counts, Curves, Estimate
from equipoise.core.treatment import Pair
from equipoise.estimate import modifiers
from equipoise.inference.interval import Measurement, measure, pooled
from equipoise.inference.statistic import FEW_EVENTS
from equipoise.numerics.arrays import Floats
from equipoise.outcomes import Kind
from equipoise.spec.model import RATIOS

_FEW = f"An arm has under {FEW_EVENTS} events, or non-events, so the interval is widened."
_UNMODELLED = (
    "Without an outcome model, codes too weak for the score stay unadjusted, and can bias the "
    "effect by more than its standard error. Set estimate.outcome_model to auto."
)


@dataclass
class Contrasted:
    """One contrast of an analysis, with an entry for each imputation."""

    effects: list[Measurement] = field(default_factory=list)
    others: list[dict[str, Measurement]] = field(default_factory=list)
    by_cluster: Floats | None = None


@dataclass
class Found:
    """One analysis, with an entry for each imputation."""

    contrasts: dict[str, Contrasted] = field(default_factory=lambda: defaultdict(Contrasted))
    means: list[list[float]] = field(default_factory=list)
    curves: list[Curves] = field(default_factory=list)
    projections: list[modifiers.Projection] = field(default_factory=list)
    comparable: list[Measurement] = field(default_factory=list)  # a control, on the main scale
    fewest: int = 0

    def pooled(self) -> dict[str, Measurement]:
        return {name: pooled(own.effects) for name, own in self.contrasts.items()}


def in_full(kind: Kind, found: Found, blind: Sample, notes: list[str]) -> Estimate:
    scale, means = kind.spec.estimate.scale, np.mean(found.means, axis=0).tolist()
    treatment, unadjusted = blind.cohort.treatment, _unadjusted(kind)
    # Overlap weights define a population that has no number of members, and a slope has no sum.
    summed = not blind.design.estimand.tilted and blind.cohort.dose is None
    population = float(blind.target.sum()) * summed

    def contrast(own: Contrasted, pair: Pair) -> Contrast:
        effect = pooled(own.effects).effect(scale)
        everywhere = [name for name in own.others[0] if all(name in at for at in own.others)]
        others = {name: pooled([at[name] for at in own.others]).effect(name) for name in everywhere}
        difference = others.get("difference") if scale in RATIOS else effect
        naive = replace(unadjusted.contrast(scale, pair), parameters=1)
        return Contrast(
            effect=effect,
            naive=measure(naive, unadjusted.sample).effect(scale),
            details=kind.details(effect, [means[arm] for arm in pair if means], others),
            difference=difference if scale in RATIOS else None,
            total=difference.times(population) if difference and population else None,
        )

    contrasts = {
        name: contrast(found.contrasts[name], at) for name, at in treatment.contrasts.items()
    }
    notes = [*notes, *(note for own in contrasts.values() for note in own.details.notes)]
    widened = scale not in RATIOS and any(mean.extra_variance for mean in kind.means(scale))
    unmodelled = bool(blind.cohort.codes) and kind.spec.estimate.outcome_model == "none"
    return Estimate(
        contrasts=contrasts,
        means=dict(zip(treatment.names, means, strict=False)),
        words=kind.words(scale),
        population=population,
        counts=_counts(kind, blind),
        curves=_averaged(found.curves),
        unobserved=int(np.count_nonzero(kind.sample.design.weight[~kind.outcome.observed])),
        imputations=len(found.means),
        warnings=[*notes, *[_FEW] * widened, *[_UNMODELLED] * unmodelled],
    )


def _averaged(every: list[Curves]) -> Curves | None:
    """On the first one's grid, and with its numbers at risk."""
    if len(every) < 2:
        return next(iter(every), None)
    times, survival, errors = every[0].times, {}, {}
    for arm in every[0].survival:
        free = np.array([np.interp(times, at.times, at.survival[arm]) for at in every])
        within = np.mean([np.interp(times, at.times, at.se[arm]) ** 2 for at in every], axis=0)
        survival[arm] = free.mean(axis=0).tolist()
        errors[arm] = np.sqrt(within + (1 + 1 / len(every)) * free.var(axis=0, ddof=1)).tolist()
    return every[0].model_copy(update={"survival": survival, "se": errors})


def _counts(kind: Kind, blind: Sample) -> dict[str, Counts]:
    if (events := kind.events()) is None:
        return {}
    kept, time = (blind.design.weight > 0) & kind.outcome.observed, kind.outcome.time
    return {
        name: Counts(
            units=int(kept[arm].sum()),
            events=int((kept[arm] & events[arm]).sum()),
            person_time=None if time is None else float(time[arm] @ kept[arm]),
        )
        for name, arm in blind.cohort.treatment.named_arms.items()
    }


def _unadjusted(kind: Kind) -> Kind:
    """Among those whose outcome is known."""
    weight = kind.sample.cohort.sampling * kind.outcome.observed
    design = replace(kind.sample.design, weight=weight, fit=Fit(), normalised=True)
    sample = replace(kind.sample, design=design)
    spec = kind.spec.replace("estimate", outcome_model="none", censoring="independent")
    return replace(kind, sample=sample, spec=spec)
