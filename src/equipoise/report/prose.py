"""The report's paragraphs: the methods, written from what ran, and sensitivity."""

from equipoise.core import ESTIMANDS, Findings
from equipoise.core.estimate import Details
from equipoise.errors import listing
from equipoise.report.digits import figure
from equipoise.spec.methods import METHODS, score_model
from equipoise.spec.model import Spec

_ORDERS = {"largest": "largest scores first", "closest": "closest pairs first"}
_ORDERS |= {"data": "in the order of the file", "random": "in random order"}


def methods(findings: Findings) -> str:
    spec, verdict, design = findings.spec, findings.verdict, findings.design
    rules, score = spec.balance, score_model(spec.propensity.model).title
    steps = {step.step.split()[0] for step in verdict.flow if not step.rule}
    sentences = [
        _cohort(spec),
        f"We analysed {design['n_treated']:,} treated units and {design['n_control']:,} controls.",
        "Rows with a missing value were left out, as the cohort flow shows." * ("missing" in steps),
        _imputation(findings) if spec.data.missing == "impute" else "",
        "Missing covariates were filled in, with an indicator for each."
        * (spec.data.missing == "indicator" and "(kept" in steps),
        f"The propensity score was fitted by {score} on "
        f"{listing([*spec.data.covariates, *spec.propensity.terms], 30)}.",
        f"For the {ESTIMANDS[spec.estimand].title} ({spec.estimand}) we used "
        f"{', '.join([METHODS[spec.method].title, *_options(spec)])}, which kept "
        f"{design['n_treated_kept']:,} treated units and {design['n_control_kept']:,} controls.",
        "Before the outcomes were opened, the design had to show standardised mean differences "
        f"of at most {rules.max_smd:g} (or within chance, in a large category's small levels), "
        f"Kolmogorov-Smirnov distances of at most {rules.max_ks:g} "
        "beyond chance, next to no weight on units without a counterpart, an effective sample of "
        f"{rules.min_ess:g} in each arm, no "
        f"unit with over {rules.max_weight_share:.0%} of its arm's weight, and overlap for "
        f"{rules.min_overlap:.0%} of the target.",
        {
            "pass": "It passed.",
            "fail": "It failed, so its effect was not estimated.",
            "overridden": "It failed, and the analyst overrode the verdict.",
        }[verdict.verdict],
    ]
    if spec.data.weights:
        sentences.append(
            f"The sampling weights {spec.data.weights} entered the score, the balance and the "
            "effect."
        )
    if spec.estimate.subgroups:
        sentences.append(
            "The design was made and judged anew in each level of "
            f"{listing(spec.estimate.subgroups)}."
        )
    if main := findings.estimates.main:
        sentences.append(f"The effect was estimated {main.words.method}.")
    for name, changes in spec.analyses.items():
        named = "; ".join(f"{key} = {value}" for key, value in changes.items()) or "nothing"
        sentences.append(f"The analysis {name} changed {named}.")
    return " ".join(filter(None, sentences))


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


def _options(spec: Spec) -> list[str]:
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
        "match.exact": match.exact and f"exactly on {listing(match.exact, 30)}",
        "weight.normalise": "normalised"
        if spec.weight.normalise
        else "not normalised (Horvitz-Thompson)",
        "weight.trim": spec.weight.trim
        and f"with scores outside {spec.weight.trim:g} to {1 - spec.weight.trim:g} trimmed",
    }
    return [str(phrase) for key, phrase in phrases.items() if phrase and key in used]


def sensitivity(details: Details) -> list[tuple[str, str]]:
    """A heading with its figure, and what it means."""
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
            f"measured covariate, {r.benchmark}, explains {r.r2_treatment:.1%} and "
            f"{r.r2_outcome:.1%}. One as strong could move the difference of "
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
