"""The balance of the codes in data.codes."""

import math

from equipoise.core import Findings
from equipoise.report.blocks import Rows, Table
from equipoise.report.labels import Labels
from equipoise.report.study import Study
from equipoise.report.style import BLUE, GREY, PASSING_SHADE, Plot, new_figure


def table(findings: Findings) -> Table | None:
    codes, labels = findings.verdict.codes, Labels(findings)
    if not codes:
        return None
    lines = [
        [f"{labels.column(row.column)}: {row.code}", f"{row.before:z.3f}", f"{row.after:z.3f}"]
        for row in codes.worst
    ]
    header = [f"Worst of {codes.count:,} codes", "SMD before", "SMD after"]
    note = "A code is not listed if few in an arm hold it. SMDs are over the pooled SD."
    return Table("The least balanced codes", header, lines, note)


def rows(study: Study) -> Rows:
    if not (codes := study.findings.verdict.codes):
        return []
    return [
        {"column": row.column, "code": row.code, "smd_before": row.before, "smd_after": row.after}
        for row in codes.worst
    ]


def figure(study: Study) -> Plot | None:
    """Plot every code's absolute SMD after adjustment against that before it."""
    codes, limit = study.findings.verdict.codes, study.findings.spec.balance.max_smd
    if not codes:
        return None
    before, after, counts = zip(*codes.cells, strict=True)
    axis_end = 1.08 * max(1.5 * min(limit, 1), *codes.largest)
    figure = new_figure(3.4)
    axes = figure.subplots()
    axes.axhspan(0, limit, color=PASSING_SHADE, linewidth=0)
    axes.axhline(limit, color=GREY, linewidth=0.8, linestyle="--")
    axes.plot([0, axis_end], [0, axis_end], color=GREY, linewidth=0.8)
    areas = [6 + 7 * math.log10(count) ** 2 for count in counts]
    axes.scatter(before, after, areas, BLUE, alpha=0.6, linewidths=0, clip_on=False, zorder=3)
    axes.set(xlim=(0, axis_end), xlabel="Absolute SMD before")
    axes.set(ylim=(0, axis_end), ylabel="Absolute SMD after")
    return Plot(figure, "Balance of every code", "A larger point stands for more codes.")
