"""Findings on the terminal."""

from equipoise.core import Findings
from equipoise.report import advice, design_tables, digits, effect_tables, words
from equipoise.terminal import say, show_table

_MOST_TERMS = 30


def show_findings(findings: Findings) -> None:
    verdict, effects = findings.verdict, effect_tables
    tables = [design_tables.flow(findings), design_tables.balance(findings, _MOST_TERMS)]
    makers = (
        design_tables.submodels, effects.outcomes, effects.survival, effects.modifiers,
        effects.segments, effects.subgroups, effects.controls, effects.analyses,
    )  # fmt: skip
    for table in (*tables, *filter(None, (make(findings) for make in makers))):
        show_table(table.header, table.rows, table.text_columns)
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
        say("\n".join([words.answer(findings), *words.consequences(findings)]))
    elif findings.estimates.detectable and verdict.verdict != "fail":
        say(words.answer(findings))
