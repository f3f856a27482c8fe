"""The ledger of published sums, against a search through every small group of people."""

from itertools import combinations

import numpy as np
import pytest

from equipoise.inference.differencing import Ledger, Sum

PEOPLE, MIN_CELL = 24, 3


def isolates_a_few(sets):
    """Some combination is about a few people alone just if the rank falls without them."""
    matrix = np.array(sets, dtype=float)
    rank = np.linalg.matrix_rank(matrix)
    groups = combinations(range(PEOPLE), MIN_CELL - 1)
    return any(np.linalg.matrix_rank(np.delete(matrix, few, axis=1)) < rank for few in groups)


def total(members):
    return Sum(np.flatnonzero(members), np.ones(members.sum()))


@pytest.mark.parametrize("seed", range(12))
def test_no_combination_of_the_admitted_sums_is_about_a_few(seed):
    rng = np.random.default_rng(seed)
    everyone = np.ones(PEOPLE, dtype=bool)
    ledger, admitted, verdicts = Ledger(PEOPLE, MIN_CELL), [everyone], []
    ledger.enter([total(everyone)])
    for step in range(8):
        members = rng.random(PEOPLE) < 0.5
        if step % 2:  # This one is an earlier set, or its complement, but for one or two people.
            members = admitted[-1] ^ (rng.random() < 0.5)
            members[rng.choice(PEOPLE, rng.integers(1, MIN_CELL), replace=False)] ^= True
        verdicts.append(ledger.admit([total(members)]))
        if verdicts[-1]:
            admitted.append(members)
        assert not isolates_a_few(admitted)
    assert verdicts[0]
    assert not any(verdicts[1::2])
