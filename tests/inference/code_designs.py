"""Studies in which codes confound in many small ways. Each gives a table with no true effect."""

import numpy as np
import pandas as pd
from scipy.special import expit

DATA = {"treatment": "t", "outcome": "y", "covariates": ["age"], "codes": ["dx"]}


def _standardised(values):
    return (values - values.mean()) / values.std()


def _table(rng, held, choice, harm, age=None):
    """Besides the number `y`, it has a yes/no outcome, and an event with its time."""
    n = len(held)
    age = rng.normal(size=n) if age is None else age
    t, risk = rng.random(n) < expit(choice + 0.3 * age - 0.6), harm + 0.4 * age
    time, end = rng.exponential(np.exp(-risk)), rng.uniform(0.5, 3, n)
    return pd.DataFrame(
        {
            "age": age,
            "dx": [[f"C{code}" for code in np.flatnonzero(row)] for row in held],
            "t": 1 * t,
            "y": risk + rng.normal(size=n),
            "ill": 1 * (rng.random(n) < expit(1.5 * risk - 0.7)),
            "died": 1 * (time < end),
            "years": np.minimum(time, end),
        }
    )


def _load(rng, held):
    return _standardised(held @ rng.normal(size=held.shape[1]))


def even(seed, n=1200, codes=300, share=0.05):
    rng = np.random.default_rng(seed)
    held = rng.random((n, codes)) < share
    load = _load(rng, held)
    return _table(rng, held, 0.7 * load, 0.7 * load)


def unequal(seed, n=1500, codes=700):
    """Frequencies fall from a third to 1%, and a rare code has the larger effect."""
    rng = np.random.default_rng(seed)
    rates = 0.35 / np.arange(1, codes + 1) ** 0.55
    held = rng.random((n, codes)) < rates
    load = _standardised(held @ (rng.normal(size=codes) / rates**0.25))
    return _table(rng, held, 0.6 * load, 0.8 * load)


def illnesses(seed, n=1500, codes=500):
    """Twenty latent illnesses, which come with age, each bring their own codes."""
    rng = np.random.default_rng(seed)
    age = rng.normal(size=n)
    ill = rng.random((n, 20)) < expit(0.6 * age - 2)[:, None]
    held = rng.random((n, codes)) < 0.01 + 0.2 * ill[:, np.arange(codes) % 20]
    effects = rng.normal(size=codes) + 0.5 * rng.normal(size=20)[np.arange(codes) % 20]
    load = _standardised(held @ effects)
    return _table(rng, held, 0.7 * load, 0.7 * load + 0.3 * age**2, age)


def strong_and_weak(seed, n=1500, codes=400):
    rng = np.random.default_rng(seed)
    held = rng.random((n, codes)) < np.r_[np.full(6, 0.15), np.full(codes - 6, 0.04)]
    load = 0.6 * _load(rng, held) + held[:, :6] @ np.array([1, 0.8, -0.8, 0.6, -0.5, 0.4])
    return _table(rng, held, load, load)


def partly_aligned(seed, n=1200, codes=500):
    rng = np.random.default_rng(seed)
    held = rng.random((n, codes)) < 0.04
    shared, choice, harm = (_load(rng, held) for _ in range(3))
    return _table(rng, held, 0.5 * (shared + choice), 0.6 * (harm - shared))


def unrelated(seed, n=1000, codes=400):
    """There is nothing to find."""
    rng = np.random.default_rng(seed)
    return _table(rng, rng.random((n, codes)) < 0.04, 0, 0)


CODE_DESIGNS = [even, unequal, illnesses, strong_and_weak, partly_aligned]
