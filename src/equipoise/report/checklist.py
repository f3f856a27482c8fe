"""Where the manuscript meets each item of STROBE for cohort studies, and what is left to write.

The numbers are STROBE's; the wording is ours.
"""

from equipoise.report import methods
from equipoise.report.blocks import Block, Table, Text
from equipoise.report.manuscript import Manuscript
from equipoise.report.study import Study

_INTRODUCTION = (
    "The items are those of the STROBE statement for cohort studies, under its numbers and in our "
    "words; strobe-statement.org has the original, which a journal may ask for. The software knows "
    "the table and the analysis. It does not know how the data came about or what they mean."
)


def checklist(study: Study, paper: Manuscript) -> list[Block]:
    findings = study.findings
    spec, main, written = findings.spec, findings.estimates.main, methods.paragraphs(findings)
    table, figure = paper.table, paper.figure

    def under(*titles: str) -> str:
        return "; ".join(f"Methods: {title}" for title in titles if title in written)

    def at(*places: str) -> str:
        return "; ".join(filter(None, places))

    cohort, further = under("Cohort and variables"), under("Further analyses")
    varied = bool(spec.estimate.subgroups or spec.estimate.modifiers)
    complete = "Missing values" not in written
    no_effect = "" if main else "No effect was estimated. Say why."
    other = at(*map(table, ("modifiers", "segments", "subgroups", "analyses", "negative_controls")))
    # The item, what it asks, where it is met, and what the author must add.
    items = [
        ("1a", "The kind of study, in the title or abstract", "", "All of it."),
        ("1b", "An abstract of the work and its findings", "", "All of it."),
        ("2", "Why the question matters, and what is known", "", "All of it."),
        (
            "3",
            "The aims, and hypotheses made beforehand",
            "Methods: Registration" * bool(study.plan),
            "The aims.",
        ),
        ("4", "The design in outline", under("Design"), "How the cohort was formed."),
        ("5", "Places and dates of entry, treatment and follow-up", "", "All of it."),
        (
            "6a",
            "Who could enter, and how they were found and followed",
            cohort * bool(spec.cohort.include),
            "Where the table's rows came from, and how follow-up was done.",
        ),
        (
            "6b",
            "How units were matched, and how many",
            at(under("Design"), figure("flow"))
            if spec.matches
            else "Does not apply: units were weighted",
            "",
        ),
        (
            "7",
            "The treatment, outcomes, confounders and modifiers",
            at(cohort, further * varied),
            "What each column means, and any diagnostic criteria.",
        ),
        ("8", "How each variable was measured, and whether alike in all arms", "", "All of it."),
        (
            "9",
            "What was done about bias",
            under("Design", "Checks of the design"),
            "Biases of selection and measurement.",
        ),
        (
            "10",
            "Why the study has this size",
            "",
            "All of it. The command equipoise design gives the smallest effect that it could "
            "detect.",
        ),
        (
            "11",
            "How numeric variables were treated or grouped",
            under("Design", "Estimation"),
            "The reason for any grouping made before the table was read.",
        ),
        (
            "12a",
            "The statistics, and the control of confounding",
            under("Design", "Estimation"),
            "",
        ),
        (
            "12b",
            "How subgroups and interactions were studied",
            further if varied else "Does not apply: none were",
            "",
        ),
        (
            "12c",
            "What was done about missing values",
            "Does not apply: the columns used had none" if complete else under("Missing values"),
            "",
        ),
        (
            "12d",
            "What was done about loss to follow-up",
            under("Estimation") * bool(spec.data.time),
            "Why people were lost."
            if spec.data.time
            else "Whether anyone was lost before the table was made.",
        ),
        ("12e", "The sensitivity analyses", further, no_effect),
        (
            "13a",
            "The numbers at each stage",
            at("Results: Participants", table("flow")),
            "Any stage before the table.",
        ),
        (
            "13b",
            "Why people dropped out at each stage",
            at(figure("flow"), table("dropped")),
            "Any stage before the table.",
        ),
        ("13c", "A diagram of that flow", figure("flow"), ""),
        ("14a", "Who the participants were, by arm", table("table1"), ""),
        (
            "14b",
            "How many lack each variable",
            "Does not apply: none do" if complete else table("table1"),
            "",
        ),
        (
            "14c",
            "The length of follow-up",
            at(table("events"), figure("survival")) * bool(spec.data.time),
            ""
            if main and spec.data.time
            else "How long after the treatment the outcome was measured.",
        ),
        (
            "15",
            "The events, or summaries of the outcome",
            at(table("events"), table("dose_response")),
            no_effect,
        ),
        (
            "16a",
            "Crude and adjusted estimates with intervals, and the confounders",
            at(table("effect"), cohort),
            no_effect or "Why these covariates were chosen.",
        ),
        (
            "16b",
            "The limits of any groups made from numbers",
            table("segments")
            or cohort * spec.data.dose
            or "Does not apply to groups made here: there are none",
            "Those of any made in the table.",
        ),
        (
            "16c",
            "The effect as an absolute risk, where that helps",
            at(table("events"), table("survival_effects") or table("effect")),
            no_effect
            or "Set estimate.horizon to get risks."
            * bool(main and spec.data.time and not main.means),
        ),
        (
            "17",
            "Subgroups, interactions and sensitivity analyses",
            at("Results: Sensitivity" * bool(main), other),
            no_effect,
        ),
        ("18", "The main findings, set against the aims", "", "All of it."),
        (
            "19",
            "The limits, and the likely size and direction of bias",
            "Results: Sensitivity" * bool(main),
            "The discussion. The supplement's notes are a start.",
        ),
        ("20", "A careful reading, beside other evidence", "", "All of it."),
        (
            "21",
            "To whom the findings carry over",
            "",
            "All of it. The results say whom the effect is about.",
        ),
        ("22", "Who paid, and what part they had", "", "All of it."),
    ]
    header = ["Item", "It asks for", "Where it is met", "Yours to write"]
    rows = [list(item) for item in items]
    return [Text(_INTRODUCTION), Table("checklist", "", header, rows, text_columns=4)]
