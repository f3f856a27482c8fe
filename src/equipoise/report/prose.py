"""The results in sentences, for the page and the manuscript alike."""

from equipoise.core import Findings
from equipoise.core.attrition import BY_MISSING_VALUE, BY_RULE
from equipoise.core.estimate import Details
from equipoise.errors import listing
from equipoise.report.digits import figure, p_value
from equipoise.report.labels import Labels
from equipoise.report.words import elsewhere


def condition(findings: Findings) -> str:
    if findings.spec.data.baseline:
        return "arms with the same covariates would have changed alike without the treatment"
    return "the covariates hold everything that drives both the treatment and the outcome"


def assumption(findings: Findings) -> str:
    return f"This is a causal effect only if {condition(findings)}."


def sizes(findings: Findings, key: str) -> str:
    """Each arm's `n`, `n_kept` or `ess`, as in "230 treated units and 470 controls"."""
    verdict, nouns = findings.verdict, {"treated": "treated units", "control": "controls"}
    if verdict.kind.name == "dose":
        return f"{findings.design[key]:,.0f} units"
    *others, last = (
        f"{findings.group_size(key, arm):,.0f} {nouns.get(arm, f'in arm {value}')}"
        for arm, value in verdict.group_labels.items()
    )
    return f"{', '.join(others)} and {last}"


def participants(findings: Findings) -> str:
    read, *steps = findings.verdict.flow
    ineligible = sum(step.size for step in steps if step.kind in BY_RULE)
    incomplete = sum(step.size for step in steps if step.kind in BY_MISSING_VALUE)
    lost = [f"{ineligible:,} were not eligible"] * bool(ineligible)
    lost += [f"{incomplete:,} were left out for a missing value"] * bool(incomplete)
    return (
        f"The table had {read.size:,} rows{', of which ' * bool(lost)}{' and '.join(lost)}. The "
        f"design began with {sizes(findings, 'n')}, and kept {sizes(findings, 'n_kept')}."
    )


def balance(findings: Findings) -> str:
    table, labels = findings.verdict.table, Labels(findings)
    worst = max(table, key=lambda row: abs(row.before.imbalance))
    return (
        f"The largest absolute {labels.measure_in_full} was {abs(worst.before.imbalance):.3f} "
        f"before adjustment, for {labels.term(worst.term)}, and "
        f"{max(abs(row.after.imbalance) for row in table):.3f} after it."
    )


def codes(findings: Findings) -> str:
    if not (found := findings.verdict.codes):
        return ""
    return (
        f"Of {found.count:,} codes, {found.over[0]:,} had an absolute SMD over "
        f"{findings.spec.balance.max_smd:g} before adjustment and {found.over[1]:,} after it, "
        f"{found.unbalanced or 'none'} of them beyond chance. The largest went from "
        f"{found.largest[0]:.3f} to {found.largest[1]:.3f}."
    )


def overlap(findings: Findings) -> str:
    share = findings.verdict.overlap
    others = "the other arm's" if findings.verdict.kind.name == "two" else "every other arm's"
    bands = " The arms here are bands of the dose." * (findings.verdict.kind.name == "dose")
    return f"Of the target, {share:.0%} stayed in the design with a score in {others} range.{bands}"


def weights(findings: Findings) -> str:
    return (
        f"The effective sample was {sizes(findings, 'ess')}. No unit held more than "
        f"{100 * findings.verdict.weight_share:.2g}% of its arm's weight."
    )


def dropped(findings: Findings) -> str:
    verdict = findings.verdict
    if verdict.target_kept == verdict.target_size:
        return f"The design dropped none of the target's {verdict.target_size:,} units."
    lacking = ", or ".join(verdict.unsupported)
    incomplete = verdict.target_size - verdict.target_kept - verdict.dropped_size
    return (
        f"Of the target's {verdict.target_size:,} units, the design dropped "
        f"{verdict.dropped_size:,}"
        + f", and {incomplete:,} were left out for missing values" * bool(incomplete)
        + ". The study says nothing about them."
        + f" Those with {lacking} have no counterpart {elsewhere(verdict)}."
        * bool(verdict.unsupported)
        + " Those dropped are too few to describe without exposing them."
        * bool(verdict.dropped_size and not verdict.dropped)
    )


def events(findings: Findings) -> str:
    main, labels = findings.estimates.main, Labels(findings)
    if not (main and main.counts) or any(own.events is None for own in main.counts.values()):
        return ""
    each = [
        f"{own.events:,} of {own.units:,} ({labels.arms[arm]})" for arm, own in main.counts.items()
    ]
    return (
        labels.filled("Among the units kept, {outcome} occurred in ")
        + f"{', '.join(each[:-1])} and {each[-1]}."
    )


def hazards(findings: Findings) -> str:
    main = findings.estimates.main
    labels = Labels(findings)
    tests = [
        p_value(own.details.proportional_hazards_p) + f" for {labels.contrast(name)}" * bool(name)
        for name, own in (main.contrasts.items() if main else ())
        if own.details.proportional_hazards_p is not None
    ]
    return f"The test of proportional hazards gave {listing(tests, 10)}." * bool(tests)


def controls(findings: Findings) -> str:
    found, labels = findings.estimates, Labels(findings)
    if not (found.main and (every := found.of("negative_control"))):
        return ""
    biased = listing(map(labels.column, found.biased_controls()))
    said = (
        f"Among the negative controls ({len(every)} in all), {biased or 'none'} showed clear "
        "evidence of residual bias."
    )
    if fitted := found.main.calibration:
        like = max(abs(fitted.mean), fitted.sd)
        scale = " on the log scale" * (findings.spec.scale.is_ratio)
        said += (
            f" Their systematic error had a mean of {figure(fitted.mean, like)} and an SD of "
            f"{figure(fitted.sd, like)}{scale}"
            f", for a mean absolute error of {figure(fitted.systematic_error, like)}."
        )
    return said


def sensitivity(findings: Findings) -> list[tuple[str, str]]:
    """A heading with its figure, and what it means."""
    main, labels = findings.estimates.main, Labels(findings)
    assert main
    if main.only:
        return _measures(main.only.details, labels)
    return [
        (
            f"{title} for {labels.contrast(name)}",
            f"For {labels.contrast(name)}, {meaning[0].lower()}{meaning[1:]}",
        )
        for name, own in findings.against_reference()
        for title, meaning in _measures(own.details, labels)
    ]


def _measures(details: Details, labels: Labels) -> list[tuple[str, str]]:
    found = []
    if e := details.e_value:
        limit = (
            f"{e.limit:.2f} would bring the interval to no effect"
            if e.limit > 1
            else "the interval already includes no effect"
        )
        meaning = (
            f"An unmeasured confounder would need a risk ratio of {e.point:.2f} with both the "
            f"treatment and the outcome to explain the effect away; {limit}. This rests on "
            f"{e.basis}."
        )
        found.append((f"E-value {e.point:.2f}", meaning))
    if r := details.robustness:
        reach = f"by up to {figure(r.bias)}" if r.bias < float("inf") else "without bound"
        interval = f", and {r.limit:.1%} to bring the interval there" if r.limit else ""
        meaning = (
            f"A confounder would have to explain {r.value:.1%} of the remaining variance of both "
            f"the treatment and the outcome to bring the effect to zero{interval}. The strongest "
            f"measured covariate, {labels.column(r.benchmark)}, explains "
            f"{r.r2_treatment:.1%} and {r.r2_outcome:.1%}. One as strong could move the difference "
            "of "
            f"{figure(r.difference)} {reach}, which "
            f"{'would' if r.bias >= abs(r.difference) else 'would not'} undo it."
        )
        found.append((f"Robustness value {r.value:.1%}", meaning))
    if bounds := details.rosenbaum:
        meaning = (
            "The signed-rank test on the pairs stays significant (two-sided, 5%) unless hidden "
            f"bias makes one unit of a pair over {bounds.gamma:.2f} times as likely, in odds, to "
            "be treated."
            if bounds.gamma > 1
            else "The signed-rank test on the pairs is not significant even without hidden bias."
        )
        found.append((f"Rosenbaum's Γ {bounds.gamma:.2f}", meaning))
    return found
