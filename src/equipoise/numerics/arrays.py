"""Array types, and orderings that are the same on every machine."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]
Positions = slice | Ints | Mask
Arrays = dict[str, NDArray]


def stable_order(values: NDArray) -> Ints:
    """`argsort(kind="stable")`, several times faster.

    Each value's leading bits and its position go into one integer, which the vectorised sort
    takes. A merge sort then mends the few values that differ only in the bits left out.
    """
    keys = (values + 0.0).view(np.int64)
    keys ^= (keys >> 63) & np.int64(2**63 - 1)  # negative floats count backwards
    place = (1 << len(values).bit_length()) - 1
    keys &= ~place
    keys |= np.arange(len(values))
    keys.sort()
    keys &= place
    ordered = values[keys]
    return keys if (ordered[1:] >= ordered[:-1]).all() else keys[np.argsort(ordered, kind="stable")]


def run_starts(*keys: NDArray) -> Ints:
    """Where each run of equal keys starts, and last the total length."""
    starts = np.ones(len(keys[0]) + 1, dtype=bool)
    starts[1:-1] = np.logical_or.reduce([key[1:] != key[:-1] for key in keys])
    return np.flatnonzero(starts)


def expit(logit: Floats) -> Floats:
    with np.errstate(over="ignore"):
        return 1 / (1 + np.exp(-logit))


def softmax(logits: Floats) -> Floats:
    """A row of probabilities for each class, from rows of log odds against the last."""
    if len(logits) == 1:  # which may be infinite
        return expit(np.vstack([logits, -logits]))
    top = logits.max(axis=0).clip(0)
    odds = np.exp(np.vstack([logits - top, -top]))
    return odds / odds.sum(axis=0)


def sum_by(groups: Ints, values: Floats, size: int = 0) -> Floats:
    return np.asarray(np.bincount(groups, values, size), dtype=np.float64)


def effective_size(weights: Floats) -> float:
    """Kish's effective sample size."""
    return float(weights.sum() ** 2 / (weights @ weights))


def at_risk(slot: Ints, weight: Floats, size: int = 0) -> Floats:
    """At position k, the weight of the units whose slot is k or later."""
    return sum_by(slot, weight, size)[::-1].cumsum()[::-1]


def as_date(days: float) -> str:
    """A date is held as days since 1970."""
    return str(np.datetime64(round(days), "D"))
