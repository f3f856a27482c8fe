"""The main effect, with and without adjustment."""

from equipoise.core import Findings
from equipoise.report.blocks import Rows, Table
from equipoise.report.digits import EFFECT_HEADER, effect_cells, p_cell
from equipoise.report.forest import MAX_EFFECTS, forest_plot
from equipoise.report.labels import Labels, means_are_risks
from equipoise.report.study import Study
from equipoise.report.style import Plot

_MAX_ROWS_WITH_UNADJUSTED = 12


def table(findings: Findings) -> Table | None:
    estimates, main, labels = findings.estimates, findings.estimates.main, Labels(findings)
    if not main:
        return None
    contrasts, adjusted = main.contrasts.items(), f"Adjusted ({findings.spec.estimand})"
    effects = [(labels.contrast(name, "Unadjusted"), pair.naive) for name, pair in contrasts]
    effects += [(labels.contrast(name, adjusted), pair.effect) for name, pair in contrasts]
    if main.calibration:
        effects.append(("Calibrated on the negative controls", main.calibration.effect))
    if main.only and main.only.difference and not main.only.details.summaries:
        effects.append(("As a difference", main.only.difference))
    if main.only and main.only.total:
        difference = "risk difference" if means_are_risks(findings) else "difference"
        effects.append((f"The {difference}, summed over {main.population:,.0f}", main.only.total))
    lines, note = [[label, *effect_cells(effect)] for label, effect in effects], ""
    if not main.only and estimates.p_value is not None:
        lines.append(["Any difference, adjusted", "", "", p_cell(estimates.p_value)])
        note = "Each interval and test is for its own pair, with no allowance for their number."
    elif estimates.truth is not None:
        note = f"The data are simulated, and the truth is {estimates.truth:.4g}."
    return Table(labels.scale(), ["Analysis", *EFFECT_HEADER], lines, note)


def rows(study: Study) -> Rows:
    """List each contrast without and then with adjustment, and last any calibrated effect."""
    estimates, labels = study.findings.estimates, Labels(study.findings)
    if not estimates.main:
        return []
    effects = {}
    for name, contrast in estimates.main.contrasts.items():
        effects[labels.contrast(name, "unadjusted")] = contrast.naive
        effects[labels.contrast(name, f"adjusted ({estimates.estimand})")] = contrast.effect
    if estimates.main.calibration:
        effects["calibrated"] = estimates.main.calibration.effect
    return [{"analysis": label, **dict(effect)} for label, effect in effects.items()]


def figure(study: Study) -> Plot | None:
    """Draw the rows or, among many arms, just the adjusted contrasts with the reference."""
    findings, effects = study.findings, [(row["analysis"], row) for row in rows(study)]
    if not effects:
        return None
    if len(effects) > _MAX_ROWS_WITH_UNADJUSTED:
        adjusted = effects[1::2]
        effects = adjusted[: len(findings.against_reference())]
    panel = Labels(findings).scale(), findings.spec.estimate.scale, effects[:MAX_EFFECTS]
    return Plot(forest_plot([panel]), "The effect, with its 95% interval")
