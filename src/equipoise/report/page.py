"""The report: one self-contained page, and its tables and plots as files."""

import base64
import json
from collections.abc import Mapping

from jinja2 import Environment, PackageLoader, StrictUndefined

from equipoise.core import Findings
from equipoise.core.verdict import Profile
from equipoise.report import advice, digits, prose, words
from equipoise.report.plots import plots
from equipoise.report.spreadsheet import csv_text
from equipoise.report.style import drawing, rendered
from equipoise.report.tables import plot_data, tables


def report_files(
    findings: Findings,
    profile: Profile,
    provenance: Mapping[str, str],
    tally: str,
    plan: object = None,
) -> dict[str, bytes]:
    """The page, and its tables, figures and plot data. `tally` says what else was tried.

    `plan` is how the run stands to a registered one.
    """
    rows, made, images = tables(findings, profile), {}, {}
    for name, table in rows.items():
        made[f"tables/{name}.csv"] = csv_text(table).encode("utf-8-sig")  # Excel needs the mark
    for name, data in plot_data(rows).items():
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
    environment.globals |= {"words": words, "digits": digits, "advice": advice, "prose": prose}
    shown = {
        "spec": findings.spec,
        "verdict": findings.verdict,
        "estimate": findings.estimates.main,
    }
    page = environment.get_template("report.html").render(
        shown, findings=findings, images=images, provenance=provenance, tally=tally, plan=plan
    )
    return {**made, "report.html": page.encode()}
