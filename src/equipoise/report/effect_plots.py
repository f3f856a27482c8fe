"""Plots of the estimates."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator, PercentFormatter

from equipoise.core import Effect
from equipoise.core.estimate import Calibration, Heterogeneity
from equipoise.numerics.arrays import as_date
from equipoise.report.labels import Labels
from equipoise.report.rows import Rows
from equipoise.report.style import (
    BLUE,
    GREY,
    ORANGE,
    WIDTH,
    arm_legend,
    arm_styles,
    clip,
    inches,
    new_figure,
    wrapped,
)
from equipoise.scales import SCALES

_CENTRED: Any = {"ha": "center", "va": "center"}
_MOST_PANELS, _MOST_LEVELS = 8, 12


def _lines(label: str, room: float, most: int = 3) -> str:
    return "\n".join(wrapped(clip(label, int(12 * room * most)), room)) or " "


def survival_plot(
    curves: Rows, at_risk: Rows, arms: Mapping[str, str], time: str, event: str, competing: bool
) -> Figure:
    figure = new_figure(3.5 + 0.2 * len(arms))
    axes, below = figure.subplots(2, sharex=True, height_ratios=(3, 0.2 * len(arms) + 0.1))
    for place, (arm, colour, line) in enumerate(arm_styles(arms)):
        times = [row["time"] for row in curves]
        shares, *band = (
            [1 - row[key] if competing else row[key] for row in curves]
            for key in (arm, f"{arm}_low", f"{arm}_high")
        )
        axes.fill_between(
            times, *band, step="post", color=colour, alpha=0.32 / len(arms), linewidth=0
        )
        axes.step(
            times, shares, linestyle=line, where="post", color=colour, label=clip(arms[arm], 24)
        )
        for row in at_risk:
            below.text(row["time"], place, f"{row[arm]:,}", color=colour, fontsize=8, **_CENTRED)
    label = _lines(f"{'Incidence' if competing else 'Free'} of {event}", 2.4, 2)
    ticks = [row["time"] for row in at_risk]
    axes.set(xticks=ticks, xlabel=_lines(time, 4, 1), ylabel=label, xmargin=0.07)
    axes.tick_params(labelbottom=True)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    below.set_yticks(range(len(arms)), [clip(name, 16) for name in arms.values()])
    below.set(ylim=(len(arms) - 0.4, -0.6), frame_on=False)
    below.set_title("Kept units at risk", loc="left")
    below.tick_params(length=0, labelbottom=False)
    return arm_legend(figure)


def forest_plot(
    panels: list[tuple[str, str, list[tuple[str, dict[str, float]]]]], room: float = 2.0
) -> Figure:
    """A panel is a title, a scale and labelled effects; an empty one was withheld."""
    labels = [[_lines(label, room) for label, _ in rows] for *_, rows in panels]
    lines = [line for own in labels for label in own for line in label.splitlines()]
    tall = 0.16 + 0.14 * max(label.count("\n") + 1 for own in labels for label in own)
    titles = [_lines(f"{title}, with 95% CI", 3.7) for title, *_ in panels]
    heights = [
        0.6 + 0.15 * len(title.splitlines()) + tall * len(own)
        for title, own in zip(titles, labels, strict=True)
    ]
    figure = new_figure(sum(heights), max(WIDTH, 4.4 + max(map(inches, lines))))
    grid = figure.subplots(len(panels), squeeze=False, height_ratios=heights)[:, 0]
    for axes, (_, scale, rows), own, title in zip(grid, panels, labels, titles, strict=True):
        axes.axvline(float(SCALES[scale].is_ratio), color=GREY, linewidth=0.8)
        for place, (_, row) in enumerate(rows):
            if row.get("estimate") is None:
                style = {"color": GREY, "backgroundcolor": "white", **_CENTRED}
                axes.text(0.5, place, "withheld", transform=axes.get_yaxis_transform(), **style)
                continue
            axes.plot([row["ci_low"], row["ci_high"]], [place, place], color=BLUE)
            axes.plot(row["estimate"], place, "s", color=BLUE, markersize=5)
        _effect_axis(axes, scale)
        axes.set_yticks(range(len(rows)), own)
        axes.set(ylim=(len(rows) - 0.4, -0.6), xlabel=title)
        axes.spines["left"].set_visible(False)
        axes.tick_params(axis="y", length=0)
    return figure


def _effect_axis(axes: Axes, scale: str) -> None:
    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5]))
    if SCALES[scale].is_ratio:
        axes.set_xscale("log")
        low, high = axes.get_xlim()
        if high < 10 * low:
            axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 2.5, 5]))
        axes.xaxis.set_minor_locator(NullLocator())
        axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:.3g}"))


def modifiers_plot(varied: Heterogeneity, labels: Labels) -> Figure:
    columns = list(dict.fromkeys(part.column for part in varied.segments))[:_MOST_PANELS]
    across = 3 if len(columns) == 3 else min(len(columns), 2)
    down, room = math.ceil(len(columns) / across), (WIDTH - 0.9) / across
    figure = new_figure(0.3 + 2.4 * down)
    grid = figure.subplots(down, across, sharey=True, squeeze=False).ravel()
    slopes = {at.column: at.effect.estimate for at in varied.slopes if at.term == at.column}
    for axes, column in zip(grid, columns, strict=False):
        parts = [part for part in varied.segments if part.column == column]
        parts = sorted(parts, key=lambda part: part.modifier_mean is None and -part.units)[
            :_MOST_LEVELS
        ]
        parts.sort(key=varied.segments.index)
        places = [
            at if part.modifier_mean is None else part.modifier_mean
            for at, part in enumerate(parts)
        ]
        axes.axhline(0, color=GREY, linewidth=0.8)
        axes.axhline(varied.average, color=GREY, linewidth=0.8, linestyle="--")
        for place, part in zip(places, parts, strict=True):
            axes.plot([place, place], [part.effect.ci_low, part.effect.ci_high], color=BLUE)
            axes.plot(place, part.effect.estimate, "s", color=BLUE, markersize=5)
        if parts[0].modifier_mean is None:
            names = [clip(part.label, 14) for part in parts]
            crowded = max(map(inches, names)) * len(names) > 0.85 * room
            axes.set_xticks(places, names, rotation=90 * crowded)
            axes.set_xlim(-0.6, len(parts) - 0.4)
        else:
            axes.margins(x=0.12)
            whole = all(part.label.lstrip("-").isdigit() for part in parts)
            axes.xaxis.set_major_locator(MaxNLocator(4 if across < 3 else 3, integer=whole))
            if labels.dated(column):
                axes.xaxis.set_major_formatter(FuncFormatter(lambda days, _: as_date(days)[:7]))
        if column in slopes:
            ends = np.array([min(places), max(places)])
            line = varied.average + slopes[column] * (ends - varied.centres[column])
            axes.plot(ends, line, color=ORANGE, zorder=1)
        axes.set_xlabel(_lines(labels.column(column), room - 0.2, 2))
    for axes in grid[len(columns) :]:
        axes.set_axis_off()
    figure.supylabel(_lines(labels.scale(varied.scale), 2.2 * down), fontsize="medium", ha="left")
    return figure


def dose_plot(rows: Rows, dose: str, outcome: str) -> Figure:
    """The curve breaks off wherever the data do not support it."""
    figure = new_figure(3.2)
    axes, doses = figure.subplots(), [row["dose"] for row in rows]
    mean, low, high = (
        np.array([row[key] for row in rows], float) for key in ("estimate", "ci_low", "ci_high")
    )
    axes.fill_between(doses, low, high, color=BLUE, alpha=0.18, linewidth=0)
    axes.plot(doses, mean, color=BLUE)
    known = np.r_[False, ~np.isnan(mean), False]
    for at in np.flatnonzero(known[1:-1] & ((~known[:-2] & ~known[2:]) | (len(rows) <= 10))):
        axes.plot([doses[at]] * 2, [low[at], high[at]], color=BLUE)
        axes.plot(doses[at], mean[at], "s", color=BLUE, markersize=4)
    axes.set(xlabel=_lines(dose, 4.5), ylabel=_lines(outcome, 2.6))
    return figure


def calibration_plot(fitted: Calibration, effect: Effect, scale: str, title: str) -> Figure:
    figure, shown = new_figure(3.5), np.exp if SCALES[scale].is_ratio else np.asarray
    axes, controls = figure.subplots(), fitted.controls.values()
    errors = np.linspace(0, 1.15 * max(own.se for own in (*controls, effect)), 40)
    reach = 1.96 * np.hypot(fitted.sd, errors)
    band = shown(fitted.mean - reach), shown(fitted.mean + reach)
    axes.fill_betweenx(errors, *band, color=ORANGE, alpha=0.14, linewidth=0)
    for side in (-1.96, 1.96):
        axes.plot(shown(side * errors), errors, color=GREY, linewidth=0.8, linestyle="--")
    points = [own.estimate for own in controls], [own.se for own in controls]
    axes.plot(*points, "o", color=BLUE, markersize=4, alpha=0.8, label="negative controls")
    axes.plot(effect.estimate, effect.se, "D", color="black", mfc="#f0e442", label="the effect")
    _effect_axis(axes, scale)
    errors_of = "Standard error" + " of the logarithm" * (SCALES[scale].is_ratio)
    axes.set(ylim=(0, errors[-1]), xlabel=_lines(title, 4.5), ylabel=errors_of)
    return arm_legend(figure)
