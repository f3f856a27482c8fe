"""The report: one self-contained page, its tables and plots as files, and the summary."""

import base64
import json

from jinja2 import Environment, PackageLoader, StrictUndefined

from equipoise.report import words
from equipoise.report.outline import outline
from equipoise.report.pictures import pictures
from equipoise.report.plots import plots
from equipoise.report.rows import plot_data, tables
from equipoise.report.spreadsheet import csv_text
from equipoise.report.study import Changes, Study
from equipoise.report.style import drawing, rendered
from equipoise.report.summary import summary


def report_files(study: Study, changes: Changes | None = None) -> dict[str, bytes]:
    findings, made, images = study.findings, {}, {}
    rows = tables(findings, study.profile)
    for name, table in rows.items():
        made[f"tables/{name}.csv"] = csv_text(table).encode("utf-8-sig")  # Excel needs the mark
    for name, data in plot_data(rows, findings.verdict).items():
        made[f"plots/{name}.json"] = json.dumps(data, indent=1).encode()
    with drawing():
        for name, plot in plots(findings, rows):
            made[f"figures/{name}.svg"] = svg = rendered(plot, "svg")
            made[f"figures/{name}.pdf"] = rendered(plot, "pdf")
            images[name] = f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"
    environment = Environment(
        loader=PackageLoader("equipoise.report", ""),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    page = environment.get_template("report.html").render(
        heading=words.heading(findings),
        blocks=[(type(at).__name__, at) for at in outline(study, pictures(findings, images))],
        images=images,
    )
    return {**made, "report.html": page.encode(), "summary.md": summary(study, changes).encode()}
