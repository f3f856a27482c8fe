"""The answer, or why there is none, in plain sentences."""

from equipoise.core import ESTIMANDS, Findings
from equipoise.core.attrition import BY_MISSING_VALUE, BY_RULE, Cause
from equipoise.core.estimate import Contrast, Effect, Estimate
from equipoise.core.verdict import Verdict
from equipoise.errors import counted, listing
from equipoise.report.digits import effect_figures, figure, p_value, with_interval
from equipoise.report.labels import Labels


def heading(findings: Findings) -> str:
    labels = Labels(findings)
    treatment = labels.column(findings.spec.data.treatment)
    if findings.estimates.detectable:
        return f"Design of a study of {treatment}"
    return f"Effect of {treatment} on {labels.column(findings.spec.data.outcome)}"


def _left_out(verdict: Verdict) -> str:
    """The rows that never reached the design."""
    causes = {
        BY_MISSING_VALUE: "missing values",
        frozenset({Cause.ZERO_SAMPLING_WEIGHT}): "a sampling weight of 0",
    }
    counts = {
        cause: sum(step.size for step in verdict.flow if step.kind in start)
        for start, cause in causes.items()
    }
    counts["not being eligible"] = sum(step.size for step in verdict.flow if step.kind in BY_RULE)
    named = [(cause, count) for cause, count in counts.items() if count]
    if not named:
        return ""
    (cause, count), *others = named
    first = f"{count:,} of the {verdict.flow[0].size:,} rows {'was' if count == 1 else 'were'}"
    return ", and ".join(
        [f"{first} left out for {cause}", *(f"{n:,} for {at}" for at, n in others)]
    )


def elsewhere(verdict: Verdict) -> str:
    return {"two": "in the other arm", "arms": "in some arm", "dose": "at some doses"}[
        verdict.kind.name
    ]


def who(findings: Findings) -> str:
    verdict, data = findings.verdict, findings.spec.data
    kept = f"{verdict.target_kept:,} {ESTIMANDS[findings.spec.estimand].population}"
    if verdict.kind.name == "arms" and findings.spec.estimand == "ATT":
        treatment = Labels(findings).column(data.treatment)
        arm = verdict.group_labels[str(verdict.target_arm)]
        kept = f"{verdict.target_kept:,} units with {treatment} = {arm}"
    if verdict.target_kept < verdict.target_size:
        kept += f" that were kept, of {verdict.target_size:,}"
    if verdict.unsupported:
        described = listing(verdict.unsupported, 3).replace(", ", " or ")
        kept += (
            f" (leaving out those with {described}, who have no counterpart {elsewhere(verdict)})"
        )
    if lost := _left_out(verdict):
        kept += f" ({lost})"
    return f"the population represented by the {kept}" if data.weights else f"the {kept}"


def _design_alone(findings: Findings, detectable: float) -> str:
    verdict = findings.verdict
    if verdict.verdict == "fail":
        return f"The design failed its checks. {verdict.reason}"
    ruling = "passed its checks" if verdict.verdict == "pass" else "failed its checks, overridden"
    clusters = " Clusters make it larger." if findings.spec.data.cluster else ""
    per = {"two": "", "arms": " between any two arms", "dose": " per SD of the dose"}[
        verdict.kind.name
    ]
    return (
        f"The design {ruling}, and no effect was estimated. Among {who(findings)}, "
        f"it could detect a difference of {detectable:.2g} SDs of an outcome{per}, with 80% power "
        f"at the 5% level: {50 * detectable:.1f} percentage points of a risk near 50%, or "
        f"{30 * detectable:.1f} of one near 10%. Covariates that predict the outcome make that "
        f"smaller.{clusters}"
    )


def _comparison(findings: Findings, main: Estimate) -> str:
    """Of several arms, each against the reference."""
    verdict, labels = findings.verdict, Labels(findings)
    treatment, values = labels.filled("{treatment}"), verdict.group_labels
    before, after = map(labels.filled, main.words.change)

    def figures(effect: Effect) -> str:
        ends = (end - 1 for end in (effect.estimate, effect.ci_low, effect.ci_high))
        lift = ", a lift of {:+z.1%} ({:+z.1%} to {:+z.1%})".format(*ends)
        return with_interval(effect) + after + lift * (findings.spec.estimate.scale == "ratio")

    (name, first), *rest = findings.against_reference()
    if verdict.kind.name == "dose":
        return f"each further unit of {treatment} {before} {figures(first.effect)}.{_curve(first)}"
    one, reference = (values[arm] for arm in verdict.contrasts[name])
    others = "".join(
        f"; {values[verdict.contrasts[name][0]]} by {with_interval(own.effect)}"
        for name, own in rest
    )
    said = f"{treatment} = {one} rather than {reference} {before} {figures(first.effect)}{others}."
    if rest and (p := findings.estimates.p_value) is not None:
        said += f" The joint test that no arm differs gives {p_value(p)}."
    return said


def _curve(slope: Contrast) -> str:
    if not (slope.details.dose_curve and len(known := slope.details.dose_curve.reported) > 1):
        return ""
    shown = [known[at] for at in sorted({0, len(known) // 2, len(known) - 1})]
    like = max(abs(mean.estimate) for _, mean in shown)
    means = ", ".join(f"{figure(mean.estimate, like, 3)} at {dose:.12g}" for dose, mean in shown)
    return f" That is an average over the doses taken; if all took one, the mean would be {means}."


def answer(findings: Findings) -> str:
    main, verdict = findings.estimates.main, findings.verdict
    if findings.estimates.detectable:
        return _design_alone(findings, findings.estimates.detectable)
    if main is None:
        return f"The estimate is withheld, because the design failed its checks. {verdict.reason}"
    labels = Labels(findings)
    lead = "Among"
    if biased := findings.estimates.biased_controls():
        lead = (
            "There is clear evidence of residual bias, since an effect that the treatment cannot "
            f"have shows in the negative control{'s' * (len(biased) > 1)} "
            f"{listing(map(labels.column, biased))}, so distrust this result: among"
        )
    sentence = f"{lead} {who(findings)}, {_comparison(findings, main)}"
    if fitted := main.calibration:
        sentence += (
            f" Calibrated on {len(fitted.controls)} negative controls, it is "
            f"{with_interval(fitted.effect)}."
        )
    if main.unobserved:
        lacking = counted(main.unobserved, "unit")
        sentence += f" The outcome is missing for {lacking}; similar ones stand for them."
    if verdict.verdict == "overridden":
        sentence += (
            f" The design failed its checks: {verdict.reason} It was released for this reason: "
            f"{findings.spec.balance.override}"
        )
    return sentence


def consequences(findings: Findings) -> list[str]:
    """What a decision needs besides the answer."""
    return list(filter(None, [total(findings), for_whom(findings)]))


def total(findings: Findings) -> str:
    main, spec, labels = findings.estimates.main, findings.spec, Labels(findings)
    if not (main and (only := main.only) and only.total):
        return ""
    what = "the number with {outcome}" if main.counts else "{outcome}"
    if spec.data.time:
        free = "not lost to" if main.curves and main.curves.competing else "free of"
        what = f"the time {free} {{outcome}}" if spec.estimate.scale == "rmst" else what
        what += f" by {spec.estimate.horizon:g}"
    each = (
        f", or {effect_figures(only.difference)[0]} each"
        if only.difference and not main.counts
        else ""
    )
    uncalibrated = ", before calibration" * bool(main.calibration)
    return (
        f"Summed over all {main.population:,.0f}, the difference in {labels.filled(what)} is "
        f"{with_interval(only.total)}{each}{uncalibrated}."
    )


def for_whom(findings: Findings) -> str:
    main, labels = findings.estimates.main, Labels(findings)
    if not (
        main and (varied := main.heterogeneity) and varied.slopes and varied.p_value is not None
    ):
        return ""
    if varied.p_value >= 0.05:
        along = listing(map(labels.column, dict.fromkeys(at.column for at in varied.slopes)))
        return (
            f"There is no clear sign that the difference rises or falls with {along} "
            f"({p_value(varied.p_value)})."
        )
    clear = [at for at in varied.slopes if at.effect.p_value < 0.05 / len(varied.slopes)]
    clear.sort(key=lambda at: at.effect.p_value)
    sentences = [f"The difference is not the same for all ({p_value(varied.p_value)})."]
    for column in list(dict.fromkeys(at.column for at in clear))[:3]:
        parts = [part for part in varied.segments if part.column == column]
        if len(parts) > 1:
            least, *_, most = sorted(parts, key=lambda part: part.effect.estimate)
            sentences.append(
                f"Where {labels.column(column)} is {most.label} it is "
                f"{with_interval(most.effect)}, and where it is {least.label}, "
                f"{with_interval(least.effect)}."
            )
    return " ".join(sentences)
