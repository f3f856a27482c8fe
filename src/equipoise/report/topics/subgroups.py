"""The balance and the effect in each subgroup."""

from equipoise.core import Findings
from equipoise.report.blocks import Rows, Table
from equipoise.report.digits import EFFECT_HEADER, effect_cells, effect_fields, p_cell
from equipoise.report.forest import MAX_EFFECTS, forest_plot
from equipoise.report.labels import Labels
from equipoise.report.study import Study
from equipoise.report.style import Plot

_VERDICT_COLUMN = 4


def balance_table(findings: Findings) -> Table:
    labels, lines, flagged = Labels(findings), [], set()
    min_cell = findings.spec.report.min_cell
    for number, brief in enumerate(findings.verdicts.subgroups):
        label = labels.subgroup(brief.analysis.subgroup)
        largest = "" if brief.max_imbalance is None else f"{brief.max_imbalance:.3f}"
        sizes = [f"{size:,}" for size in (brief.size, brief.kept)]
        if brief.has_rounded_sizes:
            sizes = [f"{min_cell} or fewer" if size == "0" else f"about {size}" for size in sizes]
        lines.append([label, *sizes, largest, brief.verdict])
        if brief.verdict != "pass":
            flagged.add((number, _VERDICT_COLUMN))
    measure = findings.verdict.kind.words.imbalance
    units = "Trials" if findings.verdict.over_time else "Units"
    header = ["Subgroup", units, "Kept", f"Largest |{measure}|", "Verdict"]
    note = ""
    if any(brief.has_rounded_sizes for brief in findings.verdicts.subgroups):
        note = (
            f"Some sizes are rounded, so that no group under {min_cell} people follows from them."
        )
    title = "Balance inside each subgroup"
    return Table(title, header, lines, note, flagged_cells=frozenset(flagged))


def balance_rows(study: Study) -> Rows:
    labels, measure = Labels(study.findings), study.findings.verdict.kind.balance_measure
    return [
        {
            "subgroup": str(brief.analysis.subgroup),
            "term": term,
            f"{measure}_after": imbalance,
            "label": labels.term(term),
        }
        for brief in study.findings.verdicts.subgroups
        for term, imbalance in brief.imbalance_after.items()
    ]


def table(findings: Findings) -> Table | None:
    estimates, labels = findings.estimates, Labels(findings)
    if not estimates.main:
        return None
    lines = [
        [label, *effect_cells(effect)]
        for result in estimates.with_role("subgroup")
        for label, effect in labels.effects(labels.subgroup(result.analysis.subgroup), result)
    ]
    lines += [
        [labels.contrast(name, f"Interaction with {labels.column(column)}"), "", "", p_cell(p)]
        for column, by_contrast in estimates.interactions.items()
        for name, p in by_contrast.items()
    ]
    note = "Each has a design and a verdict of its own."
    return Table(f"{labels.scale()}, by subgroup", ["Subgroups", *EFFECT_HEADER], lines, note)


def rows(study: Study) -> Rows:
    labels = Labels(study.findings)
    return [
        {"subgroup": str(result.analysis.subgroup), **effect_fields(effect), "label": label}
        for result in study.findings.estimates.with_role("subgroup")
        for label, effect in labels.effects(labels.subgroup(result.analysis.subgroup), result)
    ]


def figure(study: Study) -> Plot | None:
    findings, effects = study.findings, [(row["label"], row) for row in rows(study)]
    if not (findings.estimates.main and effects):
        return None
    panel = Labels(findings).scale(), findings.spec.estimate.scale, effects[:MAX_EFFECTS]
    title, note = "The effect in each subgroup", "Each has a design of its own."
    return Plot(forest_plot([panel]), title, note)
