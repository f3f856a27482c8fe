"""The `balance` step: may this design's estimate be released?"""

import numpy as np

from equipoise.balance.attrition import describe_dropped
from equipoise.balance.codes import code_balance
from equipoise.balance.disclosure import Disclosure
from equipoise.balance.limits import chance_scale, term_checks
from equipoise.balance.outliers import wild_value_checks
from equipoise.balance.products import worst_products
from equipoise.balance.table import balance_table
from equipoise.balance.warnings import sample_warnings, shape_warnings
from equipoise.core import Cohort, Design, Sample, Score
from equipoise.core.verdict import Failure, FlowStep, Verdict
from equipoise.errors import listing
from equipoise.inference.disclosure import without_rows
from equipoise.inference.support import unsupported
from equipoise.numerics.arrays import effective_size
from equipoise.spec.model import Balance

_BLURRED = "Some figures are rounded or left blank, so that no group under {} people shows in them."


def judge(sample: Sample, rules: Balance, min_cell: int) -> Verdict:
    """The ruling rests on exact figures. Those that it hands on keep to `min_cell`."""
    cohort, terms, design = sample.cohort, sample.terms, sample.design
    table = balance_table(cohort, terms, design.weight, design.estimand, rules.denominator)
    disclosure = Disclosure(sample, table, min_cell)
    shown = disclosure.table()
    products = disclosure.products(worst_products(cohort, terms, design.weight))
    overlap = _overlap(cohort, sample.score, design)
    share = max(float(design.weight[arm].max() / design.weight[arm].sum()) for arm in cohort.arms)
    unbalanced, small = term_checks(sample, table, shown, rules)
    wild, extremes = wild_value_checks(sample, table, rules.max_smd)
    codes, coded = code_balance(sample, rules.max_smd, min_cell)
    failures = [
        *unbalanced,
        *coded,
        *_without_support(sample),
        *_failures(sample, overlap, share, rules),
        *wild,
    ]
    target, kept = design.estimand.members(cohort), design.weight > 0
    treatment, names = cohort.treatment, cohort.treatment.names
    lost = design.excluded.flow(cohort.treatment.codes, cohort.treatment.names)
    stay, leave = target & kept, target & ~kept
    return Verdict(
        verdict="pass" if not failures else "overridden" if rules.override else "fail",
        failures=failures,
        warnings=[
            *(without_rows(note) if min_cell > 1 else note for note in cohort.notes),
            *sample_warnings(sample, min_cell),
            *extremes,
            *small,
            *design.notes,
            *shape_warnings(sample, shown, products, rules),
            *[_BLURRED.format(min_cell)] * disclosure.blurred,
        ],
        table=shown,
        products=products[:10],
        codes=codes,
        kind=treatment.kind,
        arm_labels=dict(zip(names, treatment.labels, strict=True)),
        contrasts={name: (names[a], names[b]) for name, (a, b) in treatment.contrasts.items()},
        focal=names[treatment.focal],
        dated=cohort.dated,
        flow=[
            *cohort.flow,
            *(step.model_copy(update={"by_design": True}) for step in lost),
            FlowStep(step="kept", counts=cohort.treatment.count(kept)),
        ],
        target_size=int(target.sum()) + _lost(cohort, design),
        target_kept=int(stay.sum()),
        unsupported=design.unsupported
        if leave.sum() >= min_cell
        else ["a rare value"] * bool(design.unsupported),
        dropped_size=int(leave.sum()),
        dropped=disclosure.dropped(describe_dropped(terms, stay, leave), stay, leave),
        overlap=overlap,
        weight_share=share,
    )


def _lost(cohort: Cohort, design: Design) -> int:
    """The rows of the target that were left out for a missing value."""
    steps = [step for step in cohort.flow if step.is_for("missing")]
    arm = design.estimand.arm
    if arm is None:
        return sum(step.size for step in steps)
    return -sum(step.counts[cohort.treatment.names[arm]] for step in steps)


def _without_support(sample: Sample) -> list[Failure]:
    """Weight on units without a counterpart matters once it could rival the standard error."""
    cohort, weight, failures = sample.cohort, sample.design.weight, []
    # A dose's bands are ours, and their scores may part where the dose itself is well supported.
    regions = unsupported(cohort, sample.score if cohort.dose is None else None)
    other = "the other arm" if len(cohort.arms) == 2 else "every other arm"
    for position, (name, arm) in enumerate(zip(cohort.treatment.plurals, cohort.arms, strict=True)):
        own = [at for at in regions if at.arm == position and weight[arm] @ at.inside[arm]]
        inside = np.logical_or.reduce([region.inside[arm] for region in own])
        share = np.sum(weight[arm] * inside) / weight[arm].sum()
        if share > np.clip(chance_scale(sample) / 2, 0.01, 0.05):
            described = listing(dict.fromkeys(region.description for region in own), 3)
            message = (
                f"Units without a counterpart in {other} ({described}) hold {share:.0%} of "
                f"the weight of the {name}."
            )
            failures.append(Failure(check="support", message=message))
    return failures


def _overlap(cohort: Cohort, score: Score, design: Design) -> float:
    """The share of the target that is kept and lies inside every other arm's range of scores."""
    inside = design.weight > 0
    for pair in cohort.treatment.pairs:
        logit, arms = score.between(*pair), [cohort.arms[at] for at in pair]
        for arm, other in (arms, arms[::-1]):
            inside[arm] &= (logit[arm] >= logit[other].min()) & (logit[arm] <= logit[other].max())
    shares = [float(np.average(inside[arm], weights=cohort.sampling[arm])) for arm in cohort.arms]
    if design.estimand.arm is not None:
        return shares[design.estimand.arm]
    return max(shares) if design.estimand.tilted else min(shares)


def _failures(sample: Sample, overlap: float, share: float, rules: Balance) -> list[Failure]:
    cohort, design, failures = sample.cohort, sample.design, []
    for name, arm in zip(cohort.treatment.plurals, cohort.arms, strict=True):
        if (size := effective_size(design.weight[arm])) < rules.min_ess - 1e-9:
            message = (
                f"The effective sample of {name} is {size:.1f}, under balance.min_ess "
                f"({rules.min_ess:g})."
            )
            failures.append(Failure(check="ess", message=message))
        if cohort.cluster is None:
            continue
        spanned = len(np.unique(cohort.cluster[arm][design.weight[arm] > 0]))
        if spanned < rules.min_clusters:
            message = (
                f"The {name} come from {spanned} clusters, under balance.min_clusters "
                f"({rules.min_clusters})."
            )
            failures.append(Failure(check="ess", message=message))
    if share > rules.max_weight_share + 1e-12:
        message = (
            f"One unit holds {share:.0%} of its arm's weight, over balance.max_weight_share "
            f"({rules.max_weight_share:.0%})."
        )
        failures.append(Failure(check="weight", message=message))
    if overlap < rules.min_overlap:
        target = design.estimand.members(cohort)
        kept = np.average(design.weight[target] > 0, weights=cohort.sampling[target])
        found = f"Only {overlap:.0%} of the target have a score within the other arm's range"
        if kept < rules.min_overlap:
            found = f"The design keeps only {kept:.0%} of the target"
        elif kept < 1:
            found += " and stay in the design"
        message = f"{found}; balance.min_overlap asks for {rules.min_overlap:.0%}."
        failures.append(Failure(check="overlap", message=message))
    return failures
