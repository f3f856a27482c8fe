"""The `estimate` step: each analysis of the study ends in an effect or a refusal."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from equipoise.core import WHOLE, Analysis, Cohort, Fit, Outcomes, Refusal, Sample
from equipoise.core.estimate import Counts, Curves, Estimate, Estimates, Result
from equipoise.errors import DesignError, InputError, quoted
from equipoise.estimate import calibration, modifiers
from equipoise.estimate.interaction import cluster_sums, interaction_p
from equipoise.inference.interval import Measurement, measure, pooled
from equipoise.inference.statistic import FEW_EVENTS
from equipoise.numerics.arrays import Floats
from equipoise.outcomes import KINDS, Kind
from equipoise.spec.model import RATIOS, Spec

# Gives each design by its key, or raises why there is none.
Samples = Callable[[str], Sample]

_FEW = f"An arm has under {FEW_EVENTS} events, or non-events, so the interval is widened."


@dataclass
class _Found:
    """One analysis, with an entry for each imputation."""

    effects: list[Measurement] = field(default_factory=list)
    means: list[list[float]] = field(default_factory=list)
    others: list[dict[str, Measurement]] = field(default_factory=list)
    curves: list[Curves] = field(default_factory=list)
    projections: list[modifiers.Projection] = field(default_factory=list)
    comparable: list[Measurement] = field(default_factory=list)  # a control, on the main scale
    by_cluster: Floats | None = None
    fewest: int = 0


def analyses(cohort: Cohort, spec: Spec) -> Iterator[Analysis]:
    assert spec.data.outcome
    main = Analysis(role="main", outcome=spec.data.outcome, scale=spec.estimate.scale)
    yield main
    for name in spec.data.negative_controls:
        yield Analysis(role="negative_control", outcome=name, scale="difference")
    for subgroup in cohort.subgroups():
        yield main.model_copy(update={"role": "subgroup", "subgroup": subgroup})


def estimate(
    blind: Sample,
    imputations: Iterable[Samples],
    refusal: Callable[[str], Refusal | None],
    outcomes: Outcomes,
    spec: Spec,
    main_only: bool = False,
) -> Estimates:
    """Without missing covariates there is one imputation: the cohort itself."""
    cohort = blind.cohort
    every = list(analyses(cohort, spec))[: 1 if main_only else None]
    layout = modifiers.lay_out(blind, spec.estimate.modifiers)
    usable = [] if main_only else calibration.comparable(outcomes, spec)
    refusals = {analysis: refusal(analysis.design) for analysis in every}
    found = {analysis: _Found() for analysis in every}
    for samples in imputations:
        members = samples(WHOLE).cohort.subgroups()
        for analysis in (analysis for analysis in every if not refusals[analysis]):
            outcome, subgroup = outcomes.by_name[analysis.outcome], analysis.subgroup
            try:
                sample = samples(analysis.design)
                kind = KINDS[outcome.kind](
                    sample, outcome.take(members[subgroup]) if subgroup else outcome, spec
                )
                _measure(kind, analysis, cohort, own := found[analysis])
                if analysis.role == "main" and layout:
                    own.projections.append(modifiers.project(kind, layout))
                if analysis.role == "negative_control" and analysis.outcome in usable:
                    own.comparable += calibration.on_scale(kind, own.effects[-1])
            except DesignError as error:
                if analysis.role == "main":
                    raise
                refusals[analysis] = Refusal(step="estimate", reason=str(error))
            if analysis.role == "main":
                main = kind
    effects = {
        analysis: pooled(own.effects) for analysis, own in found.items() if not refusals[analysis]
    }
    levels: dict[str, list[tuple[Measurement, Floats | None]]] = {}
    for analysis, effect in effects.items():
        if analysis.subgroup:
            levels.setdefault(analysis.subgroup.column, []).append(
                (effect, found[analysis].by_cluster)
            )
    own = found[every[0]]
    controls = {
        analysis.outcome: pooled(measured)
        for analysis in effects
        if len(measured := found[analysis].comparable) == len(own.effects)
    }
    calibrated, remarks = calibration.calibrate(effects[every[0]], controls, spec)
    varied, unshown = modifiers.summarise(own.projections, layout, spec)
    full = _in_full(main, own, blind, [*outcomes.notes, *([] if main_only else remarks), *unshown])
    return Estimates(
        estimand=spec.estimand,
        main=full.model_copy(update={"calibration": calibrated, "heterogeneity": varied}),
        results=[
            Result(analysis=at, refusal=refusals[at])
            if at not in effects
            else Result(analysis=at, effect=effects[at].effect(at.scale), fewest=found[at].fewest)
            for at in every
        ],
        interactions={name: interaction_p(own) for name, own in levels.items() if len(own) > 1},
    )


def _measure(kind: Kind, analysis: Analysis, whole: Cohort, found: _Found) -> None:
    if analysis.scale not in kind.scales:
        raise InputError(
            f"estimate.scale is {analysis.scale}, which needs an outcome of 0 and 1 (or no and "
            f"yes), but {quoted(kind.outcome.name)} is {kind.description}. Recode it, or set the "
            f"scale to {' or '.join(kind.scales)}."
        )
    if analysis.role == "negative_control":
        try:
            kind.check(kind.outcome)
        except InputError as error:
            raise DesignError(str(error)) from None
    statistic = kind.contrast(analysis.scale)
    found.effects.append(kind.measure(statistic))
    found.fewest = min(kind.sample.cohort.treatment.count(kind.weight > 0).values())
    if analysis.subgroup:
        found.by_cluster = cluster_sums(statistic, kind.sample, whole)
    if analysis.role == "main":
        found.means.append([mean.value for mean in kind.means(analysis.scale)])
        found.others.append(kind.others())
        found.curves += filter(None, [kind.curves()])


def _in_full(kind: Kind, found: _Found, blind: Sample, notes: list[str]) -> Estimate:
    scale, means = kind.spec.estimate.scale, np.mean(found.means, axis=0).tolist()
    effect = pooled(found.effects).effect(scale)
    everywhere = [name for name in found.others[0] if all(name in own for own in found.others)]
    others = {name: pooled([own[name] for own in found.others]).effect(name) for name in everywhere}
    details = kind.details(effect, means, others)
    # Overlap weights define a population that has no number of members.
    difference = effect if scale not in RATIOS else others.get("difference")
    population = 0.0 if blind.design.estimand.tilted else float(blind.target.sum())
    return Estimate(
        effect=effect,
        difference=difference if scale in RATIOS else None,
        total=difference.times(population) if difference and population else None,
        population=population,
        counts=_counts(kind, blind),
        naive=_unadjusted(kind, scale).effect(scale),
        means=dict(zip(kind.sample.cohort.treatment.names, means, strict=False)),
        words=kind.words(scale),
        details=details.model_copy(update={"curves": _averaged(found.curves)}),
        unobserved=int(np.count_nonzero(kind.sample.design.weight[~kind.outcome.observed])),
        imputations=len(found.effects),
        warnings=[*notes, *([_FEW] if kind.contrast(scale).extra_variance else [])],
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


def _unadjusted(kind: Kind, scale: str) -> Measurement:
    """Among those whose outcome is known."""
    weight = kind.sample.cohort.sampling * kind.outcome.observed
    design = replace(kind.sample.design, weight=weight, fit=Fit(), normalised=True)
    sample = replace(kind.sample, design=design)
    spec = kind.spec.replace("estimate", outcome_model="none", censoring="independent")
    return measure(
        replace(replace(kind, sample=sample, spec=spec).contrast(scale), parameters=1), sample
    )
