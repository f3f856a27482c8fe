"""The Methods of an emulated sequence of trials, and the table of the target trial."""

from collections.abc import Iterable, Iterator

from equipoise.core import Findings
from equipoise.errors import counted
from equipoise.report.blocks import Table
from equipoise.report.labels import Labels
from equipoise.report.trials.words import strategies, trials_of


def target_trial(findings: Findings) -> Table:
    spec, (reference, other) = findings.spec, strategies(findings)
    effect = (
        "of being assigned" if _is_intention_to_treat(findings) else "of keeping to the strategy"
    )
    whom = "those who began treatment" if spec.estimand == "ATT" else "all who were eligible"
    assignment = "As if at random, given the covariates and the history"
    if spec.matches:
        whom, assignment = f"{whom} and found a match", f"{assignment}, by matching in each period"
    rows = [
        ["Eligibility", f"{_capitalised(_eligibility(findings))}.", _starts(findings)],
        [
            "Strategies",
            f"{_capitalised(other)}; or {reference}.",
            "A trial counts under each strategy for as long as the treatment taken agrees with it.",
        ],
        ["Assignment", "At random.", f"{assignment}."],
        [
            "Follow-up",
            f"From assignment, for {_horizon(findings)}.",
            "From the trial's first period, until the horizon, an event or loss to follow-up.",
        ],
        ["Outcome", f"{_capitalised(_outcome(findings))}.", "The same."],
        ["Contrast", f"The effect {effect}.", f"The same, among {whom}, had nobody been lost."],
    ]
    header = ["Component", "Target trial", "Emulation"]
    return Table("The target trial and its emulation", header, rows, text_columns=3)


def _capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def _is_intention_to_treat(findings: Findings) -> bool:
    return findings.spec.trial.follow == "assigned"


def _horizon(findings: Findings) -> str:
    spec = findings.spec
    if spec.data.period:
        return counted(int(spec.estimate.horizon or 0), "period")
    return f"{spec.estimate.horizon:g} ({Labels(findings).column(spec.data.time)})"


def _outcome(findings: Findings) -> str:
    data = findings.spec.data
    if not data.outcome:
        return "not yet chosen"
    name = Labels(findings).column(data.outcome)
    return f"{name} by the horizon" if data.is_event_over_time else f"{name} in the last period"


def _eligibility(findings: Findings) -> str:
    washout, rules = findings.spec.trial.washout, findings.spec.cohort.include
    whom = "anyone"
    if washout is None:
        whom = "anyone who had never been treated"
    elif washout:
        whom = f"anyone who had been untreated for the last {counted(washout, 'period')}"
    criteria = "; ".join(f"{name} ({sql})" for name, sql in rules.items())
    return f"{whom}, under these rules: {criteria}" if rules else whom


def _starts(findings: Findings) -> str:
    which = (
        "Every such period"
        if findings.spec.trial.start == "every"
        else "A person's first such period"
    )
    return f"{which} started a trial, if the data reached its horizon."


def cohort_and_variables(findings: Findings) -> Iterator[str]:
    spec, labels, trials = findings.spec, Labels(findings), trials_of(findings)
    reference, other = strategies(findings)
    yield f"We emulated a target trial of {other}, against {reference}."
    if spec.data.treated_at:
        yield (
            f"Follow-up was cut into periods of {trials.period_length:.6g} "
            f"({labels.column(spec.data.time)}). Treatment counted from the first period that "
            "began with it or after it, so no time before its start was counted as treated."
        )
    if spec.cohort.derive:
        derived = "; ".join(f"{name} as {sql}" for name, sql in spec.cohort.derive.items())
        yield f"We derived {derived}."
    yield f"A period was eligible for {_eligibility(findings)}."
    yield _starts(findings)
    yield f"Each trial lasted {_horizon(findings)}, and the outcome was {_outcome(findings)}."
    yield f"The covariates were {', '.join(map(labels.column, spec.data.covariates))}."
    if trials.history:
        yield f"We also adjusted for this history: {', '.join(trials.history)}."
    yield (
        "A search for thresholds, conjunctions and other patterns in who started or stopped "
        f"treatment added {', '.join(trials.patterns) or 'none'} to the terms."
    )
    if spec.data.weights:
        yield f"Each person had the sampling weight {labels.column(spec.data.weights)}."


def missing_values(findings: Findings) -> Iterator[str]:
    yield "A covariate that was not measured in a period kept its last value."
    if findings.spec.data.missing == "indicator":
        yield "Before its first measurement it was set to its mean, with an indicator."
    elif findings.spec.data.missing == "drop":
        yield "No trial started before every covariate had been measured."


def design(findings: Findings, matching_options: Iterable[str]) -> Iterator[str]:
    if findings.spec.method == "ipw":
        yield (
            "The treatment was modelled by logistic regression on the covariates and the period, "
            "pooled over periods and apart for each previous treatment. Staying in follow-up was "
            "modelled on those and the treatment. In each period, those who kept to a strategy and "
            "stayed had the unstabilised product of the inverse probabilities so far."
        )
        return
    yield (
        "The treatment, apart for each previous one, and staying in follow-up were modelled by "
        "ridge logistic regressions on the covariates and the history, with curves and pairwise "
        "products of their ranks."
    )
    if findings.spec.matches:
        yield from _matching(findings, matching_options)
        return
    yield (
        "In each period, those who kept to a strategy were weighted by the inverse probabilities, "
        "and then by the least change in entropy that gave them the means of all who were at risk."
    )


def _matching(findings: Findings, options: Iterable[str]) -> Iterator[str]:
    verdict = findings.verdict
    yield (
        "Within each period's risk set, each eligible person who began treatment was matched to "
        f"the nearest who {'took the comparator' if findings.spec.data.arms else 'did not'}, "
        f"{', '.join(options)}."
    )
    yield "A partner could serve in other periods too, and could begin treatment later."
    yield (
        f"Of {verdict.target_size:,} trials in which treatment began, {verdict.target_kept:,} "
        "found a match, and the effect is about those."
    )
    yield "Those who stayed in follow-up were weighted by the inverse probability of staying."


def checks(findings: Findings) -> Iterator[str]:
    limits = findings.spec.balance
    yield (
        "Before any outcome was compared, each period and strategy had to show standardised mean "
        f"differences within {limits.max_smd:g} or within chance, an effective sample of at least "
        f"{limits.min_ess:g} people, and no person with over {limits.max_weight_share:.0%} of the "
        "weight. Positivity was checked by looking for a kind of person who never kept to it."
    )


def estimation(findings: Findings) -> Iterator[str]:
    spec = findings.spec
    if not findings.estimates.main:
        return
    if spec.estimate.outcome_model == "none":
        kind = "Kaplan-Meier or Aalen-Johansen curves" if spec.data.is_event_over_time else "means"
        yield f"We compared the strategies' weighted {kind}, and treated the weights as known."
        if spec.matches:
            yield "The variance allowed for what the matching made alike in a pair's outcomes."
    else:
        features = (
            "the same curves and products"
            if spec.estimate.outcome_model == "flexible"
            else "linear terms"
        )
        yield (
            "The estimate was sequentially doubly robust: going back from the horizon, each "
            f"period's corrected outcome was regressed on {features} of the covariates and the "
            "history, cross-fitted in five folds, and the weighted residuals were added."
        )
    if spec.estimate.scale == "hazard_ratio":
        yield "The hazard ratio compares the periods' hazards under Mantel and Haenszel's weights."
    unit = Labels(findings).column(spec.data.cluster) if spec.data.cluster else "person"
    yield (
        f"The standard error came from the influence function, summed over all trials by {unit}. "
        "Intervals use Student's t with Satterthwaite's degrees of freedom, and allow for skew."
    )
