"""The sentences about the trials: what was compared, among whom, and how well it held."""

from equipoise.core import Findings
from equipoise.core.person_periods import GROUPS
from equipoise.core.trial_verdict import OverTime
from equipoise.errors import counted
from equipoise.report.labels import Labels

ASSUMPTION = (
    "in every period, the covariates and the history hold everything that drives both the outcome "
    "and the treatment, or loss to follow-up"
)


def trials_of(findings: Findings) -> OverTime:
    assert findings.verdict.over_time
    return findings.verdict.over_time


def strategies(findings: Findings) -> list[str]:
    """Put each strategy into words, the reference first."""
    pairs = trials_of(findings).strategies
    if findings.spec.trial.strategies:
        return [f"the strategy {name} (treating when {rule})" for name, rule in pairs]
    (reference, how_long), (other, when) = pairs
    treatment = Labels(findings).treatment
    if findings.spec.data.arms:
        return [f"taking {reference} {how_long}", f"taking {other} {when}"]
    if findings.spec.data.treated_at:
        treatment = "the treatment"
    return [f"going without {treatment} {how_long}", f"taking {treatment} {when}"]


def strategy_titles(findings: Findings) -> dict[str, str]:
    """Title each strategy, by the name of its group in the metrics."""
    reference, other = (name for name, _ in trials_of(findings).strategies)
    return {"treated": other, "control": reference}


def comparison(findings: Findings) -> str:
    reference, other = strategies(findings)
    return f"{other}, rather than {reference},"


def population(findings: Findings) -> str:
    trials = trials_of(findings)
    everyone = f"{counted(trials.n_trials, 'trial')} of {trials.n_people:,} people"
    size, kept = findings.verdict.target_size, findings.verdict.target_kept
    if kept < size:
        everyone = (
            f"the {kept:,} trials in which treatment began and a match was found (it began in "
            f"{size:,} of {everyone})"
        )
    elif findings.spec.estimand == "ATT":
        everyone = f"the {size:,} trials in which treatment began, of {everyone}"
    return f"the population represented by {everyone}" if findings.spec.data.weights else everyone


def participants(findings: Findings) -> str:
    trials, rows = trials_of(findings), findings.verdict.flow[0].size
    text = (
        f"Of {rows:,} periods of follow-up, {trials.n_trials:,} started a trial, in "
        f"{trials.n_people:,} people. Treatment began in {findings.group_size('n', 'treated'):,} "
        "of those trials."
    )
    if findings.spec.matches:
        starters, partners = (findings.group_size("n_kept", group) for group in GROUPS)
        text += f" Of these, {starters:,} were matched, to {counted(int(partners), 'other trial')}."
    if unmatched := findings.verdict.dropped_size:
        text += f" The study says nothing about the {unmatched:,} without a match."
    return text


def adherence(findings: Findings) -> str:
    periods = trials_of(findings).periods
    clauses = [
        f"{last.people_adherent:,} under {name}"
        for name, _ in trials_of(findings).strategies
        for last in [[period for period in periods if period.strategy == name][-1]]
    ]
    about = "about " if findings.spec.report.min_cell > 1 else ""
    return (
        f"In the last period of the trials, the people still adherent and at risk numbered {about}"
        f"{' and '.join(clauses)}."
    )


def balance(findings: Findings) -> str:
    metrics = trials_of(findings).metrics()
    adjustment = "matching" if findings.spec.matches else "weighting"
    return (
        "Over all periods and both strategies, the largest absolute standardised mean difference "
        f"between the adherent and all who were at risk was {metrics['max_smd_before']:.2f} before "
        f"{adjustment} and {metrics['max_smd_after']:.3f} after. The smallest effective sample was "
        f"{metrics['min_ess']:,.0f} people."
    )


def remedies(findings: Findings) -> list[str]:
    """List what to try when the verdict fails. None of it compares the outcomes."""
    spec, serves_until = findings.spec, trials_of(findings).serves_until
    failed, tips = {failure.check for failure in findings.verdict.failures}, []
    if serves_until:
        tips.append(f"a shorter horizon (-S estimate.horizon={serves_until:.6g})")
    if "support" in failed:
        tips.append(
            "a strategy that excuses those who never keep to it (trial.strategies), or a rule in "
            "cohort.include"
        )
    if spec.matches and "smd" in failed:
        tips.append("a narrower caliper (-S match.caliper=0.1), or the term in match.exact")
    if spec.matches and failed & {"ess", "weight"}:
        tips.append("more partners (match.ratio), or weights (-S method=flexible)")
    if "smd" in failed and spec.method != "flexible":
        tips.append("weights that balance each period (-S method=flexible)")
    if spec.trial.follow == "sustained" and not spec.trial.strategies:
        tips.append("the effect of starting, whatever follows (-S trial.follow=assigned)")
    if spec.trial.start == "first":
        tips.append("a trial in every eligible period (-S trial.start=every)")
    return [*tips, "as a last resort, a written reason in balance.override, which the record keeps"]
