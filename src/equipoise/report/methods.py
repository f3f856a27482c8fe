"""The methods, written from what ran."""

from collections.abc import Iterable

from equipoise.core import ESTIMANDS, Findings
from equipoise.report.labels import Labels
from equipoise.report.prose import sizes
from equipoise.spec.methods import METHODS, score_model
from equipoise.spec.model import Spec

_ORDERS = {"largest": "largest scores first", "closest": "closest pairs first"}
_ORDERS |= {"data": "in the order of the file", "random": "in random order"}


def paragraphs(findings: Findings) -> dict[str, str]:
    """By heading."""
    spec = findings.spec
    every = {
        "Cohort and variables": [_cohort(spec), *_variables(findings)],
        "Missing values": _missing(findings),
        "Design": _design(findings),
        "Checks of the design": _checks(findings),
        "Estimation": _estimation(findings),
        "Further analyses": _further(findings),
    }
    joined = {title: " ".join(filter(None, sentences)) for title, sentences in every.items()}
    return {title: text for title, text in joined.items() if text}


def _variables(findings: Findings) -> list[str]:
    data, labels = findings.spec.data, Labels(findings)
    first, *others = findings.verdict.group_labels.values()
    values = {
        "two": f": {first} for the treated and {others[0]} for the controls",
        "arms": f", with the reference {first} and the arms {_named(others)}",
        "dose": f", as a dose. Its bands ({_named([first, *others])}) served to check the design",
    }
    score = "the score, " * (not data.score)
    timed = ", with follow-up in {time}" * bool(data.time)
    change = ", less its earlier value {baseline}" * bool(data.baseline)
    return [
        f"The treatment was {labels.column(data.treatment)}{values[data.kind.name]}.",
        labels.filled(f"The outcome was {{outcome}}{timed}{change}.") * bool(data.outcome),
        f"The covariates were {_named(map(labels.column, data.covariates))}.",
        f"We also used every code in {_named(map(labels.column, data.codes))} that at least 0.1% "
        "of the units held, and at least ten." * bool(data.codes),
        f"We analysed {sizes(findings, 'n')}.",
        f"The sampling weights {labels.column(data.weights)} entered {score}the balance and the "
        "effect." * bool(data.weights),
    ]


def _named(names: Iterable[str]) -> str:
    """A label may have a comma of its own."""
    names = list(names)
    mark = "; " if any("," in name for name in names) else ", "
    return mark.join(names[:60]) + f" and {len(names) - 60:,} more" * (len(names) > 60)


def _missing(findings: Findings) -> list[str]:
    handled = findings.spec.data.missing
    steps = {step.label.split()[0] for step in findings.verdict.flow if not step.rule}
    return [
        "Rows with a missing value were left out, as the cohort flow shows." * ("missing" in steps),
        _imputation(findings) if handled == "impute" else "",
        "Missing covariates were filled in, with an indicator for each."
        * (handled == "indicator" and "(kept" in steps),
    ]


def _design(findings: Findings) -> list[str]:
    spec, labels = findings.spec, Labels(findings)
    extra = _named(labels.term(row.term) for row in findings.verdict.table if row.extra)
    extra = f" and on {extra}" * bool(extra)
    extra += " and the codes" * bool(spec.data.codes)
    kind, given = spec.data.kind.name, spec.data.score
    model = score_model(spec.propensity.model).title if kind == "two" else "a multinomial logit"
    method, estimand = METHODS[spec.method].for_treatment(kind), ESTIMANDS[spec.estimand]
    assert method
    return [
        f"The propensity score was the column {labels.column(given)}, which was fitted elsewhere."
        if given
        else f"The propensity score was fitted by {model} on the covariates{extra}.",
        f"For the {estimand.title} ({spec.estimand}) we used "
        f"{', '.join([method.title, *_options(spec, labels)])}, which kept "
        f"{sizes(findings, 'n_kept')}.",
    ]


def _checks(findings: Findings) -> list[str]:
    rules, smds = findings.spec.balance, "standardised mean differences"
    dosed = findings.verdict.kind.name == "dose"
    shapes = (
        "correlations with their curves and products" if dosed else "Kolmogorov-Smirnov distances"
    )
    measures = {
        "two": smds,
        "arms": f"for each pair of arms {smds}",
        "dose": "correlations of the dose with the terms",
    }
    return [
        "Before the outcomes were opened, the design had to show "
        f"{measures[findings.verdict.kind.name]} "
        f"of at most {rules.max_smd:g} (or within chance, in a large category's small levels), "
        f"{shapes} of at most {rules.max_ks:g} beyond chance, next to no "
        f"weight on units without a counterpart, an effective sample of {rules.min_ess:g} in each "
        f"arm, no unit with over {rules.max_weight_share:.0%} of its arm's weight, and overlap for "
        f"{rules.min_overlap:.0%} of the target.",
        "No code's standardised mean difference could be significantly over that limit."
        * bool(findings.verdict.codes),
        {
            "pass": "It passed.",
            "fail": "It failed, so its effect was not estimated.",
            "overridden": "It failed, and the analyst overrode the verdict.",
        }[findings.verdict.verdict],
    ]


def _estimation(findings: Findings) -> list[str]:
    main, labels = findings.estimates.main, Labels(findings)
    if not main:
        return []
    return [
        labels.filled(f"The effect was estimated {main.words.method}."),
        "Every pair of arms was compared, and all were tested jointly by Wald's test."
        * (not main.only),
        "Intervals are 95%, and tests are two-sided.",
        "The total is the difference times the size of the target that was kept."
        * bool(main.only and main.only.total),
    ]


def _further(findings: Findings) -> list[str]:
    spec, main, labels = findings.spec, findings.estimates.main, Labels(findings)
    subgroups, modifiers, controls = (
        _named(map(labels.column, names))
        for names in (spec.estimate.subgroups, spec.estimate.modifiers, spec.data.negative_controls)
    )
    sentences = [subgroups and f"The design was made and judged anew in each level of {subgroups}."]
    if main:
        details = next(iter(main.contrasts.values())).details
        measures = {
            "the E-value": details.e_value,
            "the robustness value": details.robustness,
            "Rosenbaum's bound": details.rosenbaum,
        }
        used = " and by ".join(name for name, found in measures.items() if found)
        sentences += [
            modifiers
            and f"Doubly robust scores of the difference were projected on {modifiers} over the "
            "target, in one linear regression, and its slopes were tested jointly.",
            controls and f"The same design was applied to the negative controls {controls}.",
            "Their estimates were fitted by maximum likelihood as a normal systematic error, by "
            "which the effect was calibrated." * bool(main.calibration),
            used and f"Sensitivity to unmeasured confounding was measured by {used}.",
        ]
    for name, changes in spec.analyses.items():
        named = (
            "; ".join(
                f"{key} to {'none' if value in (None, []) else value}"
                for key, value in changes.items()
            )
            or "nothing"
        )
        sentences.append(f"The analysis {name} changed {named}.")
    return sentences


def _cohort(spec: Spec) -> str:
    derived = "; ".join(f"{name} as {text}" for name, text in spec.cohort.derive.items())
    rules = "; ".join(f"{name} ({text})" for name, text in spec.cohort.include.items())
    eligible = (
        f"A row was eligible if it met these rules, a missing value counting as not met: {rules}."
    )
    return " ".join(filter(None, [derived and f"We derived {derived}.", rules and eligible]))


def _imputation(findings: Findings) -> str:
    main, sentences = findings.estimates.main, []
    if any(row.missing for row in findings.verdict.table):
        sentences.append(
            "Missing covariates were imputed within each arm by chained equations with predictive "
            "mean matching. The design was judged on an imputation made without the outcomes."
        )
    if main and main.imputations > 1:
        sentences.append(
            f"It was then refitted on {main.imputations} imputations made with them, and the "
            "results were pooled by Rubin's rules."
        )
    if main and main.unobserved:
        sentences.append(
            "Units without an outcome stayed in the target, and those with one were weighted to it."
        )
    return " ".join(sentences)


def _options(spec: Spec, labels: Labels) -> list[str]:
    used, match = spec.used(), spec.match
    phrases = {
        "match.ratio": f"{match.ratio}:1 {'with' if match.replace else 'without'} replacement",
        "match.distance": "on the Mahalanobis distance"
        if match.distance == "mahalanobis"
        else "on the logit of the score",
        "match.caliper": match.caliper is not None
        and f"within a caliper of {match.caliper:g} SD of the logit",
        "match.order": not match.replace and _ORDERS[match.order],
        "match.subclasses": f"in {match.subclasses} subclasses",
        "match.bins": f"with numeric covariates in up to {match.bins} bins",
        "match.exact": match.exact and f"exactly on {_named(map(labels.column, match.exact))}",
        "match.within": match.within
        and "within "
        + _named(
            f"{width:g}{' days' * labels.dated(at)} on {labels.column(at)}"
            for at, width in match.within.items()
        ),
        "weight.cap": spec.weight.cap and f"and then capped at their {spec.weight.cap:g} quantile",
        "weight.normalise": "normalised"
        if spec.weight.normalise
        else "not normalised (Horvitz-Thompson)",
        "weight.trim": spec.weight.trim
        and f"with scores outside {spec.weight.trim:g} to {1 - spec.weight.trim:g} trimmed",
    }
    return [str(phrase) for key, phrase in phrases.items() if phrase and key in used]
