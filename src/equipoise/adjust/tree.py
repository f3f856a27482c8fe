"""Greedy matching through a tree that partners can leave.

It serves where neighbours on the line are not enough: the Mahalanobis distance, and match.within.
"""

import heapq

import numpy as np
import pandas as pd

from equipoise.adjust.line import Line, Pairs, share_ties, windows
from equipoise.numerics.arrays import Floats, Ints, run_starts, stable_order
from equipoise.numerics.kernel import kernel
from equipoise.numerics.threads import in_parallel

_LEAF = 16
_FEW_AXES, _HINTS = 6, 32


def nearest_in_space(line: Line, queue: Ints, ratio: int, replace: bool, closest: bool) -> Pairs:
    members = np.flatnonzero(~line.focal)
    if not len(members) or not len(queue):
        return queue[:0], queue[:0]
    first, last = windows(line.value, line.stratum, line.width)
    box = np.empty((len(first), 0)) if line.box is None else line.box
    if line.space is None:
        members, starts = _by_cell(box, line.reach, members)
    else:
        # A place on the line is one more axis, so that a caliper or a stratum prunes the tree too.
        window = np.median(last - first)
        places = np.arange(len(first)) * (3 / window if window < len(first) else 0)
        limited = 1.5 * box / np.maximum(line.reach, 1e-9 * np.ptp(box, axis=0) + 1e-300)
        members, starts = _grow(np.c_[line.space, places, limited], members)
    # A point's row has its place on the line, then the columns of the box, then those of distance.
    distant = line.value[:, None] if line.space is None else line.space
    points = np.column_stack([np.arange(len(first)), box, distant])
    inside = points[members]
    bounds = np.stack([_bounds(inside, starts, end) for end in (np.minimum, np.maximum)], axis=2)
    asked = np.column_stack([points[queue], first[queue], last[queue] - 1])
    tree = (inside, starts, bounds, line.reach)
    count = _HINTS if distant.shape[1] > _FEW_AXES else 1
    hints, by_place = np.full((len(queue), count), -1), stable_order(members)

    def by_tree(turns: Ints) -> None:
        found, slots = _search(asked[turns], hints[turns, :0], *tree, 1, True, False)
        hints[turns[found], 0] = slots

    def by_products(turns: Ints) -> None:
        """Among many axes a tree prunes little, and BLAS measures a whole window sooner."""
        own, limited = asked[turns], 1 + len(line.reach)
        low, high = np.searchsorted(in_line[:, 0], [own[:, -2].min(), own[:, -1].max() + 1])
        best, slots = np.full((len(turns), count), np.inf), np.full((len(turns), count), -1)
        for start in range(low, high, 2_048):
            rows = in_line[start : min(start + 2_048, high)]
            products = own[:, limited:-2] @ rows[:, limited:].T
            _keep_nearest(products, own, rows, line.reach, best, slots, start)
        hints[turns] = np.where(slots < 0, -1, by_place[slots])

    # A first choice that is still free needs no second search. They are found on all cores, and in
    # an order in which one search leaves in the processor's cache what the next needs.
    in_line = inside[by_place] if count > 1 else inside[:0]
    batches = np.array_split(stable_order(queue), 8 if count == 1 else 1 + len(queue) // 256)
    in_parallel(by_tree if count == 1 else by_products, batches, 4 * len(queue) * count)
    hoping = np.flatnonzero(hints[:, 0] >= 0)
    rules = ratio, replace, closest and not replace
    turns, slots = _search(asked[hoping], hints[hoping], *tree, *rules)
    turns = hoping[turns]
    pairs = queue[turns], members[slots]
    return _spread(line, points[:, 1:], pairs) if replace else pairs


def _by_cell(box: Floats, reach: Floats, members: Ints) -> tuple[Ints, Ints]:
    """On the logit one sort makes the tree: by cells as wide as the reach, then along the line."""
    for values, width in zip(box.T[::-1], reach[::-1], strict=True):
        own = values[members]
        members = members[stable_order(np.floor((own - own.min()) / max(width, 1e-100)))]
    leaves = 1 << ((len(members) - 1) // _LEAF).bit_length()
    return members, np.arange(leaves + 1) * len(members) // leaves


def _grow(space: Floats, members: Ints) -> tuple[Ints, Ints]:
    """Halve each node on its widest axis. Returns the members by leaf, and the leaves' starts."""
    starts = np.array([0, len(members)])
    while np.diff(starts).max() > _LEAF:
        axes, sizes = space[members], np.diff(starts)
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


def _spread(line: Line, points: Floats, pairs: Pairs) -> Pairs:
    """Share the links evenly among partners that are alike in every way."""
    partners = np.flatnonzero(~line.focal)
    kind = pd.DataFrame(np.c_[points, line.value, line.stratum][partners])
    group = kind.groupby(list(kind), sort=False).ngroup().to_numpy()
    order = stable_order(group)
    place = np.empty(len(line.unit), dtype=np.int64)
    place[partners[order]] = np.arange(len(order))
    return share_ties(pairs[0], place[pairs[1]], partners[order], run_starts(group[order]))


@kernel(steps=2)
def _keep_nearest(
    products: Floats,
    asked: Floats,
    rows: Floats,
    reach: Floats,
    best: Floats,
    slots: Ints,
    start: int,
) -> None:
    """Merge these `rows` into each point's sorted list of its nearest partners."""
    limited, halves = 1 + len(reach), np.zeros(len(rows))
    for row in range(len(rows)):
        for axis in range(limited, rows.shape[1]):
            halves[row] += rows[row, axis] ** 2 / 2
    for turn in range(len(asked)):
        worst = best[turn, -1]
        for row in range(len(rows)):
            far = halves[row] - products[turn, row]  # the squared distance, halved and shifted
            if far >= worst:
                continue
            allowed = asked[turn, -2] <= rows[row, 0] <= asked[turn, -1]
            for axis in range(1, limited):
                allowed &= abs(rows[row, axis] - asked[turn, axis]) <= reach[axis - 1]
            if allowed:
                at = best.shape[1] - 1
                while at and best[turn, at - 1] > far:
                    best[turn, at], slots[turn, at] = best[turn, at - 1], slots[turn, at - 1]
                    at -= 1
                best[turn, at], slots[turn, at] = far, start + row
                worst = best[turn, -1]


@kernel(steps=40)
def _search(
    asked: Floats,
    hints: Ints,
    inside: Floats,
    starts: Ints,
    bounds: Floats,
    reach: Floats,
    ratio: int,
    replace: bool,
    closest: bool,
) -> Pairs:
    """Links, as rows of `asked` and of `inside`. A row of `asked` ends with its window on the line.

    A node's bounds shrink to its free partners, so that one which has none to offer is passed by.
    """
    leaves, limited, axes = len(starts) - 1, 1 + len(reach), inside.shape[1]
    leaf_of = np.repeat(np.arange(leaves), np.diff(starts)) + leaves
    free = np.ones(len(inside), dtype=np.bool_)
    stack, floors = np.empty(128, dtype=np.int64), np.empty(128)
    least, most = np.empty(limited), np.empty(limited)

    def mark(slot: int, state: bool) -> None:
        free[slot], leaf = state, leaf_of[slot]
        for axis in range(limited):
            low, high, node = np.inf, -np.inf, leaf
            if not state and bounds[leaf, axis, 0] < inside[slot, axis] < bounds[leaf, axis, 1]:
                continue
            for other in range(starts[leaf - leaves], starts[leaf - leaves + 1]):
                if free[other]:
                    low, high = min(low, inside[other, axis]), max(high, inside[other, axis])
            while node and (bounds[node, axis, 0] != low or bounds[node, axis, 1] != high):
                bounds[node, axis, 0], bounds[node, axis, 1] = low, high
                low = min(low, bounds[node ^ 1, axis, 0])
                high = max(high, bounds[node ^ 1, axis, 1])
                node //= 2

    def floor(turn: int, node: int) -> float:
        for axis in range(limited):
            if bounds[node, axis, 1] < least[axis] or bounds[node, axis, 0] > most[axis]:
                return np.inf
        total = 0.0
        for axis in range(limited, axes):
            at = asked[turn, axis]
            total += max(bounds[node, axis, 0] - at, at - bounds[node, axis, 1], 0.0) ** 2
        return total

    def nearest(turn: int) -> tuple[float, int]:
        for hint in hints[turn]:
            if hint < 0:  # the list holds every partner that it may have
                return np.inf, -1
            if free[hint]:
                total = 0.0
                for axis in range(limited, axes):
                    total += (inside[hint, axis] - asked[turn, axis]) ** 2
                return total, hint
        least[0], most[0] = asked[turn, axes], asked[turn, axes + 1]
        for axis in range(1, limited):
            least[axis] = asked[turn, axis] - reach[axis - 1]
            most[axis] = asked[turn, axis] + reach[axis - 1]
        best, found, depth = np.inf, -1, 1
        stack[0], floors[0] = 1, floor(turn, 1)
        while depth:
            depth -= 1
            node = stack[depth]
            if floors[depth] >= best:
                continue
            if node < leaves:
                one, other = floor(turn, 2 * node), floor(turn, 2 * node + 1)
                stack[depth], stack[depth + 1] = 2 * node + (one <= other), 2 * node + (one > other)
                floors[depth], floors[depth + 1] = max(one, other), min(one, other)
                depth += 2
                continue
            for slot in range(starts[node - leaves], starts[node - leaves + 1]):
                allowed, total = free[slot], 0.0
                for axis in range(limited):
                    value = inside[slot, axis]
                    allowed &= (least[axis] <= value) & (value <= most[axis])
                for axis in range(limited, axes):
                    total += (inside[slot, axis] - asked[turn, axis]) ** 2
                if allowed & (total < best):
                    best, found = total, slot
        return best, found

    turns, slots = np.empty((2, len(asked) * ratio), dtype=np.int64)
    links, waiting = 0, np.arange(len(asked))
    for _ in range(1 if replace else ratio):
        before, served = links, 0
        # Under `closest`, a point whose nearest is not yet known to be the closest pair waits here.
        heap = [(0.0, 0) for _ in range(0)]
        while served < len(waiting) or heap:
            if served < len(waiting):
                turn, served = waiting[served], served + 1
            else:
                turn = heapq.heappop(heap)[1]
            own = links
            for _ in range(ratio if replace else 1):
                distance, slot = nearest(turn)
                if slot < 0:
                    break
                rival = 0.0 if served < len(waiting) else heap[0][0] if heap else np.inf
                if closest and distance > rival:
                    heapq.heappush(heap, (distance, turn))
                    break
                if ratio > 1 or not replace:
                    mark(slot, False)
                turns[links], slots[links] = turn, slot
                links += 1
            for link in range(own, links if replace and ratio > 1 else own):
                mark(slots[link], True)
        waiting = turns[before:links]
    return turns[:links], slots[:links]
