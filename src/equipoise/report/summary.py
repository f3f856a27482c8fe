"""The answer in a dozen lines of Markdown, for a pull request."""

import re

from equipoise.core import Effect
from equipoise.errors import counted, listing
from equipoise.report import advice, prose, words
from equipoise.report.digits import with_interval
from equipoise.report.labels import Labels
from equipoise.report.study import Changes, Study
from equipoise.spec.names import tidy

# What Markdown, HTML, or GitHub's links, emoji and mathematics would act on.
_ACTIVE = re.compile(r"[\\`*\[\]<>&#|~$]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.", re.I)


def summary(study: Study, changes: Changes | None) -> str:
    findings, verdict, plan = study.findings, study.findings.verdict, study.plan
    main, notes = findings.estimates.main, advice.warnings(findings)
    largest = max(abs(row.after.imbalance) for row in verdict.table)
    further = [own.status for own in findings.estimates.secondary.values()]
    ruling = f"{verdict.verdict}; the largest |{Labels(findings).measure}| is {largest:.3f}."
    lines = {
        "Verdict": f"{ruling} {prose.codes(findings)}",
        "Answer": words.answer(findings),
        "Total": words.total(findings),
        "For whom": words.for_whom(findings),
        "About": f"{words.who(findings)}.",
        "Holds if": prose.condition(findings) + "." if main else "",
        "Further analyses": f"{further.count('released')} of {len(further)} released."
        * bool(further),
        "Plan": " ".join([plan.standing, listing(plan.deviations, 3)]) if plan else "",
        "Changed": _changed(study, changes),
        "Tried": study.tally,
        "Notes": f"{counted(len(notes), 'note')} in the report. {notes[0]}" if notes else "",
    }
    items = (f"- **{name}:** {_as_text(line)}\n" for name, line in lines.items() if line)
    return f"### {_as_text(words.heading(findings))}\n{''.join(items)}"


def _changed(study: Study, changes: Changes | None) -> str:
    if changes is None:
        return "there is no earlier run to compare with."
    before, main = changes.before, study.findings.estimates.main
    what = listing(changes.settings) or "no setting and no data"
    then = f"The verdict was {before.get('verdict')}"
    if main and "estimate" in before:  # a withheld summary holds nothing from the outcomes
        then += f", and the estimate {with_interval(Effect.model_validate(before))}"
    return f"since {changes.since}, {what}. {then}."


def _as_text(line: str) -> str:
    """A word joiner after @ keeps GitHub from notifying anyone."""
    shown = "".join(mark if mark.isprintable() else " " for mark in tidy(line))
    return _ACTIVE.sub(r"\\\g<0>", shown).replace("@", "@\u2060")
