"""Greedy matching on the Mahalanobis distance or under match.within, through a k-d tree.

Every point is a row of numbers. First come its constrained axes, on which a partner must lie in an
interval: its position on the line, and the columns of match.within. The axes of the distance
follow. A query is a focal point's row, and then the first and last position of its window.
"""

import heapq
from typing import NamedTuple

import numpy as np
import pandas as pd

from equipoise.adjust.line import Line, Pairs, share_ties
from equipoise.numerics.arrays import Floats, Ints, run_starts, stable_order
from equipoise.numerics.kernel import kernel
from equipoise.numerics.threads import parallel_map

_LEAF_SIZE = 16
_FEW_AXES = 6  # With more, a tree prunes so little that BLAS measures a whole window sooner.
_SHORTLIST = 32  # partners remembered for each query, when they are measured in that way
_FIRST, _LAST = -2, -1  # the columns of a query that hold its window


class Tree(NamedTuple):
    """A complete binary tree. Node 1 is the root, and the children of k are 2k and 2k + 1."""

    rows: Floats  # of the partners, leaf by leaf; a position here is called a slot
    leaf_starts: Ints
    bounds: Floats  # for each node and axis, the minimum and the maximum
    tolerance: Floats  # for each column of match.within


def nearest_in_space(line: Line, queue: Ints, ratio: int, replace: bool, closest: bool) -> Pairs:
    """Give the queue's points their nearest partners, in turn or else the `closest` pair first."""
    if line.focal.all() or not len(queue):
        return queue[:0], queue[:0]
    window_start, window_stop = line.windows()
    within = np.empty((len(line), 0)) if line.within is None else line.within
    if line.coordinates is None:
        partners, leaf_starts = _leaves_by_cell(line, within)
    else:
        partners, leaf_starts = _leaves_by_median(line, within, window_stop - window_start)
    coordinates = line.logit if line.coordinates is None else line.coordinates
    rows = np.column_stack([np.arange(len(line)), within, coordinates])
    tree = _build_tree(rows[partners], leaf_starts, line.tolerance)
    queries = np.column_stack([rows[queue], window_start[queue], window_stop[queue] - 1])
    # Matching is sequential, but the first choices can be found beforehand on all cores.
    if line.coordinates is not None and line.coordinates.shape[1] > _FEW_AXES:
        shortlists = _shortlists_by_brute_force(queries, tree)
    else:
        shortlists = _shortlists_by_tree(queries, tree)
    matchable = np.flatnonzero(shortlists[:, 0] >= 0)
    link_query, link_slot = _match(
        queries[matchable], shortlists[matchable], tree, ratio, replace, closest and not replace
    )
    focal, partner = queue[matchable[link_query]], partners[link_slot]
    return _share_identical(line, rows[:, 1:], focal, partner) if replace else (focal, partner)


def _leaves_by_cell(line: Line, within: Floats) -> tuple[Ints, Ints]:
    """Return the partners by leaf and the leaves' starts, when the distance is on the logit.

    Sorting is enough: into cells as wide as the tolerances, and inside each along the line.
    """
    partners = np.flatnonzero(~line.focal)
    for column, tolerance in zip(within.T[::-1], line.tolerance[::-1], strict=True):
        cell = np.floor((column[partners] - column[partners].min()) / max(tolerance, 1e-100))
        partners = partners[stable_order(cell)]
    n_leaves = 1 << ((len(partners) - 1) // _LEAF_SIZE).bit_length()
    return partners, np.arange(n_leaves + 1) * len(partners) // n_leaves


def _leaves_by_median(line: Line, within: Floats, window_sizes: Ints) -> tuple[Ints, Ints]:
    """Return the partners by leaf and the leaves' starts, by halving nodes on their widest axis.

    Width is variance. The constrained axes take part, so that a caliper, a stratum or a tolerance
    prunes the tree too. They are scaled so that the interval allowed on each is 3 wide.
    """
    window = np.median(window_sizes)
    position = np.arange(len(line)) * (3 / window if window < len(line) else 0)
    scaled = 1.5 * within / np.maximum(line.tolerance, 1e-9 * np.ptp(within, axis=0) + 1e-300)
    axes = np.c_[line.coordinates, position, scaled]
    partners = np.flatnonzero(~line.focal)
    starts = np.array([0, len(partners)])
    while np.diff(starts).max() > _LEAF_SIZE:
        values, sizes = axes[partners], np.diff(starts)
        sums = np.add.reduceat(values, starts[:-1])
        scatter = np.add.reduceat(values**2, starts[:-1]) - sums**2 / sizes[:, None]
        node = np.repeat(np.arange(len(sizes)), sizes)
        split_values = values[np.arange(len(node)), scatter.argmax(axis=1)[node]]
        partners = partners[np.lexsort((split_values, node))]
        starts = np.sort(np.r_[starts, starts[:-1] + sizes // 2])
    return partners, starts


def _build_tree(rows: Floats, leaf_starts: Ints, tolerance: Floats) -> Tree:
    bounds = []
    for extreme in (np.minimum, np.maximum):
        levels = [extreme.reduceat(rows, leaf_starts[:-1])]
        while len(levels[0]) > 1:
            levels.insert(0, extreme(levels[0][::2], levels[0][1::2]))
        bounds.append(np.concatenate([levels[0], *levels]))  # Node 0 is only padding.
    return Tree(rows, leaf_starts, np.stack(bounds, axis=2), tolerance)


def _shortlists_by_tree(queries: Floats, tree: Tree) -> Ints:
    """Return the slot of each query's nearest partner, or -1 if it has none."""
    shortlists = np.full((len(queries), 1), -1)

    def fill(batch: Ints) -> None:
        empty = shortlists[batch, :0]
        matched, slots = _match(queries[batch], empty, tree, ratio=1, replace=True, closest=False)
        shortlists[batch[matched], 0] = slots

    # In the line's order, one search leaves in the processor's cache what the next one needs.
    parallel_map(fill, np.array_split(stable_order(queries[:, 0]), 8), 4 * len(queries))
    return shortlists


def _shortlists_by_brute_force(queries: Floats, tree: Tree) -> Ints:
    """Return the slots of each query's nearest partners, in order and padded with -1."""
    shortlists = np.full((len(queries), _SHORTLIST), -1)
    tolerance, n_constrained = tree.tolerance, 1 + len(tree.tolerance)
    slots = stable_order(tree.rows[:, 0])
    rows = tree.rows[slots]  # in the line's order, so that a window is a slice

    def fill(batch: Ints) -> None:
        batch_queries = queries[batch]
        low = np.searchsorted(rows[:, 0], batch_queries[:, _FIRST].min())
        high = np.searchsorted(rows[:, 0], batch_queries[:, _LAST].max() + 1)
        scores = np.full((len(batch), _SHORTLIST), np.inf)
        nearest = np.full((len(batch), _SHORTLIST), -1)
        for start in range(low, high, 2_048):
            block = rows[start : min(start + 2_048, high)]
            products = batch_queries[:, n_constrained:_FIRST] @ block[:, n_constrained:].T
            _update_shortlists(products, batch_queries, block, start, tolerance, scores, nearest)
        shortlists[batch] = np.where(nearest < 0, -1, slots[nearest])

    batches = np.array_split(stable_order(queries[:, 0]), 1 + len(queries) // 256)
    parallel_map(fill, batches, 4 * shortlists.size)
    return shortlists


@kernel(steps=2)
def _update_shortlists(
    products: Floats,
    queries: Floats,
    block: Floats,
    block_start: int,
    tolerance: Floats,
    scores: Floats,
    nearest: Ints,
) -> None:
    """Insert a block of partners into each query's list of the `nearest`, sorted by `scores`.

    For a query q, partner p has the score |p|²/2 - q·p, which orders the partners as |p - q| does.
    """
    n_constrained, half_norms = 1 + len(tolerance), np.zeros(len(block))
    for row in range(len(block)):
        for axis in range(n_constrained, block.shape[1]):
            half_norms[row] += block[row, axis] * block[row, axis] / 2
    for query in range(len(queries)):
        worst_score = scores[query, -1]
        for row in range(len(block)):
            score = half_norms[row] - products[query, row]
            if score >= worst_score:
                continue
            allowed = queries[query, _FIRST] <= block[row, 0] <= queries[query, _LAST]
            for axis in range(1, n_constrained):
                allowed &= abs(block[row, axis] - queries[query, axis]) <= tolerance[axis - 1]
            if allowed:
                rank = scores.shape[1] - 1
                while rank and scores[query, rank - 1] > score:
                    scores[query, rank] = scores[query, rank - 1]
                    nearest[query, rank] = nearest[query, rank - 1]
                    rank -= 1
                scores[query, rank], nearest[query, rank] = score, block_start + row
                worst_score = scores[query, -1]


@kernel(steps=40)
def _match(
    queries: Floats, shortlists: Ints, tree: Tree, ratio: int, replace: bool, closest: bool
) -> Pairs:
    """Match greedily, and return each link's query and slot. All distances here are squared.

    The first free partner on a query's shortlist is its nearest. If all are taken, a depth-first
    search visits the nearer child first, and skips each node that cannot beat the best so far. As
    partners are taken, the bounds on the constrained axes shrink, so spent nodes are skipped too.

    Under `closest`, queries wait in a heap by the distance that they last found. That distance can
    only grow, so a query that still beats the top of the heap has the closest pair of all.
    """
    rows, leaf_starts, bounds, tolerance = tree
    n_leaves, n_constrained, n_axes = len(leaf_starts) - 1, 1 + len(tolerance), rows.shape[1]
    leaf_of = np.repeat(np.arange(n_leaves), np.diff(leaf_starts))
    free = np.ones(len(rows), dtype=np.bool_)
    stack_node, stack_bound = np.empty(128, dtype=np.int64), np.empty(128)
    allowed_min, allowed_max = np.empty(n_constrained), np.empty(n_constrained)

    def set_free(slot: int, is_free: bool) -> None:
        """Take or return a partner, and update the bounds from its leaf upwards."""
        free[slot], leaf = is_free, leaf_of[slot]
        for axis in range(n_constrained):
            low, high, node = np.inf, -np.inf, n_leaves + leaf
            if not is_free and bounds[node, axis, 0] < rows[slot, axis] < bounds[node, axis, 1]:
                continue
            for member in range(leaf_starts[leaf], leaf_starts[leaf + 1]):
                if free[member]:
                    low, high = min(low, rows[member, axis]), max(high, rows[member, axis])
            while node and (bounds[node, axis, 0] != low or bounds[node, axis, 1] != high):
                bounds[node, axis, 0], bounds[node, axis, 1] = low, high
                sibling = node ^ 1
                low, high = min(low, bounds[sibling, axis, 0]), max(high, bounds[sibling, axis, 1])
                node //= 2

    def distance_to_slot(query: int, slot: int) -> float:
        total = 0.0
        for axis in range(n_constrained, n_axes):
            gap = rows[slot, axis] - queries[query, axis]
            total += gap * gap
        return total

    def distance_to_node(query: int, node: int) -> float:
        """Return a lower bound, which is infinite if the node has no partner that is allowed."""
        for axis in range(n_constrained):
            low, high = bounds[node, axis, 0], bounds[node, axis, 1]
            if high < allowed_min[axis] or low > allowed_max[axis]:
                return np.inf
        total = 0.0
        for axis in range(n_constrained, n_axes):
            value = queries[query, axis]
            gap = max(bounds[node, axis, 0] - value, value - bounds[node, axis, 1], 0.0)
            total += gap * gap
        return total

    def nearest_free(query: int) -> tuple[float, int]:
        """Return the distance and slot of the nearest free partner, or a slot of -1."""
        for listed in shortlists[query]:
            if listed < 0:  # The shortlist held every partner that is allowed.
                return np.inf, -1
            if free[listed]:
                return distance_to_slot(query, listed), listed
        allowed_min[0], allowed_max[0] = queries[query, _FIRST], queries[query, _LAST]
        for axis in range(1, n_constrained):
            allowed_min[axis] = queries[query, axis] - tolerance[axis - 1]
            allowed_max[axis] = queries[query, axis] + tolerance[axis - 1]
        best_distance, best_slot, depth = np.inf, -1, 1
        stack_node[0], stack_bound[0] = 1, distance_to_node(query, 1)
        while depth:
            depth -= 1
            node = stack_node[depth]
            if stack_bound[depth] >= best_distance:
                continue
            if node < n_leaves:
                left, right = 2 * node, 2 * node + 1
                to_left, to_right = distance_to_node(query, left), distance_to_node(query, right)
                nearer, farther = (left, right) if to_left <= to_right else (right, left)
                stack_node[depth], stack_bound[depth] = farther, max(to_left, to_right)
                stack_node[depth + 1], stack_bound[depth + 1] = nearer, min(to_left, to_right)
                depth += 2
                continue
            for slot in range(leaf_starts[node - n_leaves], leaf_starts[node - n_leaves + 1]):
                allowed = free[slot]
                for axis in range(n_constrained):
                    value = rows[slot, axis]
                    allowed &= (allowed_min[axis] <= value) & (value <= allowed_max[axis])
                distance = distance_to_slot(query, slot)
                if allowed & (distance < best_distance):
                    best_distance, best_slot = distance, slot
        return best_distance, best_slot

    # With replacement, a query takes all its partners in one turn and then gives them back.
    n_rounds, per_turn = (1, ratio) if replace else (ratio, 1)
    link_query, link_slot = np.empty((2, len(queries) * ratio), dtype=np.int64)
    n_links, queue = 0, np.arange(len(queries))
    for _ in range(n_rounds):
        round_start, n_served = n_links, 0
        heap = [(0.0, 0) for _ in range(0)]  # This tells numba the type of the empty list.
        while n_served < len(queue) or heap:
            if n_served < len(queue):
                query = queue[n_served]
                n_served += 1
            else:
                query = heapq.heappop(heap)[1]
            rival_distance = 0.0  # A query that has not been served could be at any distance.
            if n_served == len(queue):
                rival_distance = heap[0][0] if heap else np.inf
            turn_start = n_links
            for _ in range(per_turn):
                distance, slot = nearest_free(query)
                if slot < 0:
                    break
                if closest and distance > rival_distance:
                    heapq.heappush(heap, (distance, query))
                    break
                if per_turn > 1 or not replace:  # Otherwise threads may share the tree.
                    set_free(slot, False)
                link_query[n_links], link_slot[n_links] = query, slot
                n_links += 1
            if per_turn > 1:
                for link in range(turn_start, n_links):
                    set_free(link_slot[link], True)
        queue = link_query[round_start:n_links]
    return link_query[:n_links], link_slot[:n_links]


def _share_identical(line: Line, rows: Floats, focal: Ints, partner: Ints) -> Pairs:
    """Spread the links evenly over partners that agree in their row, logit and stratum."""
    partners = np.flatnonzero(~line.focal)
    values = pd.DataFrame(np.c_[rows, line.logit, line.stratum][partners])
    tie = values.groupby(list(values), sort=False).ngroup().to_numpy()
    order = stable_order(tie)
    position = np.empty(len(line), dtype=np.int64)
    position[partners[order]] = np.arange(len(order))
    return share_ties(focal, position[partner], partners[order], run_starts(tie[order]))
