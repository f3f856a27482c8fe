"""The answer, or why there is none, in plain sentences."""

from equipoise.core import ESTIMANDS, Findings
from equipoise.core.verdict import Verdict
from equipoise.errors import counted, listing
from equipoise.report.digits import effect_cells, p_value, with_interval


def flow_rows(findings: Findings) -> list[list[str]]:
    rows = []
    for step in findings.verdict.flow:
        unknown = f" ({abs(step.unknown):,} in no arm)" if step.unknown else ""
        rows.append([step.step + unknown, *(f"{count:,}" for count in step.counts.values())])
    sizes = (f"{findings.design[f'ess_{arm}']:,.0f}" for arm in findings.verdict.arm_labels)
    return [*rows, ["effective size", *sizes]]


def _left_out(verdict: Verdict) -> str:
    """The rows that never reached the design."""
    sizes = {step.step: abs(step.unknown + sum(step.counts.values())) for step in verdict.flow}
    causes = {"missing": "missing values", "zero": "a sampling weight of 0"}
    counts = {
        cause: sum(size for step, size in sizes.items() if step.startswith(start))
        for start, cause in causes.items()
    }
    if not (total := sum(counts.values())):
        return ""
    named = " or ".join(cause for cause, count in counts.items() if count)
    verb = "was" if total == 1 else "were"
    return f"{total:,} of the {sizes['rows read']:,} rows {verb} left out for {named}"


def answer(findings: Findings) -> str:
    main, verdict, data = findings.estimates.main, findings.verdict, findings.spec.data
    if main is None:
        return f"The estimate is withheld, because the design failed its checks. {verdict.reason}"
    who = f"{verdict.target_kept:,} {ESTIMANDS[findings.spec.estimand].population}"
    if verdict.target_kept < verdict.target_size:
        who += f" that were kept, of {verdict.target_size:,}"
    if verdict.unsupported:
        described = listing(verdict.unsupported, 3).replace(", ", " or ")
        who += f" (leaving out those with {described}, who have no counterpart in the other arm)"
    if lost := _left_out(verdict):
        who += f" ({lost})"
    who = f"the population represented by the {who}" if data.weights else f"the {who}"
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
