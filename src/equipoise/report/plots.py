"""The report's plots, and those of the design among them. All show published figures only."""

import math
from collections.abc import Iterator, Mapping
from itertools import groupby

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, PercentFormatter

from equipoise.core import Findings
from equipoise.core.verdict import CodeBalance
from equipoise.report import effect_plots
from equipoise.report.effect_tables import dosed_outcome
from equipoise.report.flow import flow_diagram
from equipoise.report.labels import Labels
from equipoise.report.rows import Rows
from equipoise.report.style import BLUE, GREY, arm_legend, arm_styles, clip, new_figure
from equipoise.scales import SCALES

_TERMS_A_PAGE = 50
_MOST_PAGES = 4
_MOST_EFFECTS = 60
_MOST_PANELS = 6

Arms = Mapping[str, str]  # what each is called, by its name in the rows


def plots(findings: Findings, tables: dict[str, Rows]) -> Iterator[tuple[str, Figure]]:
    labels, measure = Labels(findings), findings.verdict.kind.balance_measure
    yield "flow", flow_diagram(findings)
    rows = [
        {"label": row["label"], **{at: abs(row[f"{measure}_{at}"]) for at in ("before", "after")}}
        for row in tables["balance"]
    ]
    arms = labels.arms
    rows.sort(key=lambda row: (-round(row["after"], 3), -row["before"]))
    shown = rows[: _TERMS_A_PAGE * _MOST_PAGES]
    for page, first in enumerate(range(0, len(shown), _TERMS_A_PAGE), start=1):
        name = "balance" if page == 1 else f"balance_{page}"
        limit = findings.spec.balance.max_smd
        yield (
            name,
            love_plot(shown[first : first + _TERMS_A_PAGE], shown, limit, labels.measure_in_full),
        )
    if codes := findings.verdict.codes:
        yield "codes", codes_plot(codes, findings.spec.balance.max_smd)
    scores = overlap_plot if findings.verdict.kind.name == "two" else distributions_plot
    yield "overlap", scores(tables["overlap"], arms)
    yield "weights", weights_plot(tables["weights"], arms)
    if "distributions" in tables:
        yield "distributions", distributions_plot(tables["distributions"], arms)
    if released := [row for row in tables.get("analyses", ()) if row["status"] == "released"]:
        # Ratios have no units, so those of all outcomes share an axis.
        panels: dict[tuple[str, str], list[tuple[str, dict[str, float]]]] = {}
        for row in released:
            title = row["scale"].replace("_", " ").capitalize()
            panel = title if SCALES[row["scale"]].is_ratio else row["measure"], row["scale"]
            panels.setdefault(panel, []).append((row["label"], row))
        yield "analyses", effect_plots.forest_plot([(*at, rows) for at, rows in panels.items()])
    yield from _of_the_effect(findings, tables)


def _of_the_effect(findings: Findings, tables: dict[str, Rows]) -> Iterator[tuple[str, Figure]]:
    labels, scale, main = Labels(findings), findings.spec.estimate.scale, findings.estimates.main
    if main is None:
        return
    for name, label in (("effect", "analysis"), ("subgroups", "label")):
        if name in tables:
            # Of many arms, the adjusted contrasts with the reference.
            rows = tables[name]
            rows = (
                rows[1 : 2 * len(labels.arms) - 1 : 2]
                if name == "effect" and len(rows) > 12
                else rows
            )
            labelled = [(row[label], row) for row in rows[:_MOST_EFFECTS]]
            yield name, effect_plots.forest_plot([(labels.scale(), scale, labelled)])
    if curves := main.curves:
        given = tables["survival"], tables["at_risk"], labels.arms
        named = labels.filled("{time}"), labels.filled("{outcome}")
        yield "survival", effect_plots.survival_plot(*given, *named, curves.competing)
    if main.heterogeneity and main.heterogeneity.segments:
        yield "modifiers", effect_plots.modifiers_plot(main.heterogeneity, labels)
    if any(row["estimate"] is not None for row in tables.get("dose_response", ())):
        named = labels.filled("{treatment}"), labels.filled(f"Mean of {dosed_outcome(findings)}")
        yield "dose_response", effect_plots.dose_plot(tables["dose_response"], *named)
    if (fitted := main.calibration) and main.only:
        yield (
            "calibration",
            effect_plots.calibration_plot(fitted, main.only.effect, scale, labels.scale()),
        )


def love_plot(rows: Rows, every: Rows, limit: float, measure: str) -> Figure:
    figure = new_figure(1.1 + 0.16 * max(len(rows), 7))
    axes, places = figure.subplots(), range(len(rows))
    sizes = [row[when] for row in every for when in ("before", "after")]
    reach = 1.08 * max([1.5 * min(limit, 1), *filter(math.isfinite, sizes)])
    axes.axvspan(0, limit, color="#e8f1e8", linewidth=0)
    axes.axvline(limit, color=GREY, linewidth=0.8, linestyle="--", label=f"limit {limit:g}")
    for when, face, edge in (("before", "white", GREY), ("after", BLUE, BLUE)):
        points = [min(row[when], reach) for row in rows]
        axes.plot(
            points, places, "o", ms=5, mfc=face, mec=edge, label=when, clip_on=False, zorder=3
        )
    axes.set_yticks(places, [clip(row["label"], 42) for row in rows])
    label = f"Absolute {measure}"
    axes.set(xlim=(0, reach), ylim=(len(rows) - 0.4, -0.6), xlabel=label)
    axes.grid(axis="y", color="0.92")
    axes.tick_params(axis="y", length=0, pad=6)
    figure.legend(loc="outside upper right", ncols=3)
    return figure


def codes_plot(codes: CodeBalance, limit: float) -> Figure:
    figure, (before, after, counts) = new_figure(3.4), zip(*codes.cells, strict=True)
    axes, reach = figure.subplots(), 1.08 * max(1.5 * min(limit, 1), *codes.largest)
    axes.axhspan(0, limit, color="#e8f1e8", linewidth=0)
    axes.axhline(limit, color=GREY, linewidth=0.8, linestyle="--")
    axes.plot([0, reach], [0, reach], color=GREY, linewidth=0.8)
    sizes = [6 + 7 * math.log10(count) ** 2 for count in counts]
    axes.scatter(before, after, sizes, BLUE, alpha=0.6, linewidths=0, clip_on=False, zorder=3)
    axes.set(
        xlim=(0, reach), ylim=(0, reach), xlabel="Absolute SMD before", ylabel="Absolute SMD after"
    )
    return figure


def _histogram(axes: Axes, rows: Rows, arms: Arms, when: str) -> None:
    edges = [rows[0]["from"], *(row["to"] for row in rows)]
    for arm, colour, line in arm_styles(arms):
        shares = [row[f"{arm}_{when}"] for row in rows]
        axes.stairs(shares, edges, fill=True, color=colour, alpha=0.36 / len(arms), linewidth=0)
        axes.stairs(
            shares, edges, color=colour, linestyle=line, linewidth=1.1, label=clip(arms[arm], 24)
        )
    axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
    axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5]))
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=edges[-1] - edges[0] >= 2))


def overlap_plot(rows: Rows, arms: Arms) -> Figure:
    figure = new_figure(2.6)
    for axes, when in zip(figure.subplots(1, 2, sharey=True), ("before", "after"), strict=True):
        _histogram(axes, rows, arms, when)
        axes.set(title=when.capitalize(), xlabel="Propensity score")
    figure.axes[0].set_ylabel("Share of the arm")
    return arm_legend(figure)


def weights_plot(rows: Rows, arms: Arms) -> Figure:
    figure = new_figure(2.2)
    axes = figure.subplots()
    _histogram(axes, rows, arms, "after")
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter(
        FuncFormatter(lambda value, _: f"{value:g}" if value >= 1 else f"1/{1 / value:g}")
    )
    axes.set(xlabel="Weight, as a multiple of the arm's mean", ylabel="Share of kept units")
    return arm_legend(figure)


def distributions_plot(rows: Rows, arms: Arms) -> Figure:
    terms = [list(bins) for _, bins in groupby(rows, key=lambda row: row["term"])][:_MOST_PANELS]
    figure = new_figure(0.4 + 1.3 * len(terms))
    for pair, bins in zip(
        figure.subplots(len(terms), 2, sharey="row", squeeze=False), terms, strict=True
    ):
        for axes, when in zip(pair, ("before", "after"), strict=True):
            _histogram(axes, bins, arms, when)
            axes.set_title(f"{clip(bins[0]['label'], 28)}, {when}")
    return arm_legend(figure)
