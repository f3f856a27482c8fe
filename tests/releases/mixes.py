"""A wide, seeded mix of analyses. It uses the public interface alone, so any release can run it.

    python -m tests.releases.mixes

writes figures.json from the release that is installed, or that PYTHONPATH names.
"""

import json
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

import equipoise

FIGURES = Path(__file__).with_name("figures.json")
ROWS = 900
COVARIATES = ["age", "income", "smoker", "region"]
WEIGHTING = ["flexible", "entropy", "ipw", "overlap", "cbps"]
MATCHING = ["nearest", "radius", "optimal", "full", "subclass", "exact"]
CONTROLS = [f"control_{number}" for number in range(20)]
FOLLOW_UP = {"data.outcome": "died", "data.time": "days", "estimate.horizon": 300}

TREATMENTS = {
    "two": {"data.treatment": "treated"},
    "arms": {"data.treatment": "drug", "data.arms": ["none", "old", "new"]},
    "dose": {"data.treatment": "dose", "data.dose": True},
}
OUTCOMES = {
    "number": {"data.outcome": "cost"},
    "ratio": {"data.outcome": "cost", "estimate.scale": "ratio"},
    "change": {"data.outcome": "cost", "data.baseline": "cost_before"},
    "binary": {"data.outcome": "died"},
    "risk_ratio": {"data.outcome": "died", "estimate.scale": "risk_ratio"},
    "odds_ratio": {"data.outcome": "died", "estimate.scale": "odds_ratio"},
    "risk": FOLLOW_UP,
    "hazard_ratio": FOLLOW_UP | {"estimate.scale": "hazard_ratio"},
    "rmst": FOLLOW_UP | {"estimate.scale": "rmst"},
    "competing": FOLLOW_UP | {"data.outcome": "ending", "data.event": 1},
    "design": {},
}
OPTIONS = {
    "plain": {},
    "ate": {"estimand": "ATE", "match.replace": True},
    "atc": {"estimand": "ATC"},
    "sampled": {"data.weights": "weight"},
    "clustered": {"data.cluster": "site"},
    "subgroups": {"estimate.subgroups": ["smoker"]},
    "modifiers": {"estimate.modifiers": ["age", "region"]},
    "controls": {"data.negative_controls": ["cost_before"]},
    "calibrated": {"data.negative_controls": CONTROLS, "estimate.outcome_model": "none"},
    "imputed": {
        "data.covariates": [*COVARIATES, "lab"],
        "data.missing": "impute",
        "data.imputations": 2,
    },
    "dropped": {"data.covariates": [*COVARIATES, "lab"], "data.missing": "drop"},
    "indicator": {"data.covariates": [*COVARIATES, "lab"], "data.missing": "indicator"},
    "unobserved": {"data.outcome": "follow_up_score", "data.missing": "impute"},
    "outlier": {"data.covariates": [*COVARIATES, "height"]},
    "unsupported": {"data.treatment": "by_guideline"},
    "no_model": {"estimate.outcome_model": "none"},
    "linear_model": {"estimate.outcome_model": "linear"},
    "flexible_model": {"estimate.outcome_model": "flexible"},
    "terms": {"propensity.terms": ["age^2", "age:smoker"]},
    "ridge": {"propensity.model": "ridge"},
    "boosting": {"propensity.model": "boosting"},
    "submodels": {
        "propensity.model": "submodels",
        "propensity.groups": {"body": ["age", "smoker"], "place": ["income", "region"]},
    },
    "codes": {"data.codes": ["diagnoses"]},
    "given_score": {"data.score": "score"},
    "trimmed": {"weight.trim": 0.15},
    "capped": {"weight.cap": 0.95},
    "unnormalised": {"weight.normalise": False},
    "two_to_one": {"match.ratio": 2, "match.order": "closest"},
    "mahalanobis": {"match.distance": "mahalanobis"},
    "strata": {"match.exact": ["smoker"], "match.within": {"age": 5}},
    "judged": {"balance.override": None, "balance.max_smd": 0.02},
    "rules": {
        "cohort.derive": {"log_income": "ln(income)"},
        "cohort.include": {"over 30": "age > 30", "not in the west": "region <> 'west'"},
        "data.covariates": ["age", "log_income", "smoker", "region"],
    },
    "secondary": {
        "analyses": {
            "earlier cost": {"data": {"outcome": "cost_before", "baseline": None, "time": None,
                                      "event": None},
                             "estimate": {"scale": "difference", "horizon": None}},
            "entropy": {"method": "entropy"},
            "older": {"cohort": {"include": {"over 45": "age > 45"}}},
            "too strict": {"balance": {"override": None, "min_ess": 5_000}},
        }
    },
}  # fmt: skip


@cache
def table():
    rng = np.random.default_rng(7)
    age, income = rng.normal(50, 12, ROWS).round(), rng.lognormal(10, 0.6, ROWS).round()
    smoker = rng.integers(2, size=ROWS)
    region = rng.choice(["north", "south", "east", "west"], ROWS, p=[0.4, 0.3, 0.2, 0.1])
    holds = rng.random((ROWS, 30)) < 0.15
    sickness = (age - 50) / 24 + smoker / 2 - np.log(income) / 3 + 3 + holds[:, 0] / 2
    treated = (rng.logistic(size=ROWS) < sickness - 0.6).astype(int)
    dose = (10 + sickness + rng.normal(0, 2, ROWS)).round(1)
    drug = np.digitize(sickness + rng.logistic(size=ROWS), [-0.5, 0.8])
    event, rival, censoring = rng.exponential([500, 900, 900], (ROWS, 3)).T
    times = np.array([censoring, event * np.exp(treated / 3 - sickness / 2), rival])
    cost = 40 + 6 * sickness + 8 * (age > 60) + 3 * treated + dose + rng.normal(0, 4, ROWS)
    columns = {
        "id": rng.permutation(ROWS),
        "age": age,
        "income": income,
        "smoker": smoker,
        "region": region,
        "lab": np.where(rng.random(ROWS) < 0.15, np.nan, rng.normal(sickness)),
        "height": np.r_[9_999, rng.normal(170, 10, ROWS - 1).round()],
        "diagnoses": [";".join(f"C{code}" for code in np.flatnonzero(row)) for row in holds],
        "site": rng.integers(40, size=ROWS),
        "weight": rng.choice([1.0, 2.0, 3.5], ROWS),
        "score": 1 / (1 + np.exp(0.6 - sickness)),
        "treated": treated,
        "by_guideline": treated | (age > 66),
        "drug": np.array(["none", "old", "new"])[drug],
        "dose": dose,
        "cost": cost,
        "cost_before": 40 + 5 * sickness + rng.normal(0, 4, ROWS),
        "follow_up_score": np.where(rng.random(ROWS) < 0.2, np.nan, cost),
        "days": np.ceil(times.min(axis=0)),
        "ending": times.argmin(axis=0),
        "died": (times.argmin(axis=0) == 1).astype(int),
    }
    controls = {name: 3 * sickness + rng.normal(0, 5, ROWS) for name in CONTROLS}
    return pd.DataFrame(columns | controls)


def names():
    """Each is "treatment method outcome option". Some have no valid answer, and are refused."""
    methods, outcomes = [*WEIGHTING, *MATCHING], list(OUTCOMES)
    found = [f"two {method} number plain" for method in methods]
    found += [f"{kind} flexible {outcome} plain" for kind in TREATMENTS for outcome in outcomes]
    for turn, option in enumerate(OPTIONS):
        outcome, weighting = outcomes[turn % len(outcomes)], WEIGHTING[1 + turn % 4]
        found.append(f"two flexible number {option}")
        found.append(f"two {MATCHING[turn % len(MATCHING)]} {outcome} {option}")
        found.append(f"two {weighting} {outcomes[(turn + 5) % len(outcomes)]} {option}")
    for turn, option in enumerate([*list(OPTIONS)[:19], "capped", "judged", "rules", "secondary"]):
        found.append(f"arms {WEIGHTING[turn % 4]} {outcomes[turn % len(outcomes)]} {option}")
        found.append(f"dose {WEIGHTING[turn % 2]} {outcomes[[0, 3, 2][turn % 3]]} {option}")
    found += ["two nearest number strata", "two nearest binary two_to_one", "two ipw number codes"]
    found += ["two nearest number mahalanobis", "two ipw ratio unnormalised"]
    found += ["two flexible hazard_ratio codes", "two flexible risk imputed"]
    return list(dict.fromkeys(found))


def parameters(name):
    treatment, method, outcome, option = name.split()
    settings = {"method": method, "data.id": "id", "data.covariates": COVARIATES}
    settings |= {"balance.override": "the figures themselves are under test", "match.bins": 2}
    if method != "flexible":
        settings["estimate.outcome_model"] = "linear"
    params = {}
    for key, value in (
        settings | TREATMENTS[treatment] | OUTCOMES[outcome] | OPTIONS[option]
    ).items():
        section, _, inner = key.partition(".")
        params[section] = params.get(section, {}) | {inner: value} if inner else value
    return params


def analyze(name):
    return equipoise.analyze(table(), parameters(name))


def figures(name):
    """The metrics, and sums that move with any unit's weight or score; or the kind of refusal."""
    try:
        result = analyze(name)
    except equipoise.EquipoiseError as error:
        return {"refused": type(error).__name__}
    units, position = result.units, np.arange(1, ROWS + 1) / ROWS
    sums = {f"units.{key}": float(units[key].fillna(0) @ position) for key in ("weight", "score")}
    left_out = {
        f"units.excluded.{why}": int(count) for why, count in units.excluded.value_counts().items()
    }
    return result.metrics | sums | left_out


def as_stored(name):
    return {
        key: float(f"{value:.9g}") if isinstance(value, float) else value
        for key, value in figures(name).items()
    }


if __name__ == "__main__":
    lines = [f"{json.dumps(name)}: {json.dumps(as_stored(name))}" for name in names()]
    FIGURES.write_text("{\n" + ",\n".join(lines) + "\n}\n", encoding="utf-8")
