"""The answer, or why there is none, in plain sentences."""

from equipoise.core import ESTIMANDS, Findings
from equipoise.core.verdict import Verdict
from equipoise.errors import counted, listing
from equipoise.report.digits import effect_cells, p_value, with_interval


def flow_rows(findings: Findings) -> list[list[str]]:
    rows = []
    for step in findings.verdict.flow:
        unknown = f" ({abs(step.unknown):,} in no arm)" if step.unknown else ""
        rows.append(
            [
                "failed the rule: " * step.rule + step.step + unknown,
                *(f"{count:,}" for count in step.counts.values()),
            ]
        )
    sizes = (f"{findings.design[f'ess_{arm}']:,.0f}" for arm in findings.verdict.arm_labels)
    return [*rows, ["effective size", *sizes]]


def _left_out(verdict: Verdict) -> str:
    """The rows that never reached the design."""
    causes = {"missing": "missing values", "zero": "a sampling weight of 0"}
    counts = {
        cause: sum(step.size for step in verdict.flow if step.is_for(start))
        for start, cause in causes.items()
    }
    counts["not being eligible"] = sum(step.size for step in verdict.flow if step.rule)
    named = [(cause, count) for cause, count in counts.items() if count]
    if not named:
        return ""
    (cause, count), *others = named
    first = f"{count:,} of the {verdict.flow[0].size:,} rows {'was' if count == 1 else 'were'}"
    return ", and ".join(
        [f"{first} left out for {cause}", *(f"{n:,} for {at}" for at, n in others)]
    )


def _who(findings: Findings) -> str:
    verdict, data = findings.verdict, findings.spec.data
    who = f"{verdict.target_kept:,} {ESTIMANDS[findings.spec.estimand].population}"
    if verdict.target_kept < verdict.target_size:
        who += f" that were kept, of {verdict.target_size:,}"
    if verdict.unsupported:
        described = listing(verdict.unsupported, 3).replace(", ", " or ")
        who += f" (leaving out those with {described}, who have no counterpart in the other arm)"
    if lost := _left_out(verdict):
        who += f" ({lost})"
    return f"the population represented by the {who}" if data.weights else f"the {who}"


def _design_alone(findings: Findings, detectable: float) -> str:
    verdict = findings.verdict
    if verdict.verdict == "fail":
        return f"The design failed its checks. {verdict.reason}"
    ruling = "passed its checks" if verdict.verdict == "pass" else "failed its checks, overridden"
    clusters = " Clusters make it larger." if findings.spec.data.cluster else ""
    return (
        f"The design {ruling}, and no effect was estimated. Among {_who(findings)}, "
        f"it could detect a difference of {detectable:.2g} SDs of an outcome, with 80% power at "
        f"the 5% level: {50 * detectable:.1f} percentage points of a risk near 50%, or "
        f"{30 * detectable:.1f} of one near 10%. Covariates that predict the outcome make that "
        f"smaller.{clusters}"
    )


def answer(findings: Findings) -> str:
    main, verdict, data = findings.estimates.main, findings.verdict, findings.spec.data
    if findings.estimates.detectable:
        return _design_alone(findings, findings.estimates.detectable)
    if main is None:
        return f"The estimate is withheld, because the design failed its checks. {verdict.reason}"
    who = _who(findings)
    treated, control = verdict.arm_labels.values()
    lead = "Among"
    if biased := findings.estimates.biased_controls():
        lead = (
            "There is clear evidence of residual bias, since the negative control "
            f"{listing(biased)} shows an effect that the treatment cannot have, so distrust this "
            "result: among"
        )
    sentence = (
        f"{lead} {who}, {data.treatment} = {treated} rather than {control} "
        f"{main.words.change[0]} {with_interval(main.effect)}{main.words.change[1]}."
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


def secondary_tables(findings: Findings) -> dict[str, list[list[str]]]:
    """Under each title, rows of a name and `effect_cells`."""
    found, main = findings.estimates, findings.estimates.main
    if main is None:
        return {}
    subgroups = [
        [str(of.analysis.subgroup), *effect_cells(of.effect)] for of in found.of("subgroup")
    ]
    tests = [
        [f"interaction with {name}", "", "", p_value(p)] for name, p in found.interactions.items()
    ]
    tables = {
        "Time to event": [
            [main.words.titles[scale], *effect_cells(effect)]
            for scale, effect in main.details.summaries.items()
        ],
        "Subgroups": subgroups + tests,
        "Negative controls": [
            [control.analysis.outcome, *effect_cells(control.effect)]
            for control in found.of("negative_control")
        ],
    }
    return {title: rows for title, rows in tables.items() if rows}


def analysis_rows(findings: Findings) -> list[list[str]]:
    """The header, the main analysis and the further ones; nothing if there are none."""
    found = findings.estimates
    if not findings.verdicts.further:
        return []
    rows = []
    for name, (brief, own) in findings.analyses().items():
        effect = effect_cells(own.effect) if own.status != "design" else ["", "", ""]
        holm = p_value(found.p_holm[name]) if name in found.p_holm else ""
        largest = "" if brief.max_smd is None else f"{brief.max_smd:.3f}"
        kept = "{:,} of {:,}".format(*brief.target) if brief.target[1] else ""
        measure = f"{own.title or own.outcome[0] or ''} ({own.estimand})".strip()
        rows.append([name or "main", measure, brief.verdict, largest, kept, *effect, holm])
    header = ["Analysis", "measure", "verdict", "max |SMD|", "target kept", "estimate", "95% CI"]
    return [[*header, "test", "Holm"], *rows]
