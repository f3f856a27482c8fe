"""The report's plots. Each is drawn from a table's rows and nothing else."""

import math
import textwrap
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator, PercentFormatter

from equipoise.core import Findings, Treatment
from equipoise.report.style import BLUE, GREY, ORANGE, clip, inches
from equipoise.report.tables import Rows
from equipoise.spec.model import RATIOS

WIDTH = 5.8
_TERMS_A_PAGE = 50
_MOST_PAGES = 4
_ARMS = list(zip(Treatment.names, (ORANGE, BLUE), ("-", "--"), strict=True))
_CENTRED: Any = {"ha": "center", "va": "center"}
_PLAIN = FuncFormatter(lambda value, _: f"{value:.3g}")


def plots(findings: Findings, tables: dict[str, Rows]) -> Iterator[tuple[str, Figure]]:
    rows = sorted(
        tables["balance"],
        key=lambda row: (-round(abs(row["smd_after"]), 3), -abs(row["smd_before"])),
    )
    shown = rows[: _TERMS_A_PAGE * _MOST_PAGES]
    for page, first in enumerate(range(0, len(shown), _TERMS_A_PAGE), start=1):
        name = "balance" if page == 1 else f"balance_{page}"
        limit = findings.spec.balance.max_smd
        yield name, love_plot(shown[first : first + _TERMS_A_PAGE], shown, limit)
    yield "overlap", overlap_plot(tables["overlap"])
    yield "weights", weights_plot(tables["weights"])
    if "distributions" in tables:
        yield "distributions", distributions_plot(tables["distributions"])
    scale, main = findings.spec.estimate.scale, findings.estimates.main
    for name, label in (("effect", "analysis"), ("subgroups", "subgroup")):
        if main and name in tables:
            labelled = [(row[label], row) for row in tables[name]]
            yield name, forest_plot([(main.words.titles[scale], scale, labelled)])
    if released := [row for row in tables.get("analyses", ()) if row["status"] == "released"]:
        # Ratios have no units, so those of all outcomes share an axis.
        panels: dict[tuple[str, str], list[tuple[str, dict[str, float]]]] = {}
        for row in released:
            title = row["scale"].replace("_", " ").capitalize()
            measure = title if row["scale"] in RATIOS else row["measure"], row["scale"]
            panels.setdefault(measure, []).append((row["analysis"], row))
        yield "analyses", forest_plot([(*measure, rows) for measure, rows in panels.items()])
    if "survival" in tables:
        competing = bool(main and main.details.curves and main.details.curves.competing)
        time, event = str(findings.spec.data.time), str(findings.spec.data.outcome)
        yield (
            "survival",
            survival_plot(tables["survival"], tables["at_risk"], time, event, competing),
        )


def _figure(height: float, width: float = WIDTH) -> Figure:
    return Figure(figsize=(width, height), layout="constrained")


def love_plot(rows: Rows, every: Rows, limit: float) -> Figure:
    figure = _figure(1.1 + 0.16 * max(len(rows), 7))
    axes, places = figure.subplots(), range(len(rows))
    sizes = [abs(row[f"smd_{when}"]) for row in every for when in ("before", "after")]
    reach = 1.08 * max([1.5 * min(limit, 1), *filter(math.isfinite, sizes)])
    axes.axvspan(0, limit, color="#e8f1e8", linewidth=0)
    axes.axvline(limit, color=GREY, linewidth=0.8, linestyle="--", label=f"limit {limit:g}")
    for when, face, edge in (("before", "white", GREY), ("after", BLUE, BLUE)):
        points = [min(abs(row[f"smd_{when}"]), reach) for row in rows]
        axes.plot(
            points, places, "o", ms=5, mfc=face, mec=edge, label=when, clip_on=False, zorder=3
        )
    axes.set_yticks(places, [clip(row["term"]) for row in rows])
    label = "Absolute standardised mean difference"
    axes.set(xlim=(0, reach), ylim=(len(rows) - 0.4, -0.6), xlabel=label)
    axes.grid(axis="y", color="0.92")
    axes.tick_params(axis="y", length=0, pad=6)
    figure.legend(loc="outside upper right", ncols=3)
    return figure


def _histogram(axes: Axes, rows: Rows, when: str) -> None:
    edges = [rows[0]["from"], *(row["to"] for row in rows)]
    for arm, colour, line in _ARMS:
        shares = [row[f"{arm}_{when}"] for row in rows]
        axes.stairs(shares, edges, fill=True, color=colour, alpha=0.18, linewidth=0)
        axes.stairs(shares, edges, color=colour, linestyle=line, linewidth=1.1, label=arm)
    axes.yaxis.set_major_formatter(PercentFormatter(1, 0))
    axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5]))
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=edges[-1] - edges[0] >= 2))


def _arm_legend(figure: Figure) -> Figure:
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper right", ncols=2)
    return figure


def overlap_plot(rows: Rows) -> Figure:
    figure = _figure(2.6)
    for axes, when in zip(figure.subplots(1, 2, sharey=True), ("before", "after"), strict=True):
        _histogram(axes, rows, when)
        axes.set(title=when.capitalize(), xlabel="Propensity score")
    figure.axes[0].set_ylabel("Share of the arm")
    return _arm_legend(figure)


def weights_plot(rows: Rows) -> Figure:
    figure = _figure(2.2)
    axes = figure.subplots()
    _histogram(axes, rows, "after")
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter(
        FuncFormatter(lambda value, _: f"{value:g}" if value >= 1 else f"1/{1 / value:g}")
    )
    axes.set(xlabel="Weight, as a multiple of the arm's mean", ylabel="Share of kept units")
    return _arm_legend(figure)


def distributions_plot(rows: Rows) -> Figure:
    terms = [(name, list(bins)) for name, bins in groupby(rows, key=lambda row: row["term"])]
    figure = _figure(0.4 + 1.3 * len(terms))
    for pair, (name, bins) in zip(
        figure.subplots(len(terms), 2, sharey="row", squeeze=False), terms, strict=True
    ):
        for axes, when in zip(pair, ("before", "after"), strict=True):
            _histogram(axes, bins, when)
            axes.set_title(f"{clip(name, 26)}, {when}")
    return _arm_legend(figure)


def survival_plot(curves: Rows, at_risk: Rows, time: str, event: str, competing: bool) -> Figure:
    figure = _figure(3.9)
    axes, below = figure.subplots(2, sharex=True, height_ratios=(6, 1))
    for place, (arm, colour, line) in enumerate(_ARMS):
        times, shares = ([row[key] for row in curves] for key in ("time", arm))
        axes.step(
            times,
            [1 - share for share in shares] if competing else shares,
            line,
            where="post",
            color=colour,
            label=arm,
        )
        for row in at_risk:
            below.text(row["time"], place, f"{row[arm]:,}", color=colour, fontsize=8, **_CENTRED)
    ticks = [row["time"] for row in at_risk]
    label = f"{'Incidence' if competing else 'Free'} of {clip(event, 24)}"
    axes.set(xticks=ticks, xlabel=clip(time), ylabel=label, xmargin=0.07)
    axes.tick_params(labelbottom=True)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    below.set(yticks=[0, 1], yticklabels=Treatment.names, ylim=(1.6, -0.6), frame_on=False)
    below.set_title("Kept units at risk", loc="left")
    below.tick_params(length=0, labelbottom=False)
    return _arm_legend(figure)


def forest_plot(
    panels: list[tuple[str, str, list[tuple[str, dict[str, float]]]]], room: int = 30
) -> Figure:
    """A panel is a title, a scale and labelled effects; an empty one was withheld."""
    labels = [[_wrapped(label, room) for label, _ in rows] for *_, rows in panels]
    lines = [line for own in labels for label in own for line in label.splitlines()]
    tall = 0.16 + 0.14 * max(label.count("\n") + 1 for own in labels for label in own)
    heights = [0.75 + tall * len(rows) for *_, rows in panels]
    figure = _figure(sum(heights), max(WIDTH, 4.4 + max(map(inches, lines))))
    grid = figure.subplots(len(panels), squeeze=False, height_ratios=heights)[:, 0]
    for axes, (title, scale, rows), own in zip(grid, panels, labels, strict=True):
        null = float(scale in RATIOS)
        axes.axvline(null, color=GREY, linewidth=0.8)
        for place, (_, row) in enumerate(rows):
            if row.get("estimate") is None:
                style = {"color": GREY, "backgroundcolor": "white", **_CENTRED}
                axes.text(0.5, place, "withheld", transform=axes.get_yaxis_transform(), **style)
                continue
            axes.plot([row["ci_low"], row["ci_high"]], [place, place], color=BLUE)
            axes.plot(row["estimate"], place, "s", color=BLUE, markersize=5)
        axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5]))
        if null:
            axes.set_xscale("log")
            low, high = axes.get_xlim()
            if high < 10 * low:
                axes.xaxis.set_major_locator(MaxNLocator(5))
            axes.xaxis.set_minor_locator(NullLocator())
            axes.xaxis.set_major_formatter(_PLAIN)
        axes.set_yticks(range(len(rows)), own)
        axes.set(ylim=(len(rows) - 0.4, -0.6), xlabel=_wrapped(f"{title}, with 95% CI", 56))
        axes.spines["left"].set_visible(False)
        axes.tick_params(axis="y", length=0)
    return figure


def _wrapped(label: str, room: int) -> str:
    return "\n".join(textwrap.wrap(clip(label, 3 * room), room)) or " "
