"""`optimal` and `full` against general solvers that are given the whole distance matrix."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment, linprog

from equipoise.adjust.full import minimum_edge_cover
from equipoise.adjust.optimal import optimal_pairs
from tests.adjust.problems import distances, lines, spaces

pytestmark = pytest.mark.usefixtures("either_way")
problems = lines(max_size=40) | spaces()


def best_assignment(cost):
    """The most pairs, and their least total."""
    chosen = cost[linear_sum_assignment(np.where(np.isfinite(cost), cost, 1e6))]
    return np.isfinite(chosen).sum(), pytest.approx(chosen[np.isfinite(chosen)].sum(), abs=1e-6)


@settings(max_examples=600)
@given(problems)
def test_pairs_are_the_most_and_then_the_nearest(line):
    focal, partner = optimal_pairs(line, 1)
    cost = distances(line)
    assert len({*focal, *partner}) == 2 * len(focal)
    assert (len(focal), cost[focal, partner].sum()) == best_assignment(cost)


@settings(max_examples=300)
@given(problems, st.integers(2, 3))
def test_one_to_k_is_a_joint_optimum_where_partners_suffice_and_rounds_elsewhere(line, ratio):
    focal, partner = optimal_pairs(line, ratio)
    assert len(set(partner)) == len(partner)
    for stratum in set(line.stratum):
        inside, links = line.stratum == stratum, line.stratum[focal] == stratum
        cost, seeking = distances(line), inside & line.focal
        own, taken = focal[links], partner[links]
        if np.isinf(line.caliper) and (inside & ~line.focal).sum() >= ratio * seeking.sum():
            assert (len(own), cost[own, taken].sum()) == best_assignment(
                np.repeat(cost[seeking], ratio, axis=0)
            )
            continue
        turn = np.array([np.sum(own[:at] == point) for at, point in enumerate(own)])
        for number in range(ratio):
            now = turn == number
            assert (now.sum(), cost[own[now], taken[now]].sum()) == best_assignment(cost[seeking])
            cost[:, taken[now]], seeking = np.inf, np.isin(np.arange(len(cost)), own[now])


@settings(max_examples=600)
@given(problems)
def test_full_matching_is_a_least_cover_by_stars(line):
    focal, partner = minimum_edge_cover(line)
    cost = distances(line)
    ends = np.nonzero(np.isfinite(cost))
    coverable = np.unique(ends)
    assert {*focal, *partner} == set(coverable)
    if not len(coverable):
        return
    degree = np.bincount(np.r_[focal, partner])
    assert (np.minimum(degree[focal], degree[partner]) == 1).all()
    touches = (coverable[:, None] == ends[0]) | (coverable[:, None] == ends[1])
    least = linprog(cost[ends], -1.0 * touches, -np.ones(len(coverable))).fun
    assert cost[focal, partner].sum() == pytest.approx(least, abs=1e-6)
