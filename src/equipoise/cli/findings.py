"""Findings on the terminal."""

from equipoise.core import Findings
from equipoise.report import advice, digits, words
from equipoise.terminal import say, show_table

_MOST_TERMS = 30


def show_findings(findings: Findings) -> None:
    verdict, treatment = findings.verdict, findings.spec.data.treatment
    arms = [f"{arm} ({treatment} = {label})" for arm, label in verdict.arm_labels.items()]
    show_table(["Cohort", *arms], words.flow_rows(findings))
    missing = any(row.missing for row in verdict.table)
    shown, title = verdict.table, "Balance"
    if len(shown) > _MOST_TERMS:
        title = f"Worst {_MOST_TERMS} of {len(shown)} terms"
        shown = sorted(shown, key=lambda row: -abs(row.after.smd))[:_MOST_TERMS]
    rows = []
    for row in shown:
        ratio = f"{row.after.variance_ratio:.2f}" if row.after.variance_ratio else ""
        cells = [f"{row.before.smd:z.3f}", f"{row.after.smd:z.3f}", ratio, f"{row.after.ks:.3f}"]
        rows.append([row.term, *cells, *[f"{row.missing:,}"] * missing])
    header = [title, "SMD before", "SMD after", "variance ratio", "KS", *["missing"] * missing]
    show_table(header, rows)
    if submodels := findings.submodels():
        show_table(
            ["Sub-model", "weight"], [(name, f"{weight:.2f}") for name, weight in submodels.items()]
        )
    for title, rows in words.secondary_tables(findings).items():
        show_table([title, "estimate", "95% CI", ""], rows)
    if analyses := words.analysis_rows(findings):
        show_table(analyses[0], analyses[1:], text_columns=3)
    for warning in advice.warnings(findings):
        say(f"Note: {warning}")
    say(f"Verdict: {verdict.verdict}")
    if estimate := findings.estimates.main:
        truth = (
            "" if findings.estimates.truth is None else f"; truth {findings.estimates.truth:.4g}"
        )
        say(
            f"{findings.spec.estimand} {digits.with_interval(estimate.effect)}, SE "
            f"{digits.figure(estimate.effect.se)}, {digits.p_value(estimate.effect.p_value)}; "
            f"unadjusted {digits.effect_figures(estimate.naive)[0]}{truth}"
        )
        say(words.answer(findings))
    elif findings.estimates.detectable and verdict.verdict != "fail":
        say(words.answer(findings))
