"""The terms, with curves and products of the covariates' ranks, for every flexible model.

Ranks make these the same under any monotone change of a covariate's units, and bound what a
skewed or wild value can do.
"""

from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations
from weakref import WeakKeyDictionary

import numpy as np

from equipoise.core import Cohort, Term, Terms
from equipoise.learners.ranks import Ranks
from equipoise.numerics.arrays import Floats, Ints
from equipoise.numerics.generated import Piece, extended
from equipoise.numerics.matrix import Matrix
from equipoise.numerics.solve import WIDE
from equipoise.numerics.stored import Column, kept
from equipoise.numerics.threads import by_column
from equipoise.numerics.trees import Bins

INTERCEPT, TERM, CURVE, PRODUCT = range(4)

_SAMPLE = 50_000  # of each arm, which is in random order
_MOST_CURVED, _MOST_CROSSED, _MOST_PRODUCTS, _MOST_BENT, _MOST_SPLIT = 60, 300, 120, 4, 40


@dataclass(frozen=True)
class Features:
    matrix: Matrix  # standardised; it starts with the columns of `Terms.matrix`
    family: Ints  # of each column
    group: Ints  # the columns of one curve, or of one category, share a number
    bins: Bins  # of the terms that vary within clusters, for trees


_made: WeakKeyDictionary[Terms, Features] = WeakKeyDictionary()


def features(cohort: Cohort, terms: Terms) -> Features:
    if terms not in _made:
        _made[terms] = _expand(cohort, terms)
    return _made[terms]


def _expand(cohort: Cohort, terms: Terms) -> Features:
    """A cluster's own covariates stay linear, since there are only as many values as clusters."""
    heads = [np.arange(arm.start, min(arm.stop, arm.start + _SAMPLE)) for arm in cohort.groups]
    sample = np.concatenate(heads)
    weight = np.concatenate([np.full(len(head), 1 / len(head) / len(heads)) for head in heads])
    plain, in_order = terms.matrix, sorted(terms.terms, key=lambda term: term.column)
    varying = [term for term in in_order if term.sd and not (term.extra or term.by_cluster)]
    # So rare a level makes no product, and no tree could split on it to any purpose.
    if len(varying) > WIDE:
        varying = [at for at in varying if not at.binary or 0.01 < at.mean < 0.99]

    def rank(term: Term) -> Ranks:
        found = Ranks.of(plain.column(term.column), sample, weight)
        return replace(found, slot=kept(found.slot[:], plain.on_disk))

    ranks = dict(zip(varying, by_column(rank, varying, len(cohort)), strict=True))

    def contrast(term: Term) -> float:
        """How far the arms differ in level and in spread; the order in which terms get room."""
        own = [ranks[term].normal[ranks[term].slot[head]] for head in heads]
        return round(float(np.ptp([at.mean() for at in own]) + np.ptp([at.std() for at in own])), 9)

    chosen = sorted(varying, key=contrast, reverse=True)
    curved = [(ranks[term].curves(), ranks[term].slot) for term in chosen if not term.binary]
    curved = curved[:_MOST_CURVED]
    # A product with a rare level would rest on a handful of units.
    common = [term for term in chosen if not term.binary or 0.08 <= term.mean <= 0.92]
    crossed = [term for term in common if term.column < terms.rank][:_MOST_CROSSED]
    normals = [(ranks[term].normal, ranks[term].slot) for term in crossed]
    ends = _pairs(crossed, normals, heads)
    # A product says that one covariate's slope is linear in another. For the first few it may also
    # level off, or turn.
    for one in [at for at, term in enumerate(crossed) if not term.binary][:_MOST_BENT]:
        own = ranks[crossed[one]]
        for shape in (np.tanh(3 * own.normal), np.exp(-(own.normal**2))):
            others = [at for at in range(min(len(crossed), _MOST_BENT)) if at != one]
            ends += [(len(normals), other) for other in others]
            normals.append((own.standardised(shape), own.slot))
    sources = {
        source: at
        for at, source in enumerate(dict.fromkeys((t.sources, t.extra) for t in in_order), 1)
    }
    sizes = [len(table) for table, _ in curved]
    family = np.repeat(np.arange(4), [1, plain.width - 1, sum(sizes), len(ends)])
    later = np.repeat(np.arange(len(sizes) + len(ends)), [*sizes, *[1] * len(ends)]).astype(int)
    group = np.r_[0, [sources[t.sources, t.extra] for t in in_order], 1 + len(sources) + later]

    pieces = [Piece(len(table), partial(_curves, table), (slot,)) for table, slot in curved]
    if ends:
        factors = {at: normals[at] for pair in ends for at in pair}
        fill = partial(_products, {at: table for at, (table, _) in factors.items()}, ends)
        pieces.append(Piece(len(ends), fill, tuple(slot for _, slot in factors.values())))
    # A tree's time grows with its columns, and the regressions have every flag's own effect.
    flags = [term for term in chosen if term.binary][: max(_MOST_SPLIT - len(curved), 10)]
    split = [term for term in chosen if not term.binary][:_MOST_CURVED] + flags
    bins = np.empty((len(cohort), len(split)), dtype=np.uint8)
    for at, term in enumerate(sorted(split, key=lambda term: term.column)):
        bins[:, at] = ranks[term].bins()
    return Features(extended(plain, pieces), family, group, bins)


def _curves(table: Floats, out: Floats, slot: np.ndarray) -> None:
    table.take(slot, axis=1, out=out, mode="clip")


def _products(
    tables: dict[int, Floats], ends: list[tuple[int, int]], out: Floats, *slots: np.ndarray
) -> None:
    scores = {at: tables[at].take(slot) for at, slot in zip(tables, slots, strict=True)}
    for row, (one, other) in zip(out, ends, strict=True):
        np.multiply(scores[one], scores[other], out=row)


def _pairs(
    crossed: list[Term], normals: list[tuple[Floats, Column]], heads: list[Ints]
) -> list[tuple[int, int]]:
    """Every product, or if there are too many, those in which the arms differ most.

    Two covariates can drive the treatment together while neither differs between the arms.
    """
    pairs = [
        (i, j)
        for (i, one), (j, other) in combinations(enumerate(crossed), 2)
        if not (one.binary and other.binary and one.sources == other.sources)
    ]
    if len(pairs) <= _MOST_PRODUCTS:
        return pairs
    arms = (np.array([normal[slot[head]] for normal, slot in normals]) for head in heads)
    apart = np.ptp([own @ own.T / own.shape[1] for own in arms], axis=0).round(9)
    return sorted(sorted(pairs, key=lambda pair: -apart[pair])[:_MOST_PRODUCTS])
