"""The report's numbers as rows, for the CSV files and the plots."""

import math
from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any

from equipoise.core import Findings
from equipoise.core.estimate import Effect
from equipoise.core.results import Result
from equipoise.core.verdict import Histogram, Profile, Verdict, product_name
from equipoise.report.labels import Labels
from equipoise.report.table_one import table_one
from equipoise.spec.names import tidy

Rows = list[dict[str, Any]]


def tables(findings: Findings, profile: Profile) -> dict[str, Rows]:
    """A column called `label` has what the report calls the row."""
    every = _of_the_design(findings, profile) | _of_the_estimates(findings)
    return {name: rows for name, rows in every.items() if rows}


def _of_the_design(findings: Findings, profile: Profile) -> dict[str, Rows]:
    verdict, labels = findings.verdict, Labels(findings)

    def labelled(rows: Iterable[dict[str, Any]]) -> Rows:
        return [{**row, "label": labels.term(row["term"])} for row in rows]

    parts = table_one(findings)
    printed: Rows = [{} for _ in parts[0].rows]
    for part in parts:
        over = [title for title, count in part.spans for _ in range(count)]
        names = [tidy(f"{title} {name}") for title, name in zip(over, part.header, strict=True)]
        for row, cells in zip(printed, part.rows, strict=True):
            row |= zip(names, cells, strict=True)
    return {
        "flow": [{"step": at.label, **at.counts, "unknown": at.unknown} for at in verdict.flow],
        "table1": printed,
        "balance": labelled(term.row(verdict.kind.balance_measure) for term in verdict.table),
        "products": [
            {
                "term": product_name(one, other),
                "smd_after": smd,
                "label": labels.product(one, other),
            }
            for one, other, smd in verdict.products
        ],
        "codes": [
            {"column": at.column, "code": at.code, "smd_before": at.before, "smd_after": at.after}
            for at in (verdict.codes.worst if verdict.codes else ())
        ],
        "dropped": labelled(row.model_dump() for row in verdict.dropped),
        "overlap": [
            row | {"label": f"Pr({labels.arms[own.name]})"} if own.name in labels.arms else row
            for own in profile.overlap
            for row in _bins(own)
        ],
        "weights": _bins(profile.weights),
        "distributions": labelled(row for term in profile.terms for row in _bins(term)),
        "subgroup_balance": labelled(
            {
                "subgroup": str(part.analysis.subgroup),
                "term": term,
                f"{verdict.kind.balance_measure}_after": smd,
            }
            for part in findings.verdicts.subgroups
            for term, smd in part.imbalance_after.items()
        ),
    }


def _of_the_estimates(findings: Findings) -> dict[str, Rows]:
    found, labels, main = findings.estimates, Labels(findings), findings.estimates.main

    def ended(label: str, ending: Result) -> Rows:
        return [{**_figures(own), "label": name} for name, own in labels.each(label, ending)]

    every = {
        "subgroups": [
            {"subgroup": str(of.analysis.subgroup), **row}
            for of in found.of("subgroup")
            for row in ended(labels.subgroup(of.analysis.subgroup), of)
        ],
        "negative_controls": [
            {"outcome": of.outcome.column, **row}
            for of in found.of("negative_control")
            for row in ended(labels.column(of.outcome.column), of)
        ],
        "analyses": [
            {"analysis": name or "main", "measure": labels.filled(own.title, own.outcome)}
            | {"scale": own.scale, "verdict": brief.verdict}
            | {
                f"max_{findings.verdict.kind.balance_measure}_after": brief.max_imbalance,
                "status": own.status,
            }
            | {**row, "p_holm": found.p_holm.get(name)}
            for name, (brief, own) in findings.analyses().items()
            for row in ended(name or "main", own)
            if findings.verdicts.secondary
        ],
    }
    if main is None:
        return every
    effects, summaries = dict[str, Effect](), dict[str, Effect]()
    for name, own in main.contrasts.items():
        effects[labels.contrast(name, "unadjusted")] = own.naive
        effects[labels.contrast(name, f"adjusted ({found.estimand})")] = own.effect
        summaries |= {labels.contrast(name, at): one for at, one in own.details.summaries.items()}
    if fitted := main.calibration:
        effects["calibrated"] = fitted.effect
        every["calibration"] = _effects("outcome", fitted.controls)
    every["effect"] = _effects("analysis", effects)
    every["events"] = [{"arm": arm, **dict(counts)} for arm, counts in main.counts.items()]
    every["survival_effects"] = _effects("scale", summaries)
    if varied := main.heterogeneity:
        every["modifiers"] = _effects("term", {at.term: at.effect for at in varied.slopes})
        every["segments"] = [
            {"modifier": at.column, "part": at.label, "mean": at.modifier_mean, "units": at.units}
            | {**dict(at.effect), "label": labels.column(at.column)}
            for at in varied.segments
        ]
    if main.only and (curve := main.only.details.dose_curve):
        every["dose_response"] = [{"dose": dose, **_figures(mean)} for dose, mean in curve.drawn]
    if main.only and (bounds := main.only.details.rosenbaum):
        every["rosenbaum"] = [{"gamma": gamma, "p_value": p} for gamma, p in bounds.bounds]
    if curves := main.curves:
        bands = {
            f"{arm}_{end}": list(map(partial(_bound, side), free, curves.se[arm]))
            for arm, free in curves.survival.items()
            for end, side in (("low", -1), ("high", 1))
        }
        every["survival"] = _rows({"time": curves.times, **curves.survival, **bands})
        every["at_risk"] = _rows({"time": curves.ticks, **curves.at_risk})
    return every


def _bound(side: int, share: float, se: float) -> float:
    """Of a 95% interval on the logit, which stays between 0 and 1."""
    if not 1e-9 < share < 1 - 1e-9:
        return share
    odds = share / (1 - share) * math.exp(side * min(1.96 * se / (share * (1 - share)), 30))
    return odds / (1 + odds)


def plot_data(every: dict[str, Rows], verdict: Verdict) -> dict[str, Rows]:
    """What `dvc plots diff` overlays; dvc.yaml names these fields, which are those of two arms."""
    of_two = every if verdict.kind.name == "two" else {}
    return {
        "balance": [  # JSON has no infinity
            {
                "term": row["label"],
                "abs_smd": min(abs(row[f"{verdict.kind.balance_measure}_after"]), 9),
            }
            for row in every["balance"]
        ],
        "overlap": [
            {"score": (row["from"] + row["to"]) / 2, **row} for row in of_two.get("overlap", [])
        ],
        "survival": of_two.get("survival", []),
    }


def _figures(effect: Effect | None) -> dict[str, float | None]:
    return dict(effect) if effect else dict.fromkeys(Effect.model_fields)


def _effects(label: str, effects: Mapping[str, Effect]) -> Rows:
    return [{label: name, **_figures(effect)} for name, effect in effects.items()]


def _rows(columns: Mapping[str, list[Any]]) -> Rows:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _bins(histogram: Histogram) -> Rows:
    edges, stages = histogram.edges, ("before", "after")
    shares = {f"{arm}_{at}": own for at in stages for arm, own in getattr(histogram, at).items()}
    bins = _rows({"from": edges[:-1], "to": edges[1:], **shares})
    return [{"term": histogram.name, **row} for row in bins]
