"""Plots of a simulation's performance measures."""

import pandas as pd
from matplotlib.figure import Figure

from equipoise.report.style import MARKERS, clip

# Each measure that is plotted, with its title and its ideal value.
MEASURES = {
    "bias": ("Bias", 0.0),
    "rmse": ("RMSE", 0.0),
    "coverage": ("Coverage of 95% intervals", 0.95),
    "withheld": ("Share withheld", 0.0),
}


def measure_plot(summary: pd.DataFrame, measure: str) -> Figure:
    """Plot one measure by design and method, with a panel for each sample size."""
    designs, sizes, methods = (list(summary[key].unique()) for key in ("design", "n", "method"))
    height = 1.5 + len(designs) * max(0.35, 0.14 * len(methods))
    figure = Figure(figsize=(2 + 2.4 * max(2, len(sizes)), height), layout="constrained")
    panels = figure.subplots(1, len(sizes), sharex=True, sharey=True, squeeze=False)[0]
    title, ideal = MEASURES[measure]
    for panel, size in zip(panels, sizes, strict=True):
        panel.axvline(ideal, color="0.6", linewidth=0.8)
        for index, method in enumerate(methods):
            cells = summary[(summary.n == size) & (summary.method == method)]
            offset = 0.6 * (index - (len(methods) - 1) / 2) / len(methods)
            heights = cells.design.map(designs.index).to_numpy(float) + offset
            margin, marker = 1.96 * cells[f"{measure}_mcse"], MARKERS[index % len(MARKERS)]
            panel.errorbar(cells[measure], heights, xerr=margin, fmt=marker, markersize=4)
        panel.set_title(f"n = {size:,}")
    panels[0].set_yticks(range(len(designs)), map(clip, designs))
    panels[0].set_ylim(len(designs) - 0.5, -0.5)
    figure.supxlabel(f"{title}, with its 95% Monte Carlo interval", fontsize="medium")
    handles, columns = panels[0].containers, min(4, len(methods))
    figure.legend(handles, map(clip, methods), loc="outside upper center", ncols=columns)
    return figure
