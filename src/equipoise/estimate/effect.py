"""The `estimate` step: each analysis of the study ends in an effect or a refusal."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from equipoise.core import WHOLE, Analysis, Cohort, Outcomes, Refusal, Sample
from equipoise.core.estimate import Estimates, Result
from equipoise.errors import DesignError, InputError, quoted
from equipoise.estimate import calibration, modifiers
from equipoise.estimate.full import Contrasted, Found, in_full
from equipoise.estimate.interaction import any_difference_p, cluster_sums, interaction_p
from equipoise.inference.interval import pooled
from equipoise.outcomes import Kind, estimator
from equipoise.spec.model import Spec

# Gives each design by its key, or raises why there is none.
Samples = Callable[[str], Sample]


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
    found = {analysis: Found() for analysis in every}
    for samples in imputations:
        members = samples(WHOLE).cohort.subgroups()
        for analysis in (analysis for analysis in every if not refusals[analysis]):
            outcome, subgroup = outcomes.by_name[analysis.outcome], analysis.subgroup
            try:
                sample = samples(analysis.design)
                kind = estimator(
                    sample, outcome.take(members[subgroup]) if subgroup else outcome, spec
                )
                _measure(kind, analysis, cohort, own := found[analysis])
                if analysis.role == "main" and layout:
                    own.projections.append(modifiers.project(kind, layout))
                if analysis.role == "negative_control" and analysis.outcome in usable:
                    own.comparable += calibration.on_scale(kind)
            except DesignError as error:
                if analysis.role == "main":
                    raise
                refusals[analysis] = Refusal(step="estimate", reason=str(error))
            if analysis.role == "main":
                main = kind
    found = {analysis: own for analysis, own in found.items() if not refusals[analysis]}
    own = found[every[0]]
    controls = {
        analysis.outcome: pooled(at.comparable)
        for analysis, at in found.items()
        if len(at.comparable) == len(own.means)
    }
    calibrated, remarks = calibration.calibrate(own.pooled(), controls, spec)
    varied, unshown = modifiers.summarise(own.projections, layout, spec)
    full = in_full(main, own, blind, [*outcomes.notes, *([] if main_only else remarks), *unshown])
    return Estimates(
        estimand=spec.estimand,
        main=full.model_copy(update={"calibration": calibrated, "heterogeneity": varied}),
        results=[
            _result(at, found[at], cohort)
            if at in found
            else Result(analysis=at, refusal=refusals[at])
            for at in every
        ],
        interactions=_interactions(found),
    )


def _result(analysis: Analysis, found: Found, cohort: Cohort) -> Result:
    measured = found.pooled()
    effects = {name: own.effect(analysis.scale) for name, own in measured.items()}
    by_pair = {pair: measured[name] for name, pair in cohort.treatment.contrasts.items()}
    [first, *rest] = effects.values()
    p_value = any_difference_p(by_pair) if rest else first.p_value
    return Result(analysis=analysis, effects=effects, p_value=p_value, fewest=found.fewest)


def _interactions(found: dict[Analysis, Found]) -> dict[str, dict[str, float]]:
    levels: dict[str, list[Found]] = defaultdict(list)
    for analysis, own in found.items():
        if analysis.subgroup:
            levels[analysis.subgroup.column].append(own)

    def test(parts: list[Contrasted]) -> float:
        return interaction_p([(pooled(part.effects), part.by_cluster) for part in parts])

    return {
        column: {name: test([at.contrasts[name] for at in own]) for name in own[0].contrasts}
        for column, own in levels.items()
        if len(own) > 1
    }


def _measure(kind: Kind, analysis: Analysis, whole: Cohort, found: Found) -> None:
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
    for name, pair in whole.treatment.contrasts.items():
        statistic, own = kind.contrast(analysis.scale, pair), found.contrasts[name]
        own.effects.append(kind.measure(statistic))
        if analysis.subgroup:
            own.by_cluster = cluster_sums(statistic, kind.sample, whole)
        if analysis.role == "main":
            own.others.append(kind.others(pair))
    found.fewest = min(kind.sample.cohort.treatment.count(kind.weight > 0).values())
    if analysis.role == "main":
        found.means.append([mean.value for mean in kind.means(analysis.scale)])
        found.curves += filter(None, [kind.curves()])
