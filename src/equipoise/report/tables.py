"""The report's tables, as rows. The CSV files and the plots are both made from these."""

from collections.abc import Mapping
from typing import Any

from equipoise.core import Findings
from equipoise.core.estimate import Effect
from equipoise.core.verdict import Histogram, Profile

Rows = list[dict[str, Any]]


def tables(findings: Findings, profile: Profile) -> dict[str, Rows]:
    verdict, found = findings.verdict, findings.estimates
    every = {
        "flow": [{"step": at.step, **at.counts, "unknown": at.unknown} for at in verdict.flow],
        "balance": [term.row() for term in verdict.table],
        "products": [{"term": name, "smd_after": smd} for name, smd in verdict.products],
        "dropped": [row.model_dump() for row in verdict.dropped],
        "overlap": _bins(profile.overlap),
        "weights": _bins(profile.weights),
        "distributions": [row for term in profile.terms for row in _bins(term)],
        "subgroups": _effects(
            "subgroup", {of.analysis.subgroup: of.effect for of in found.of("subgroup")}
        ),
        "subgroup_balance": [
            {"subgroup": str(part.subgroup), "term": term, "smd_after": smd}
            for part in findings.verdicts.subgroups
            for term, smd in part.smd_after.items()
        ],
        "negative_controls": _effects(
            "outcome", {of.analysis.outcome: of.effect for of in found.of("negative_control")}
        ),
    }
    if findings.verdicts.further:
        blank = dict.fromkeys(Effect.model_fields)
        every["analyses"] = [
            {"analysis": name or "main", "measure": own.title, "scale": own.scale}
            | {"verdict": brief.verdict, "max_smd_after": brief.max_smd, "status": own.status}
            | {**dict(own.effect or blank), "p_holm": found.p_holm.get(name)}
            for name, (brief, own) in findings.analyses().items()
        ]
    if main := found.main:
        both = {"unadjusted": main.naive, f"adjusted ({found.estimand})": main.effect}
        every["effect"] = _effects("analysis", both)
        every["survival_effects"] = _effects("scale", main.details.summaries)
        if bounds := main.details.rosenbaum:
            every["rosenbaum"] = [{"gamma": gamma, "p_value": p} for gamma, p in bounds.bounds]
        if curves := main.details.curves:
            every["survival"] = _rows({"time": curves.times, **curves.survival})
            every["at_risk"] = _rows({"time": curves.ticks, **curves.at_risk})
    return {name: rows for name, rows in every.items() if rows}


def plot_data(every: dict[str, Rows]) -> dict[str, Rows]:
    """What `dvc plots diff` overlays; dvc.yaml names these fields."""
    return {
        "balance": [
            {"term": row["term"], "abs_smd": min(abs(row["smd_after"]), 9)}  # JSON has no infinity
            for row in every["balance"]
        ],
        "overlap": [{"score": (row["from"] + row["to"]) / 2, **row} for row in every["overlap"]],
        "survival": every.get("survival", []),
    }


def _effects(label: str, effects: Mapping[Any, Effect | None]) -> Rows:
    blank = dict.fromkeys(Effect.model_fields)
    return [{label: str(name), **dict(effect or blank)} for name, effect in effects.items()]


def _rows(columns: Mapping[str, list[Any]]) -> Rows:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _bins(histogram: Histogram) -> Rows:
    edges, stages = histogram.edges, ("before", "after")
    shares = {f"{arm}_{at}": own for at in stages for arm, own in getattr(histogram, at).items()}
    bins = _rows({"from": edges[:-1], "to": edges[1:], **shares})
    return [{"term": histogram.name, **row} for row in bins]
