"""Time and peak memory of `analyze`, each case in a new process with compiled kernels cached.

uv run python benchmarks/speed.py [CASE...]
"""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor

from tables import ROLES, table

import equipoise
from equipoise.spec.resolve import with_changes

RULES = {
    "cohort.derive": {f"d{at}": f"x{at} * x{at + 1} + abs(x{at + 2})" for at in range(5)},
    "cohort.include": {f"rule {at}": f"d{at} < 9 and x{at} > -3.5" for at in range(5)},
}
OUTCOMES = {f"y{at}": {"data": {"outcome": f"y{at}"}} for at in range(9)}
CASES = {
    "nearest": (1_000_000, "usual", {"method": "nearest"}),
    "rules": (1_000_000, "usual", {"method": "nearest", **RULES}),
    "ten-outcomes": (1_000_000, "outcomes", {"method": "nearest", "analyses": OUTCOMES}),
    "radius": (1_000_000, "usual", {"method": "radius"}),
    "within": (1_000_000, "usual", {"method": "nearest", "match.within": {"x0": 0.3}}),
    "radius-within": (1_000_000, "usual", {"method": "radius", "match.within": {"x0": 0.3}}),
    "optimal": (1_000_000, "usual", {"method": "optimal"}),
    "full": (1_000_000, "usual", {"method": "full"}),
    "mahalanobis": (200_000, "usual", {"method": "nearest", "match.distance": "mahalanobis"}),
    "ipw": (1_000_000, "usual", {"method": "ipw", "estimate.outcome_model": "none"}),
    "entropy": (1_000_000, "usual", {"method": "entropy", "estimate.outcome_model": "none"}),
    "default": (1_000_000, "usual", {}),
    "default-ate": (1_000_000, "usual", {"estimand": "ATE"}),
    "three-arms": (1_000_000, "arms", {"data.arms": [0, 1, 2]}),
    "dose": (1_000_000, "dose", {"data.dose": True}),
    "modifiers": (1_000_000, "usual", {"estimate.modifiers": ["x0", "x1", "x9"]}),
    "time-to-event": (1_000_000, "timed", {"data.time": "time", "estimate.horizon": 1}),
    "imputed": (5_000, "incomplete", {"data.missing": "impute"}),
}


def measure(name):
    n, shape, changes = CASES[name]
    rows, params = (
        table(n, shape),
        with_changes({"data": ROLES, "balance": {"override": "a benchmark"}}, changes),
    )
    seconds = []
    for _ in range(2):
        start = time.perf_counter()
        equipoise.analyze(rows, params).units  # noqa: B018
        seconds.append(time.perf_counter() - start)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return f"| {name} | {n:,} | {seconds[0]:.1f} | {seconds[1]:.1f} | {peak:.1f} |"


if __name__ == "__main__":
    print(
        "| case | rows | first call, with imports (s) | second call (s) | peak GB "
        "|\n|---|--:|--:|--:|--:|"
    )
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for line in pool.map(measure, sys.argv[1:] or CASES):
            print(line, flush=True)
