"""The main analysis beside the secondary ones, if there are any."""

from collections import defaultdict

from equipoise.core import MAIN, Findings
from equipoise.report.blocks import Rows, Table
from equipoise.report.digits import EFFECT_HEADER, effect_cells, effect_fields, p_cell
from equipoise.report.forest import forest_plot
from equipoise.report.labels import Labels
from equipoise.report.study import Study
from equipoise.report.style import Plot
from equipoise.report.trials.words import contrast_name
from equipoise.scales import SCALES
from equipoise.spec.resolve import secondary_specs


def table(findings: Findings) -> Table | None:
    if not findings.verdicts.secondary:
        return None
    labels, p_holm, lines = Labels(findings), findings.estimates.p_holm, []
    specs = {MAIN: findings.spec, **secondary_specs(findings.spec)}
    for name, (brief, result) in findings.analyses().items():
        measure = f"({result.estimand})"
        if findings.verdict.over_time:
            measure = f"({result.estimand}, {contrast_name(specs[name])})"
        if result.outcome.column:
            measure = f"{labels.fill(result.title or '{outcome}', result.outcome)} {measure}"
        largest = "" if brief.max_imbalance is None else f"{brief.max_imbalance:.3f}"
        target_kept, target_size = brief.target
        kept = f"{target_kept:,} of {target_size:,}" if target_size else ""
        if kept and brief.has_rounded_sizes:
            kept = f"about {kept}"
        holm = p_cell(p_holm[name]) if name in p_holm else ""
        for label, effect in labels.effects(name or "main", result):
            figures = ["", "", ""] if result.status == "design" else effect_cells(effect)
            lines.append([label, measure, brief.verdict, largest, kept, *figures, holm])
    imbalance = f"Max |{findings.verdict.kind.words.imbalance}|"
    design_header = ["Verdict", imbalance, "Target kept"]
    header = ["Analysis", "Measure", *design_header, *EFFECT_HEADER, "Holm's p"]
    note = (
        "Each is judged alone. Holm's adjustment is across outcomes, for the first analysis of "
        "each."
    )
    return Table("All analyses", header, lines, note, text_columns=3)


def rows(study: Study) -> Rows:
    findings, labels = study.findings, Labels(study.findings)
    if not findings.verdicts.secondary:
        return []
    return [
        {
            "analysis": name or "main",
            "measure": labels.fill(result.title, result.outcome),
            "scale": result.scale,
            "verdict": brief.verdict,
            f"max_{findings.verdict.kind.balance_measure}_after": brief.max_imbalance,
            "status": result.status,
            **effect_fields(effect),
            "label": label,
            "p_holm": findings.estimates.p_holm.get(name),
        }
        for name, (brief, result) in findings.analyses().items()
        for label, effect in labels.effects(name or "main", result)
    ]


def figure(study: Study) -> Plot | None:
    """Draw a panel for each measure. Ratios have no units, so all outcomes share theirs."""
    effects_by_panel = defaultdict(list)
    for row in rows(study):
        if row["status"] == "released":
            scale = SCALES[row["scale"]]
            title = scale.label.capitalize() if scale.is_ratio else row["measure"]
            effects_by_panel[title, row["scale"]].append((row["label"], row))
    panels = [(title, scale, effects) for (title, scale), effects in effects_by_panel.items()]
    return Plot(forest_plot(panels), "The analyses that were released") if panels else None
