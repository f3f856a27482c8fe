"""Each feature in memory on all cores, and on disk on one, must give the same bits.

The covariates are rounded to whole numbers, so that many units lie midway between two partners.
With --dask, the second run is on a cluster of two workers on this computer.

uv run python benchmarks/same_bits.py [--rows N] [--dask] [CASE...]
"""

import argparse
import os
import sys
import time
from contextlib import ExitStack
from unittest.mock import patch

from cases import CASES, parameters
from tables import COVARIATES, table

import equipoise
from equipoise.core import footprint
from equipoise.numerics import memory
from equipoise.spec.resolve import resolve


def least_budget(params, rows):
    spec = resolve(params)
    shape = footprint.Shape(*rows.shape, imputed=spec.data.missing == "impute")
    budget = f"{footprint.needed(spec, shape)[0] + 1:.0f}B"
    return {"EQUIPOISE_MEMORY": budget, "EQUIPOISE_THREADS": "1"}


def analysed(rows, params, settings):
    with patch.dict(os.environ, settings):
        start = time.perf_counter()
        result = equipoise.analyze(rows, params)
        where = "on disk" if memory.stays_on_disk(*rows.shape) else "in memory"
        return result, f"{time.perf_counter() - start:.1f} s {where}"


def compare(name, n_rows, scheduler):
    rows, params = table(n_rows, CASES[name][0]), parameters(name, len(COVARIATES))
    rows[COVARIATES] = rows[COVARIATES].round()
    tight = {"EQUIPOISE_SCHEDULER": scheduler} if scheduler else least_budget(params, rows)
    first, first_run = analysed(rows, params, {"EQUIPOISE_MEMORY": "16GB"})
    second, second_run = analysed(rows, params, tight)
    same = first.metrics == second.metrics and first.units.equals(second.units)
    print(f"| {name} | {first_run} | {second_run} | {'yes' if same else 'NO'} |", flush=True)
    return same


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("cases", nargs="*", default=[*CASES])
    parser.add_argument("--rows", type=int, default=400_000)
    parser.add_argument("--dask", action="store_true")
    given = parser.parse_args()
    with ExitStack() as stack:
        address = None
        if given.dask:
            from distributed import LocalCluster

            cluster = LocalCluster(n_workers=2, host="127.0.0.1", dashboard_address="127.0.0.1:0")
            address = stack.enter_context(cluster).scheduler_address
        print("| case | first run | second run | the same |\n|---|---|---|---|")
        agreements = [compare(name, given.rows, address) for name in given.cases]
    sys.exit(not all(agreements))
