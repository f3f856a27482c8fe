"""The `balance` step: may this design's estimate be released?"""

import numpy as np

from equipoise.balance.attrition import describe_dropped
from equipoise.balance.outliers import hidden_by_extremes
from equipoise.balance.products import worst_products
from equipoise.balance.table import balance_table
from equipoise.balance.warnings import sample_warnings, shape_warnings
from equipoise.core import Cohort, Design, Sample, Score
from equipoise.core.verdict import Failure, FlowStep, TermBalance, Verdict
from equipoise.errors import listing
from equipoise.numerics.arrays import effective_size
from equipoise.spec.model import Balance


def judge(sample: Sample, rules: Balance) -> Verdict:
    cohort, terms, design = sample.cohort, sample.terms, sample.design
    table = balance_table(cohort, terms, design.weight, design.estimand, rules.denominator)
    products = worst_products(cohort, terms, design.weight)
    overlap = _overlap(cohort, sample.score, design)
    share = max(float(design.weight[arm].max() / design.weight[arm].sum()) for arm in cohort.arms)
    failures = _failures(sample, table, overlap, share, rules)
    extremes = hidden_by_extremes(cohort, terms, design.weight)
    for name, smd in extremes.items():
        if abs(smd) > 2 * rules.max_smd:
            message = f"Without its most extreme value, {name} has an SMD of {smd:+.2f}."
            failures.append(Failure(check="extreme", message=message))
    target, kept = design.estimand.members(cohort), design.weight > 0
    return Verdict(
        verdict="pass" if not failures else "overridden" if rules.override else "fail",
        failures=failures,
        warnings=[
            *cohort.notes,
            *sample_warnings(sample),
            *(
                f"One extreme value holds most of the variance of {name}. Does it mean missing?"
                for name in extremes
            ),
            *design.notes,
            *shape_warnings(sample, table, products, rules),
        ],
        table=table,
        products=products,
        arm_labels=dict(zip(cohort.treatment.names, cohort.treatment.labels, strict=True)),
        flow=[
            *cohort.flow,
            *design.excluded.flow(cohort.treatment.codes),
            FlowStep(step="kept", counts=cohort.treatment.count(kept)),
        ],
        target_size=int(target.sum()),
        target_kept=int((target & kept).sum()),
        dropped=describe_dropped(terms, target & kept, target & ~kept),
        overlap=overlap,
        weight_share=share,
    )


def _overlap(cohort: Cohort, score: Score, design: Design) -> float:
    """The share of the target that is kept and lies inside the other arm's range of scores."""
    shares = []
    for arm, other in (cohort.arms, cohort.arms[::-1]):
        own, others = score.logit[arm], score.logit[other]
        inside = (own >= others.min()) & (own <= others.max()) & (design.weight[arm] > 0)
        shares.append(float(cohort.sampling[arm] @ inside / cohort.sampling[arm].sum()))
    if design.estimand.arm is not None:
        return shares[design.estimand.arm]
    return max(shares) if design.estimand.tilted else min(shares)


def _failures(
    sample: Sample, table: list[TermBalance], overlap: float, share: float, rules: Balance
) -> list[Failure]:
    cohort, design, failures = sample.cohort, sample.design, []
    beyond = [row for row in table if not abs(row.after.smd) <= rules.max_smd]
    beyond.sort(key=lambda row: -abs(row.after.smd))
    if beyond:
        named = listing(f"{row.term} ({row.after.smd:+.3f})" for row in beyond)
        failures.append(
            Failure(check="smd", message=f"|SMD| is over {rules.max_smd:g} for {named}.")
        )
    for name, arm in zip(cohort.treatment.plurals, cohort.arms, strict=True):
        if (size := effective_size(design.weight[arm])) < rules.min_ess - 1e-9:
            message = (
                f"The effective sample of {name} is {size:.1f}, under balance.min_ess "
                f"({rules.min_ess:g})."
            )
            failures.append(Failure(check="ess", message=message))
        if cohort.cluster is None:
            continue
        if (
            spanned := len(np.unique(cohort.cluster[arm][design.weight[arm] > 0]))
        ) < rules.min_clusters:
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
        message = (
            f"Only {overlap:.0%} of the target are kept and have comparable units in the other "
            f"arm, under balance.min_overlap ({rules.min_overlap:.0%})."
        )
        failures.append(Failure(check="overlap", message=message))
    return failures
