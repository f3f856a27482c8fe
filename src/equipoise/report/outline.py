"""The page, from top to bottom."""

from collections.abc import Mapping

from equipoise.report import advice, design_tables, effect_tables, methods, prose, words
from equipoise.report.blocks import Block, Definitions, Items, Picture, Text, section
from equipoise.report.labels import Labels
from equipoise.report.study import Study
from equipoise.report.table_one import table_one


def outline(study: Study, drawn: Mapping[str, Picture]) -> list[Block]:
    findings, plan = study.findings, study.plan
    used = findings.spec.used()
    settings = "; ".join(f"{key} = {at}" for key, at in used.items() if at not in (None, [], {}))
    return [
        *_opening(study),
        *(section("The plan", plan.standing, Items(plan.deviations)) if plan else []),
        *section("All analyses", effect_tables.analyses(findings), drawn.get("analyses")),
        *section("Notes", Items(advice.warnings(findings))),
        *_effects(study, drawn),
        *_design(study, drawn),
        *section("Methods", *methods.paragraphs(findings).values()),
        *section(
            "Provenance", Definitions([*study.provenance.items(), ("Parameters", settings)], True)
        ),
    ]


def _opening(study: Study) -> list[Block]:
    findings, failed = study.findings, study.findings.verdict.verdict == "fail"
    doubtful = findings.verdict.verdict != "pass" or findings.estimates.biased_controls()
    answer = Text(words.answer(findings), "warning" if doubtful else "answer")
    if findings.estimates.main:
        caveat = Text(f"{prose.assumption(findings)} {study.tally}")
        return [answer, *map(Text, words.consequences(findings)), caveat]
    closed = "The outcomes were not opened. " * (not findings.estimates.opened)
    lead = Text(closed + study.tally + " What to try next:" * failed)
    return [answer, lead, Items(advice.remedies(findings))] if failed else [answer, lead]


def _design(study: Study, drawn: Mapping[str, Picture]) -> list[Block]:
    findings, labels = study.findings, Labels(study.findings)
    products = ", ".join(
        f"{labels.product(one, other)} ({smd:+.2f})"
        for one, other, smd in findings.verdict.products[:5]
    )
    unjudged = "The least balanced squares and interactions, which the verdict does not judge"
    return [
        *section("Cohort flow", drawn["flow"], design_tables.flow(findings)),
        *section("Table 1", *table_one(findings)),
        *section(
            "Balance",
            *(picture for name, picture in drawn.items() if name.startswith("balance")),
            design_tables.balance(findings),
            products and f"{unjudged}: {products}.",
            design_tables.pair_balance(findings),
            design_tables.subgroup_balance(findings),
            drawn.get("distributions"),
        ),
        *section("Codes", prose.codes(findings), drawn.get("codes"), design_tables.codes(findings)),
        *section(
            "Overlap", prose.overlap(findings), drawn["overlap"], design_tables.submodels(findings)
        ),
        *section("Weights", prose.weights(findings), drawn["weights"]),
        *section("Who was dropped", prose.dropped(findings), design_tables.dropped(findings)),
    ]


def _effects(study: Study, drawn: Mapping[str, Picture]) -> list[Block]:
    findings, tables, main = study.findings, effect_tables, study.findings.estimates.main
    if main is None:
        return []
    measures = prose.sensitivity(findings)
    return [
        *section("The effect", tables.effect(findings), tables.outcomes(findings), drawn["effect"]),
        *section("Dose and response", drawn.get("dose_response"), tables.doses(findings)),
        *section(
            "Time to event",
            tables.survival(findings),
            prose.hazards(findings),
            drawn.get("survival"),
        ),
        *section(
            "For whom",
            tables.modifiers(findings),
            drawn.get("modifiers"),
            tables.segments(findings),
        ),
        *section("Subgroups", tables.subgroups(findings), drawn.get("subgroups")),
        *section(
            "Negative controls",
            prose.controls(findings),
            drawn.get("calibration"),
            tables.controls(findings),
        ),
        *section(
            "Sensitivity to unmeasured confounding",
            Definitions(measures)
            if measures
            else "No measure of sensitivity applies to this effect.",
        ),
    ]
