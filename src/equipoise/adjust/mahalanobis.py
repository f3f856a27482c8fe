"""Greedy matching on the Mahalanobis distance, through a k-d tree that partners can leave."""

import heapq

import numpy as np
import pandas as pd

from equipoise.adjust.line import Line, Pairs, share_ties, windows
from equipoise.numerics.arrays import Floats, Ints, run_starts, stable_order
from equipoise.numerics.kernel import kernel

_LEAF = 32


def nearest_in_space(line: Line, queue: Ints, ratio: int, replace: bool, closest: bool) -> Pairs:
    assert line.space is not None
    members = np.flatnonzero(~line.focal)
    if not len(members) or not len(queue):
        return queue[:0], queue[:0]
    first, last = windows(line.value, line.stratum, line.width)
    # A place on the line is one more axis, so that a caliper or a stratum prunes the tree too.
    window = np.median(last - first)
    members, starts = _grow(line.space, members, 3 / window if window < len(first) else 0)
    inside = line.space[members]
    low, high, earliest, latest = [
        _bounds(values, starts, extreme)
        for values in (inside, members)
        for extreme in (np.minimum, np.maximum)
    ]
    tree = members, inside, starts, low, high, earliest, latest
    pairs = _search(line.space, (first, last), queue, tree, ratio, replace, closest and not replace)
    return _spread(line, pairs) if replace else pairs


def _grow(space: Floats, members: Ints, place_scale: float) -> tuple[Ints, Ints]:
    """Halve each node on its widest axis. Returns the members by leaf, and the leaves' starts."""
    starts = np.array([0, len(members)])
    while np.diff(starts).max() > _LEAF:
        axes, sizes = np.c_[space[members], members * place_scale], np.diff(starts)
        sums, squares = (np.add.reduceat(values, starts[:-1]) for values in (axes, axes**2))
        node = np.repeat(np.arange(len(sizes)), sizes)
        widest = (squares - sums**2 / sizes[:, None]).argmax(axis=1)
        members = members[np.lexsort((axes[np.arange(len(node)), widest[node]], node))]
        starts = np.sort(np.r_[starts, starts[:-1] + sizes // 2])
    return members, starts


def _bounds(values: np.ndarray, starts: Ints, extreme: np.ufunc) -> np.ndarray:
    """One bound of every node. Node 1 is the root, and the children of k are 2k and 2k + 1."""
    levels = [extreme.reduceat(values, starts[:-1])]
    while len(levels[-1]) > 1:
        levels.append(extreme(levels[-1][::2], levels[-1][1::2]))
    return np.concatenate([levels[-1], *levels[::-1]])


def _spread(line: Line, pairs: Pairs) -> Pairs:
    """Share the links evenly among partners that are alike in every way."""
    assert line.space is not None
    partners = np.flatnonzero(~line.focal)
    kind = pd.DataFrame(np.c_[line.space, line.value, line.stratum][partners])
    group = kind.groupby(list(kind), sort=False).ngroup().to_numpy()
    order = stable_order(group)
    place = np.empty(len(line.unit), dtype=np.int64)
    place[partners[order]] = np.arange(len(order))
    return share_ties(pairs[0], place[pairs[1]], partners[order], run_starts(group[order]))


@kernel(steps=200)
def _search(
    space: Floats, window: Pairs, queue: Ints, tree: tuple, ratio: int, replace: bool, closest: bool
) -> Pairs:
    (first, last), (members, inside, starts, low, high, earliest, latest) = window, tree
    leaves, axes = len(starts) - 1, space.shape[1]
    leaf_of = np.repeat(np.arange(leaves), np.diff(starts)) + leaves
    free, left = np.ones(len(members), dtype=np.bool_), np.zeros(2 * leaves, dtype=np.int64)
    left[leaves:] = np.diff(starts)
    for node in range(leaves - 1, 0, -1):
        left[node] = left[2 * node] + left[2 * node + 1]
    stack, floors = np.empty(128, dtype=np.int64), np.empty(128)

    def mark(slot: int, change: int) -> None:
        free[slot], node = change > 0, leaf_of[slot]
        while node:
            left[node] += change
            node //= 2

    def floor(point: int, node: int) -> float:
        if not left[node] or latest[node] < first[point] or earliest[node] >= last[point]:
            return np.inf
        total = 0.0
        for axis in range(axes):
            at = space[point, axis]
            total += max(low[node, axis] - at, at - high[node, axis], 0.0) ** 2
        return total

    def nearest(point: int) -> tuple[float, int]:
        best, found, depth = np.inf, -1, 1
        stack[0], floors[0] = 1, floor(point, 1)
        while depth:
            depth -= 1
            node = stack[depth]
            if floors[depth] >= best:
                continue
            if node < leaves:
                one, other = floor(point, 2 * node), floor(point, 2 * node + 1)
                stack[depth], stack[depth + 1] = 2 * node + (one <= other), 2 * node + (one > other)
                floors[depth], floors[depth + 1] = max(one, other), min(one, other)
                depth += 2
                continue
            for slot in range(starts[node - leaves], starts[node - leaves + 1]):
                if free[slot] and first[point] <= members[slot] < last[point]:
                    total = 0.0
                    for axis in range(axes):
                        total += (inside[slot, axis] - space[point, axis]) ** 2
                    if total < best:
                        best, found = total, slot
        return best, found

    choosers, chosen = np.empty((2, len(queue) * ratio), dtype=np.int64)
    links, waiting = 0, queue
    for _ in range(1 if replace else ratio):
        before = links
        # Under `closest` a point's key is a lower bound on its distance; else it is its turn.
        heap = [(0.0, turn) for turn in range(len(waiting))]
        while heap:
            _, turn = heapq.heappop(heap)
            own = links
            for _ in range(ratio if replace else 1):
                distance, slot = nearest(waiting[turn])
                if slot < 0:
                    break
                if closest and heap and distance > heap[0][0]:
                    heapq.heappush(heap, (distance, turn))
                    break
                mark(slot, -1)
                choosers[links], chosen[links] = waiting[turn], slot
                links += 1
            for link in range(own, links if replace else own):
                mark(chosen[link], 1)
        waiting = choosers[before:links]
    return choosers[:links], members[chosen[:links]]
