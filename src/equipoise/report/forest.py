"""The forest plot, and the axis on which any plot shows an effect."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from equipoise.report.style import BLUE, GREY, WIDTH, fitted, new_figure, text_width
from equipoise.scales import SCALES, Scale

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_EFFECTS = 60
# Each label has the fields of an Effect. They lack the estimate if it is withheld.
LabelledEffects = Sequence[tuple[str, Mapping[str, Any]]]


def forest_plot(panels: Sequence[tuple[str, str, LabelledEffects]], room: float = 2.0) -> "Figure":
    """Draw panels that each have a title, a scale and effects. Labels get `room` inches."""
    titles = [fitted(f"{title}, with 95% CI", 3.7) for title, _, _ in panels]
    labels = [[fitted(label, room) for label, _ in effects] for _, _, effects in panels]
    label_lines = [label.splitlines() for panel_labels in labels for label in panel_labels]
    row_height = 0.16 + 0.14 * max(map(len, label_lines))
    heights = [
        0.6 + 0.15 * len(title.splitlines()) + row_height * len(panel_labels)
        for title, panel_labels in zip(titles, labels, strict=True)
    ]
    label_width = max(text_width(line) for lines in label_lines for line in lines)
    figure = new_figure(sum(heights), max(WIDTH, 4.4 + label_width))
    figure.subplots(len(panels), height_ratios=heights)
    for number, (_, scale, effects) in enumerate(panels):
        axes = figure.axes[number]
        _draw_effects(axes, SCALES[scale], effects)
        axes.set_yticks(range(len(effects)), labels[number])
        axes.set(ylim=(len(effects) - 0.4, -0.6), xlabel=titles[number])
        axes.spines["left"].set_visible(False)
        axes.tick_params(axis="y", length=0)
    return figure


def _draw_effects(axes: "Axes", scale: Scale, effects: LabelledEffects) -> None:
    axes.axvline(1 if scale.is_ratio else 0, color=GREY, linewidth=0.8)
    for row, (_, effect) in enumerate(effects):
        if effect.get("estimate") is None:
            text = axes.text(0.5, row, "withheld", color=GREY, ha="center", va="center")
            text.set(transform=axes.get_yaxis_transform(), backgroundcolor="white")
        else:
            axes.plot([effect["ci_low"], effect["ci_high"]], [row, row], color=BLUE)
            axes.plot(effect["estimate"], row, "s", color=BLUE, markersize=5)
    format_effect_axis(axes, scale)


def format_effect_axis(axes: "Axes", scale: Scale) -> None:
    """Set the ticks of the horizontal axis, which for a ratio is logarithmic."""
    from matplotlib.ticker import MaxNLocator, NullLocator

    axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5]))
    if scale.is_ratio:
        axes.set_xscale("log")
        low, high = axes.get_xlim()
        if high < 10 * low:
            axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 2.5, 5]))
        axes.xaxis.set_minor_locator(NullLocator())
        axes.xaxis.set_major_formatter(lambda value, _: f"{value:.3g}")
