"""The methods and results of a paper, with numbered tables and figures."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from equipoise.report import advice, design_tables, effect_tables, methods, prose, words
from equipoise.report.blocks import (
    Block,
    Definitions,
    Heading,
    Items,
    Picture,
    Table,
    Text,
    section,
)
from equipoise.report.digits import p_value, with_interval
from equipoise.report.labels import Labels
from equipoise.report.study import Study
from equipoise.report.table_one import table_one

# In the order in which the results cite them. Any other goes to the supplement.
_TABLES = (
    "table1", "events", "effect", "dose_response", "survival_effects", "modifiers", "segments",
    "subgroups", "analyses",
)  # fmt: skip
_FIGURES = ("flow", "balance", "dose_response", "survival", "modifiers", "subgroups", "calibration")


class Manuscript:
    def __init__(self, study: Study, drawn: Mapping[str, Picture]) -> None:
        findings, of = study.findings, effect_tables
        makers = (
            of.outcomes, of.effect, of.doses, of.survival, of.modifiers, of.segments, of.subgroups,
            of.analyses, design_tables.flow, design_tables.balance, design_tables.subgroup_balance,
            design_tables.pair_balance, design_tables.codes,
            design_tables.submodels, design_tables.dropped, of.controls,
        )  # fmt: skip
        self._study, self._pictures = study, drawn
        self._tables = [*table_one(findings), *filter(None, (make(findings) for make in makers))]
        self._numbers = {
            "Table": _numbered((table.name for table in self._tables), _TABLES),
            "Figure": _numbered(drawn, _FIGURES),
        }

    def table(self, name: str) -> str:
        """As in "Table 2", or nothing if there is no such table."""
        return self._called("Table", name)

    def figure(self, name: str) -> str:
        return self._called("Figure", name)

    def blocks(self) -> list[Block]:
        study, findings = self._study, self._study.findings
        version = study.provenance["Software"].partition(",")[0].capitalize()
        parts = methods.paragraphs(findings) | {
            "Software and record": f"The analysis ran in {version}. {study.tally}"
        }
        if plan := study.plan:
            deviations = f" {'; '.join(plan.deviations)}." * bool(plan.deviations)
            parts = {"Registration": plan.standing + deviations, **parts}
        return [
            Text(
                "Yours to write: the title, abstract, introduction, setting and discussion. The "
                "checklist names each part.",
                "prompt",
            ),
            Heading("Methods"),
            *(at for title, text in parts.items() for at in section(title, text, level=2)),
            Heading("Results"),
            *(
                at
                for title, text in self._results().items()
                for at in section(title, text, level=2)
            ),
            *section("Tables", *self._shown(self._tables, "Table", supplement=False)),
            *section("Figures", *self._shown(self._pictures.values(), "Figure", supplement=False)),
            Heading("Supplement"),
            *section("Notes from the analysis", Items(advice.warnings(findings)), level=2),
            *self._shown(self._tables, "Table", supplement=True),
            *self._shown(self._pictures.values(), "Figure", supplement=True),
            *section("Provenance", Definitions([*study.provenance.items()], True), level=2),
        ]

    def _results(self) -> dict[str, str]:
        findings, cite = self._study.findings, self._cited
        found, labels = findings.estimates, Labels(findings)
        every = {
            "Participants": [
                cite(prose.participants(findings), "flow"),
                cite(prose.dropped(findings), "dropped"),
            ],
            "Balance": [
                cite(prose.balance(findings), "table1", "balance"),
                cite(prose.codes(findings), "codes"),
                cite(prose.overlap(findings), "overlap"),
                cite(prose.weights(findings), "weights"),
            ],
            "Main result": [cite(words.answer(findings), "effect", "dose_response")],
        }
        if main := found.main:
            summaries = [
                f"{_inside(labels.scale(scale))} was {with_interval(effect)}"
                for scale, effect in (main.only.details.summaries.items() if main.only else ())
                if scale != findings.spec.estimate.scale
            ]
            tests = [
                f"{p_value(p)} for {labels.contrast(name, labels.column(column))}"
                for column, own in found.interactions.items()
                for name, p in own.items()
            ]
            released = [of for of in found.of("subgroup") if of.effects]
            every["Main result"] = [
                cite(prose.events(findings), "events"),
                *every["Main result"],
                f"Without adjustment the figure was {with_interval(main.only.naive)}."
                if main.only
                else "",
                words.total(findings),
                cite(f"The {'; the '.join(summaries)}." * bool(summaries), "survival_effects"),
                cite(prose.hazards(findings), "survival"),
                prose.assumption(findings),
            ]
            every["Variation in the effect"] = [
                cite(words.for_whom(findings), "modifiers", "segments"),
                cite(
                    f"The effect was estimated in {len(released)} of {len(found.of('subgroup'))} "
                    "subgroups." * bool(found.of("subgroup")),
                    "subgroups",
                ),
                f"The test of interaction gave {', and '.join(tests)}." * bool(tests),
            ]
            every["Sensitivity"] = [
                *(meaning for _, meaning in prose.sensitivity(findings)),
                cite(prose.controls(findings), "negative_controls", "calibration"),
            ]
        further = [
            f"{label} gave {with_interval(effect)}" if effect else f"{label} was withheld"
            for name, own in found.secondary.items()
            for label, effect in labels.each(name, own)[: len(labels.arms) - 1]
            if own.status != "design"
        ]
        every["Further analyses"] = [
            cite(f"Of the further analyses, {'; '.join(further)}." * bool(further), "analyses")
        ]
        return {title: " ".join(filter(None, sentences)) for title, sentences in every.items()}

    def _cited(self, sentence: str, *names: str) -> str:
        places = [self._called(kind, name) for kind in self._numbers for name in names]
        cited = ", ".join(filter(None, places))
        return f"{sentence.removesuffix('.')} ({cited})." if sentence and cited else sentence

    def _called(self, kind: str, name: str) -> str:
        return f"{kind} {self._numbers[kind][name]}" if name in self._numbers[kind] else ""

    def _shown(self, parts: Iterable[Table | Picture], kind: str, supplement: bool) -> list[Block]:
        numbers = self._numbers[kind]
        own = [part for part in parts if numbers[part.name].startswith("S") == supplement]
        own.sort(key=lambda part: list(numbers).index(part.name))
        return [replace(at, title=f"{self._called(kind, at.name)}. {at.title}") for at in own]


def _numbered(names: Iterable[str], main: tuple[str, ...]) -> dict[str, str]:
    names = list(dict.fromkeys(names))
    first, rest = [name for name in main if name in names], [at for at in names if at not in main]
    return {name: str(number) for number, name in enumerate(first, 1)} | {
        name: f"S{number}" for number, name in enumerate(rest, 1)
    }


def _inside(title: str) -> str:
    return title[:1].lower() + title[1:]
