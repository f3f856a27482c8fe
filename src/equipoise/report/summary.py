"""The answer in a dozen lines of Markdown, for a pull request."""

import re

from equipoise.errors import counted, listing
from equipoise.report import advice, prose, words
from equipoise.report.digits import with_interval
from equipoise.report.recorded import main_effects
from equipoise.report.study import Changes, Study
from equipoise.report.variation import for_whom
from equipoise.spec.names import tidy
from equipoise.spec.unread import unread_notes
from equipoise.treatments.base import contrast_in_words

# Markdown, HTML, or GitHub's links, emoji and mathematics would act on these characters.
_ACTIVE = re.compile(r"[\\`*\[\]<>&#|~$]|(?<![^\W_])_|_(?![^\W_])|:(?=\S)|(?<=www)\.", re.I)


def summary(study: Study, changes: Changes | None) -> str:
    findings, verdict, plan = study.findings, study.findings.verdict, study.plan
    main, notes = findings.estimates.main, advice.warnings(findings)
    quoted_notes = " ".join(dict.fromkeys([*notes[:1], *unread_notes(findings.spec)]))
    largest = max(map(abs, verdict.imbalance_after.values()))
    statuses = [result.status for result in findings.estimates.secondary.values()]
    released = f"{statuses.count('released')} of {len(statuses)} released."
    ruling = f"{verdict.verdict}; the largest |{verdict.kind.words.imbalance}| is {largest:.3f}."
    lines = {
        "Verdict": f"{ruling} {prose.codes(findings)}",
        "Answer": words.answer(findings),
        "Total": words.total(findings),
        "For whom": for_whom(findings),
        "About": f"{words.population(findings)}.",
        "Holds if": f"{prose.condition(findings)}." if main else "",
        "Further analyses": released if statuses else "",
        "Plan": " ".join([plan.standing, listing(plan.deviations, 3)]) if plan else "",
        "Changed": _describe_changes(study, changes),
        "Tried": study.tally,
        "Notes": f"{counted(len(notes), 'note')} in the report. {quoted_notes}" if notes else "",
    }
    items = (f"- **{name}:** {_escaped(line)}\n" for name, line in lines.items() if line)
    return f"### {_escaped(words.heading(findings))}\n{''.join(items)}"


def _describe_changes(study: Study, changes: Changes | None) -> str:
    if changes is None:
        return "there is no earlier run to compare with."
    before, main = changes.before, study.findings.estimates.main
    changed = listing(changes.settings) or "no setting and no data"
    earlier = f"The verdict was {before.get('verdict')}"
    effects = main_effects(before) if main else {}  # A withheld summary holds no effect at all.
    if "" in effects:
        earlier += f", and the estimate {with_interval(effects[''])}"
    elif effects:
        estimates = (
            f"{with_interval(effect)} for {contrast_in_words(name)}"
            for name, effect in effects.items()
        )
        earlier += f", and the estimates {listing(estimates)}"
    return f"since {changes.since}, {changed}. {earlier}."


def _escaped(line: str) -> str:
    """Escape Markdown. A word joiner after @ keeps GitHub from notifying anyone."""
    printable = "".join(letter if letter.isprintable() else " " for letter in tidy(line))
    return _ACTIVE.sub(r"\\\g<0>", printable).replace("@", "@\u2060")
