"""The estimates in tables. Each is None where the study has nothing for it."""

from collections.abc import Iterable
from itertools import chain

from equipoise.core import Effect, Findings
from equipoise.core.estimate import Slope
from equipoise.report.blocks import Table
from equipoise.report.digits import effect_cells, figure, p_cell
from equipoise.report.labels import Labels

_MOST_ACROSS = 4  # arms
_FIGURES = ["Estimate", "95% CI", "p"]


def _table(
    name: str, title: str, first: str, rows: list[list[str]], note: str = ""
) -> Table | None:
    return Table(name, title, [first, *_FIGURES], rows, note) if rows else None


def _rows(effects: Iterable[tuple[str, Effect | None]]) -> list[list[str]]:
    return [[name, *effect_cells(effect)] for name, effect in effects]


def outcomes(findings: Findings) -> Table | None:
    """Events and person-time by arm, and each arm's adjusted mean."""
    main, spec, labels = findings.estimates.main, findings.spec, Labels(findings)
    if not main:
        return None
    counts, rows = list(main.counts.values()), []
    hidden = f"<{spec.report.min_cell} with or without"
    if counts:
        rows.append(["Kept units with a known outcome", *(f"{own.units:,}" for own in counts)])
        events = (hidden if own.events is None else f"{own.events:,}" for own in counts)
        rows.append(["Events", *events])
    if times := [own.person_time for own in counts if own.person_time]:
        unit = labels.column(spec.data.time)
        rows.append([f"Person-time ({unit})", *(figure(at, max(times)) for at in times)])
        rates = [
            None if own.events is None else own.events / at
            for own, at in zip(counts, times, strict=True)
        ]
        per = 10 ** max(0, 2 - int(f"{max(at or 0 for at in rates):e}".partition("e")[2]) - 1)
        shown = ("" if rate is None else f"{rate * per:,.1f}" for rate in rates)
        rows.append([f"Events per {per:,} of that time", *shown])
    if means := list(main.means.values()):
        risks = bool(counts) and spec.estimate.scale != "rmst"
        what = "risk" if risks else "mean change" if spec.data.baseline else "mean"
        when = f" at {spec.estimate.horizon:g}" if spec.data.time else ""
        like = max(map(abs, means))
        rows.append(
            [
                f"Adjusted {what}{when}",
                *(f"{at:z.1%}" if risks else figure(at, like) for at in means),
            ]
        )
    note = "Counts are not weighted. " * bool(counts)
    note += "The adjusted figures are the target's, under each treatment." * bool(means)
    title = labels.filled("The outcome, {outcome}, by arm")
    lines = [["Outcome", *labels.arms.values()], *rows]
    if len(labels.arms) > _MOST_ACROSS:
        lines = [list(line) for line in zip(*lines, strict=True)]
    return Table("events", title, lines[0], lines[1:], note.strip()) if rows else None


def effect(findings: Findings) -> Table | None:
    main, labels, found = findings.estimates.main, Labels(findings), findings.estimates
    if not main:
        return None
    effects, adjusted = [], f"Adjusted ({findings.spec.estimand})"
    effects += [
        (labels.contrast(at, "Unadjusted"), own.naive) for at, own in main.contrasts.items()
    ]
    effects += [(labels.contrast(at, adjusted), own.effect) for at, own in main.contrasts.items()]
    if main.calibration:
        effects.append(("Calibrated on the negative controls", main.calibration.effect))
    if (only := main.only) and only.difference and not only.details.summaries:
        effects.append(("As a difference", only.difference))
    if only and only.total:
        risks = bool(main.counts) and findings.spec.estimate.scale != "rmst"
        effects.append(
            (f"The {'risk ' * risks}difference, summed over {main.population:,.0f}", only.total)
        )
    rows, note = _rows(effects), ""
    if not only and found.p_value is not None:
        rows.append(["Any difference, adjusted", "", "", p_cell(found.p_value)])
        note = "Each interval and test is for its own pair, with no allowance for their number."
    elif found.truth is not None:
        note = f"The data are simulated, and the truth is {found.truth:.4g}."
    return _table("effect", labels.scale(), "Analysis", rows, note)


def doses(findings: Findings) -> Table | None:
    main, labels = findings.estimates.main, Labels(findings)
    if not (main and main.only and (curve := main.only.details.dose_curve) and curve.reported):
        return None
    rows = [[f"{dose:.12g}", *effect_cells(mean)[:2]] for dose, mean in curve.reported]
    header = [labels.filled("{treatment}"), "Mean", "95% CI"]
    title = labels.filled(f"The mean of {dosed_outcome(findings)} if all took one dose")
    return Table("dose_response", title, header, rows)


def dosed_outcome(findings: Findings) -> str:
    return "{outcome} less {baseline}" if findings.spec.data.baseline else "{outcome}"


def survival(findings: Findings) -> Table | None:
    main, labels = findings.estimates.main, Labels(findings)
    contrasts = list(main.contrasts.items() if main else ())
    if len(labels.arms) > _MOST_ACROSS:
        contrasts = findings.against_reference()
    rows = _rows(
        (labels.contrast(name, labels.scale(scale)), own)
        for name, contrast in contrasts
        for scale, own in contrast.details.summaries.items()
    )
    return _table("survival_effects", "Summaries of the curves", "Time to event", rows)


def subgroups(findings: Findings) -> Table | None:
    found, labels = findings.estimates, Labels(findings)
    parts = (labels.each(labels.subgroup(of.analysis.subgroup), of) for of in found.of("subgroup"))
    rows = _rows(chain(*parts))
    rows += [
        [labels.contrast(name, f"Interaction with {labels.column(column)}"), "", "", p_cell(p)]
        for column, tests in found.interactions.items()
        for name, p in tests.items()
    ]
    title = f"{labels.scale()}, by subgroup" if rows else ""
    return _table(
        "subgroups", title, "Subgroups", rows, "Each has a design and a verdict of its own."
    )


def slope_label(slope: Slope, labels: Labels) -> str:
    name = labels.column(slope.column)
    if slope.level is None:
        return f"{name}, per unit"
    return f"{name}: {slope.level}" + f", against {slope.reference}" * bool(slope.reference)


def modifiers(findings: Findings) -> Table | None:
    main, labels = findings.estimates.main, Labels(findings)
    if not (main and (varied := main.heterogeneity) and varied.p_value is not None):
        return None
    rows = _rows((slope_label(slope, labels), slope.effect) for slope in varied.slopes)
    rows.append(["All together", "", "", p_cell(varied.p_value)])
    note = (
        f"{labels.scale(varied.scale)}: how much it changes with each modifier, the others held "
        "equal, in one linear projection over the target."
    )
    return _table("modifiers", "How the effect varies", "Modifiers", rows, note)


def segments(findings: Findings) -> Table | None:
    main, labels = findings.estimates.main, Labels(findings)
    if not (main and (varied := main.heterogeneity) and varied.segments):
        return None
    rows = [
        [
            f"{labels.column(part.column)}: {part.label}",
            f"{part.units:,}",
            *effect_cells(part.effect),
        ]
        for part in varied.segments
    ]
    title = f"{labels.scale(varied.scale)}, in parts of the target"
    note = "Each part is taken as it is, with whatever else goes with it."
    return Table("segments", title, ["For whom", "Units", *_FIGURES], rows, note)


def controls(findings: Findings) -> Table | None:
    labels, every = Labels(findings), findings.estimates.of("negative_control")
    rows = _rows(chain(*(labels.each(labels.column(of.outcome.column), of) for of in every)))
    title = "Differences in outcomes that the treatment cannot affect"
    note = "They come from the same design, so a difference beyond chance is bias."
    return _table("negative_controls", title, "Negative controls", rows, note)


def analyses(findings: Findings) -> Table | None:
    found, labels, rows = findings.estimates, Labels(findings), []
    if not findings.verdicts.secondary:
        return None
    for name, (brief, own) in findings.analyses().items():
        holm = p_cell(found.p_holm[name]) if name in found.p_holm else ""
        largest = "" if brief.max_imbalance is None else f"{brief.max_imbalance:.3f}"
        kept = "{:,} of {:,}".format(*brief.target) if brief.target[1] else ""
        title = labels.filled(own.title or "{outcome}", own.outcome) if own.outcome[0] else ""
        measure = f"{title} ({own.estimand})".strip()
        for label, found_effect in labels.each(name or "main", own):
            figures = effect_cells(found_effect) if own.status != "design" else ["", "", ""]
            rows.append([label, measure, brief.verdict, largest, kept, *figures, holm])
    header = [
        "Analysis",
        "Measure",
        "Verdict",
        f"Max |{labels.measure}|",
        "Target kept",
        *_FIGURES,
        "Holm's p",
    ]
    note = (
        "Each is judged alone. Holm's adjustment is across outcomes, for the first analysis of "
        "each."
    )
    return Table("analyses", "All analyses", header, rows, note, text_columns=3)
