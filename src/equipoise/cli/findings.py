"""Findings on the terminal."""

from equipoise.core import Findings
from equipoise.report import advice, design_tables, digits, effect_tables, prose, words
from equipoise.report.labels import Labels
from equipoise.terminal.output import say, show_table

_MOST_TERMS = 30


def show_findings(findings: Findings) -> None:
    verdict, effects = findings.verdict, effect_tables
    tables = [design_tables.flow(findings), design_tables.balance(findings, _MOST_TERMS)]
    makers = (
        design_tables.pair_balance, design_tables.codes,
        design_tables.submodels, effects.outcomes, effects.doses,
        effects.survival, effects.modifiers,
        effects.segments, effects.subgroups, effects.controls, effects.analyses,
    )  # fmt: skip
    for table in (*tables, *filter(None, (make(findings) for make in makers))):
        show_table(table.header, table.rows, table.text_columns)
    for warning in advice.warnings(findings):
        say(f"Note: {warning}")
    if verdict.codes:
        say(prose.codes(findings))
    say(f"Verdict: {verdict.verdict}")
    if main := findings.estimates.main:
        truth = findings.estimates.truth
        for name, own in main.contrasts.items():
            say(
                f"{Labels(findings).contrast(name, findings.spec.estimand)}{':' * bool(name)} "
                f"{digits.with_interval(own.effect)}, SE {digits.figure(own.effect.se)}, "
                f"{digits.p_value(own.effect.p_value)}; unadjusted "
                f"{digits.effect_figures(own.naive)[0]}"
                + (f"; truth {truth:.4g}" if truth is not None and main.only else "")
            )
        say("\n".join([words.answer(findings), *words.consequences(findings)]))
    elif findings.estimates.detectable and verdict.verdict != "fail":
        say(words.answer(findings))
