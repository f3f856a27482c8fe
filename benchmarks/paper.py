"""Coverage of the ratio, the total, the change, the modifiers' slopes and the calibrated interval.

uv run python benchmarks/paper.py [REPLICATIONS] [CASE ...]
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial

import numpy as np
import pandas as pd

import equipoise

COVARIATES = ["age", "visits", "income", "region"]
SLOPES = {"age": 0.0, "visits": 0.8, "region_south": -3.0, "region_west": 0.0}
MODIFIERS = ["age", "visits", "region"]
CONTROLS = [f"control_{number}" for number in range(20)]
CASES = {
    "default": {},
    "ATE": {"estimand": "ATE"},
    "nearest": {"method": "nearest", "match": {"caliper": None, "replace": True}},
    "clusters": {"data": {"cluster": "site"}},
    "imputed": {"data": {"missing": "impute", "imputations": 10}},
}


def draw(n, seed, varies=1.0, hidden=0.0):
    """Confounding that is not linear. `hidden` is a stable trait that nobody measured."""
    rng = np.random.default_rng(seed)
    age, visits = rng.normal(45, 11, n), rng.poisson(6, n)
    income, region = rng.lognormal(3, 0.5, n), rng.choice(["north", "south", "west"], n)
    trait, rich = rng.normal(size=n), np.log(income) - 3
    logit = -0.9 + 0.15 * (visits - 6) + 0.9 * rich + 0.3 * (region == "south") + hidden * trait
    t = rng.random(n) < 1 / (1 + np.exp(-logit - 0.3 * np.tanh((age - 45) / 8)))
    usual = 70 + 12 * rich + 2 * visits + 0.02 * (age - 45) ** 2 + 5 * trait
    effect = 8 + varies * (0.8 * (visits - 6) - 3 * (region == "south"))
    site = rng.integers(40, size=n)
    table = {"age": age, "visits": visits, "income": income, "region": region, "site": site}
    table |= {"t": t, "y": usual + t * effect + rng.normal(0, 6, n), "effect": effect}
    return pd.DataFrame({**table, "before": usual - 0.5 * visits + rng.normal(0, 6, n)})


@cache
def truths(estimand, hidden=0.0):
    table = draw(3_000_000, 10**6, hidden=hidden)
    target = table[table.t] if estimand == "ATT" else table
    effect, untreated = target.effect.mean(), (target.y - target.t * target.effect).mean()
    return effect, 1 + effect / untreated


def run(table, case, data=None, **estimate):
    roles = {"treatment": "t", "outcome": "y", "covariates": COVARIATES}
    if case == "nearest":
        estimate = {"outcome_model": "linear", **estimate}
    params = {**CASES[case], "estimate": estimate, "balance": {"override": "a simulation"}}
    params["data"] = roles | params.get("data", {}) | (data or {})
    if case == "imputed":
        table = table.assign(visits=table.visits.mask((table.index % 4 == 0) & (table.age < 55)))
    if case == "clusters":
        shift = np.random.default_rng(len(table[table.t])).normal(0, 2, 40)[table.site]
        table = table.assign(y=table.y + shift * (table.t - 0.5))
    return equipoise.analyze(table, params).metrics


def covers(metrics, prefix, truth):
    return metrics[f"{prefix}ci_low"] <= truth <= metrics[f"{prefix}ci_high"]


def replicate(case, seed, n=2_000):
    estimand = CASES[case].get("estimand", "ATT")
    (effect, ratio), table = truths(estimand), draw(n, seed)
    found = run(table, case, scale="ratio", modifiers=MODIFIERS)
    size = found["total.estimate"] / found["difference.estimate"]
    row = {"ratio": covers(found, "", ratio), "total": covers(found, "total.", effect * size)}
    row |= {name: covers(found, f"modifier.{name}.", slope) for name, slope in SLOPES.items()}
    flat = run(draw(n, seed, varies=0), case, modifiers=MODIFIERS)
    change = run(draw(n, seed, hidden=0.7), case, {"baseline": "before"})
    row |= {"change": covers(change, "", truths(estimand, 0.7)[0])}
    return row | {"test rejects": flat["heterogeneity_p"] < 0.05}


def calibrated(seed, n=2_000):
    """Every outcome, the real one too, has a bias from one distribution."""
    rng, table = np.random.default_rng([seed, 1]), draw(n, seed, varies=0)
    for name in CONTROLS:
        table[name] = table.visits + rng.normal(0, 7, n) + table.t * rng.normal(1.5, 1)
    table["y"] += table.t * rng.normal(1.5, 1)
    found = run(table, "default", {"negative_controls": CONTROLS}, outcome_model="linear")
    return {"ordinary": covers(found, "", 8), "calibrated": covers(found, "calibrated.", 8)}


if __name__ == "__main__":
    seeds = range(int(sys.argv[1]) if sys.argv[1:] else 600)
    with ProcessPoolExecutor() as pool:
        for case in sys.argv[2:] or [*CASES, "calibrated"]:
            job = calibrated if case == "calibrated" else partial(replicate, case)
            shares = 100 * pd.DataFrame(pool.map(job, seeds, chunksize=10)).mean()
            print(
                f"{case}:", ", ".join(f"{key} {at:.1f}" for key, at in shares.items()), flush=True
            )
