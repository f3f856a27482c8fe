"""The terms, with curves and products of the covariates' ranks, for every flexible model.

Ranks make these the same under any monotone change of a covariate's units, and bound what a
skewed or wild value can do.
"""

from dataclasses import dataclass
from itertools import combinations
from weakref import WeakKeyDictionary

import numpy as np

from equipoise.core import Cohort, Term, Terms
from equipoise.inference.ranks import Ranks
from equipoise.numerics.arrays import Floats, Ints
from equipoise.numerics.matrix import Matrix, Positions, generated
from equipoise.numerics.threads import in_parallel
from equipoise.numerics.trees import Bins

INTERCEPT, TERM, CURVE, PRODUCT = range(4)

_SAMPLE = 50_000  # of each arm, which is in random order
_MOST_CURVED, _MOST_CROSSED, _MOST_BENT = 60, 20, 4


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
    heads = [np.arange(arm.start, min(arm.stop, arm.start + _SAMPLE)) for arm in cohort.arms]
    sample = np.concatenate(heads)
    weight = np.concatenate([np.full(len(head), 1 / len(head) / len(heads)) for head in heads])
    plain, in_order = terms.matrix, sorted(terms.terms, key=lambda term: term.column)
    varying = [term for term in in_order if term.sd and not (term.extra or term.by_cluster)]

    def rank(term: Term) -> Ranks:
        return Ranks.of(plain.column(term.column), sample, weight)

    ranks = dict(zip(varying, in_parallel(rank, varying, len(cohort)), strict=True))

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
    pairs = combinations(enumerate(crossed), 2)
    ends = [
        (i, j)
        for (i, one), (j, other) in pairs
        if not (one.binary and other.binary and one.sources == other.sources)
    ]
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

    def block(units: Positions) -> Floats:
        own = plain.block(units)
        made, at = np.empty((len(family), own.shape[1])), plain.width
        made[:at] = own
        for table, slot in curved:
            table.take(slot[units], axis=1, out=made[at : (at := at + len(table))], mode="clip")
        scores = [normal.take(slot[units]) for normal, slot in normals]
        for row, (one, other) in enumerate(ends, start=at):
            np.multiply(scores[one], scores[other], out=made[row])
        return made

    bins = np.empty((len(cohort), len(varying)), dtype=np.uint8)
    for at, term in enumerate(varying):
        bins[:, at] = ranks[term].bins()
    return Features(generated(block, len(cohort), len(family)), family, group, bins)
