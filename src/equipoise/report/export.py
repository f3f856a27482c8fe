"""The files for a journal: the manuscript, its figures and the checklist."""

from matplotlib import rc_context

from equipoise.report import words
from equipoise.report.checklist import checklist
from equipoise.report.manuscript import Manuscript
from equipoise.report.pictures import pictures
from equipoise.report.plots import plots
from equipoise.report.rows import tables
from equipoise.report.study import Study
from equipoise.report.style import drawing, rendered
from equipoise.report.word import document

MANUSCRIPT, CHECKLIST = "manuscript.docx", "checklist.docx"


def export_files(study: Study, kinds: tuple[str, ...] = ("png", "pdf")) -> dict[str, bytes]:
    findings = study.findings
    with drawing(), rc_context({"pdf.fonttype": 42}):  # slower, but journals refuse Type 3 fonts
        drawn = {
            name: {kind: rendered(plot, kind) for kind in kinds}
            for name, plot in plots(findings, tables(findings, study.profile))
        }
    paper, title = Manuscript(study, pictures(findings, drawn)), words.heading(findings)
    made = {
        f"{paper.figure(name).lower().replace(' ', '-')}-{name}.{kind}": content
        for name, own in drawn.items()
        for kind, content in own.items()
    }
    return made | {
        MANUSCRIPT: document(
            title, paper.blocks(), {name: at["png"] for name, at in drawn.items()}
        ),
        CHECKLIST: document(f"STROBE checklist: {title}", checklist(study, paper), {}),
    }
