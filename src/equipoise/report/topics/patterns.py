"""The patterns that the search found in the treatment and in the outcome."""

from equipoise.core import Findings
from equipoise.report.blocks import Rows, Table
from equipoise.report.labels import Labels
from equipoise.report.study import Study


def table(findings: Findings) -> Table | None:
    label, main = Labels(findings).column, findings.estimates.main
    lines = [
        [row.phrase.text(label), "treatment", f"{row.before:z.2f}", f"{row.after:z.2f}"]
        for row in findings.verdict.patterns
    ]
    lines += [[phrase.text(label), "outcome", "", ""] for phrase in (main.patterns if main else [])]
    if not lines:
        return None
    measure = findings.verdict.kind.balance_measure.capitalize().replace("Smd", "SMD")
    header = ["Pattern", "Found in", f"{measure} before", f"{measure} after"]
    note = "The verdict judges those found in the treatment. All join a flexible outcome model."
    return Table("Patterns that the search found", header, lines, note, text_columns=2)


def rows(study: Study) -> Rows:
    verdict, main = study.findings.verdict, study.findings.estimates.main
    found = [(row.phrase, "treatment", row.before, row.after) for row in verdict.patterns]
    return [
        {"pattern": phrase.text(), "found_in": found_in, "before": before, "after": after}
        for phrase, found_in, before, after in [
            *found,
            *((phrase, "outcome", None, None) for phrase in (main.patterns if main else [])),
        ]
    ]
