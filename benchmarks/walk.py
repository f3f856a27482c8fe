"""Long random walks through edits, plans, branches, clones and kills; see tests/support/walk.py.

uv run python -m benchmarks.walk [ROUNDS [SEED...]]
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.support.study import isolate
from tests.support.walk import Walk

isolate()
rounds, *seeds = map(int, sys.argv[1:] or ["5"])
for seed in seeds or range(1, 5):
    with TemporaryDirectory() as folder:
        walk = Walk(Path(folder), seed)
        walk.take_random_steps(rounds)
        print(
            f"seed {seed}: after {len(walk.steps)} steps, {walk.published} states could be "
            f"published and {walk.refused} were refused; {walk.count} results are on record",
            flush=True,
        )
