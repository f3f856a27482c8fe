"""Seconds for every feature: `analyze` on four shapes of table, the commands, and a peer.

uv run python benchmarks/features.py [--r RSCRIPT] [--doubleml PYTHON] [--only PART] [CASE...]
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from cases import CASES, parameters
from peers import in_doubleml, in_r
from tables import table

import equipoise

SHAPES = [(2_000, 10), (20_000, 60), (100_000, 10), (1_000_000, 10)]
SLOW = {"20 imputations": 100_000}  # the most rows
IN_R = {"nearest": "nearest", "subclass": "subclass", "exact": "cem", "ipw": "ipw"}
IN_R["mahalanobis"] = "mahalanobis"
IN_DOUBLEML = {"default": "ATTE", "ATE": "ATE", "three arms": "arms", "dose": "dose"}


def timed(work, *given, **options):
    start = time.perf_counter()
    work(*given, **options)
    return time.perf_counter() - start


def analysis(name, n, width=10):
    """After a call on fewer rows, which pays for the imports and loads the kernels."""
    rows, params = table(n, CASES[name][0], width), parameters(name, width)
    equipoise.analyze(rows[: min(n, 2_000 if name in SLOW else 60_000)], params)
    return timed(lambda: equipoise.analyze(rows, params).units)


def in_python(name, _):
    return [f"{analysis(name, *at):.2f}" if at[0] <= SLOW.get(name, at[0]) else "" for at in SHAPES]


def by_commands(name, _):
    """`init`, a cold `dvc repro`, and `equipoise run` with another seed, on 100,000 rows."""
    with tempfile.TemporaryDirectory() as folder:
        table(100_000, CASES[name][0]).to_parquet(data := Path(folder, "table.parquet"))
        params, study = parameters(name, 10), Path(folder, "study")
        roles = [f"--{key}={params['data'][key]}" for key in ("treatment", "outcome")]
        roles.append(f"--covariates={','.join(params['data']['covariates'])}")
        changes = {"balance.override": "a benchmark", **CASES[name][1]}
        roles += [f"-S{key}={json.dumps(value)}" for key, value in changes.items()]
        study.mkdir()
        commands = [
            ["equipoise", "init", ".", "--data", data, *roles],
            ["dvc", "repro"],
            ["equipoise", "run", "-S", "seed=1"],
        ]
        options = {"cwd": study, "check": True, "capture_output": True}
        return [f"{timed(subprocess.run, command, **options):.1f}" for command in commands]


def beside_a_peer(name, given):
    os.environ["EQUIPOISE_THREADS"] = "1"
    n = 1_000_000 if name == "default" else 100_000
    if given.r and name in IN_R:
        peer, theirs = "R", in_r(given.r, IN_R[name], table(n))["analysis"][0]
    elif given.doubleml and name in IN_DOUBLEML:
        peer, theirs = "DoubleML", in_doubleml(given.doubleml, IN_DOUBLEML[name], n)[0]
    else:
        return []
    ours = min(analysis(name, n) for _ in range(2))
    return [f"{n:,}", peer, f"{theirs:.1f}", f"{ours:.2f}", f"{theirs / ours:.0f}"]


PARTS = {
    "analyze": (in_python, [f"{n:,} by {width}" for n, width in SHAPES]),
    "commands": (by_commands, ["`init`", "`dvc repro`", "`run`"]),
    "peers": (beside_a_peer, ["rows", "peer", "its seconds", "ours", "times as fast"]),
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("cases", nargs="*", default=[*CASES])
    parser.add_argument("--r")
    parser.add_argument("--doubleml")
    parser.add_argument("--only", choices=[*PARTS])
    given = parser.parse_args()
    for measure, header in [PARTS[given.only]] if given.only else PARTS.values():
        print(f"\n| case | {' | '.join(header)} |\n|---|{'--:|' * len(header)}")
        with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
            for name in given.cases:
                if cells := pool.submit(measure, name, given).result():
                    print(f"| {name} | {' | '.join(cells)} |", flush=True)
