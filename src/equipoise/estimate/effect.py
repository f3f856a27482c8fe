"""The `estimate` step: each analysis of the study ends in an effect or a refusal."""

from collections.abc import Callable, Iterator
from dataclasses import replace

from equipoise.core import WHOLE, Analysis, Cohort, Fit, Outcomes, Refusal, Sample, Verdicts
from equipoise.core.estimate import Effect, Estimate, Estimates, Result
from equipoise.errors import DesignError, InputError, quoted
from equipoise.estimate.interaction import Contribution, interaction_p
from equipoise.inference.interval import effect
from equipoise.inference.statistic import FEW_EVENTS
from equipoise.outcomes import KINDS, Kind
from equipoise.spec.model import Spec

_FEW = f"An arm has under {FEW_EVENTS} events, or non-events, so the interval is widened."


def analyses(cohort: Cohort, spec: Spec) -> Iterator[Analysis]:
    main = Analysis(role="main", outcome=spec.data.outcome, scale=spec.estimate.scale)
    yield main
    for name in spec.data.negative_controls:
        yield Analysis(role="negative_control", outcome=name, scale="difference")
    for subgroup in cohort.subgroups():
        yield main.model_copy(update={"role": "subgroup", "subgroup": subgroup})


def estimate(
    sample: Callable[[str], Sample], verdicts: Verdicts, outcomes: Outcomes, spec: Spec
) -> Estimates:
    """`sample` gives each design by its key."""
    cohort, main, results = sample(WHOLE).cohort, None, []
    members = cohort.subgroups()
    levels: dict[str, list[Contribution]] = {}
    for analysis in analyses(cohort, spec):
        outcome, subgroup = outcomes.by_name[analysis.outcome], analysis.subgroup
        if refusal := verdicts.refusal(analysis.design):
            results.append(Result(analysis=analysis, refusal=refusal))
            continue
        own = outcome.take(members[subgroup]) if subgroup else outcome
        kind = KINDS[outcome.kind](sample(analysis.design), own, spec)
        try:
            results.append(Result(analysis=analysis, effect=_effect(kind, analysis.scale)))
        except DesignError as error:
            if analysis.role == "main":
                raise
            refusal = Refusal(step="estimate", reason=str(error))
            results.append(Result(analysis=analysis, refusal=refusal))
            continue
        if analysis.role == "main":
            main = _in_full(kind, analysis.scale, outcomes.notes)
        if subgroup:
            found = Contribution.of(kind, analysis.scale, cohort)
            levels.setdefault(subgroup.column, []).append(found)
    tests = {column: interaction_p(found) for column, found in levels.items() if len(found) > 1}
    return Estimates(estimand=spec.estimand, main=main, results=results, interactions=tests)


def _effect(kind: Kind, scale: str) -> Effect:
    if scale not in kind.scales:
        raise InputError(
            f"estimate.scale is {scale}, which needs an outcome of 0 and 1 (or no and yes), but "
            f"{quoted(kind.outcome.name)} is {kind.description}. Recode it, or set the scale to "
            f"{' or '.join(kind.scales)}."
        )
    return kind.effect(scale)


def _in_full(kind: Kind, scale: str, notes: list[str]) -> Estimate:
    means = zip(kind.sample.cohort.treatment.names, kind.means(scale), strict=False)
    return Estimate(
        effect=kind.effect(scale),
        naive=_unadjusted(kind, scale),
        means={arm: mean.value for arm, mean in means},
        words=kind.words(scale),
        details=kind.details(scale),
        warnings=[*notes, *([_FEW] if kind.contrast(scale).extra_variance else [])],
    )


def _unadjusted(kind: Kind, scale: str) -> Effect:
    weight = kind.sample.cohort.sampling
    design = replace(kind.sample.design, weight=weight, fit=Fit(), normalised=True)
    sample = replace(kind.sample, design=design)
    plain = replace(kind, sample=sample, spec=kind.spec.replace("estimate", outcome_model="none"))
    return effect(replace(plain.contrast(scale), parameters=1), sample, scale)
