"""How often the 95% interval of a matched ATE covers the truth. It fails outside 89 to 99 of 100.

uv run python benchmarks/matched_ate.py
"""

import equipoise
from equipoise.simulate import generators, loyalty
from equipoise.spec.model import Simulate

TRUE_EFFECT = 12
DESIGNS = {
    "radius": {"method": "radius", "match": {"caliper": 0.05}},
    "nearest with replacement": {"method": "nearest", "match": {"replace": True}},
}


def covers(design, seed):
    table = generators.draw(Simulate(design="loyalty", n=500), seed)
    balance = {"override": "a simulation of the interval itself"}
    params = {"data": loyalty.ROLES, "estimand": "ATE", "balance": balance, **design}
    metrics = equipoise.analyze(table, params).metrics
    return metrics["ci_low"] < TRUE_EFFECT < metrics["ci_high"]


if __name__ == "__main__":
    for name, design in DESIGNS.items():
        covered = sum(covers(design, seed) for seed in range(100))
        print(f"{name}: {covered} of 100")
        assert 89 <= covered <= 99, name
