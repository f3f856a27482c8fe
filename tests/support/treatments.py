"""A small table under each kind of treatment, with no effect."""

import numpy as np
import pandas as pd

KINDS = {"two": {}, "arms": {"arms": ["a", "b", "c"]}, "dose": {"dose": True}}


def table_of(kind, n=600):
    """Return the table, its parameters, and the rows of its last arm or highest dose."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(n, 3)), columns=["x", "z", "y"])
    group = rng.integers(2 if kind == "two" else 3, size=n)
    table["t"] = {"two": group, "arms": np.array(list("abc"))[group], "dose": group}[kind]
    data = {"treatment": "t", "outcome": "y", "covariates": ["x", "z"], **KINDS[kind]}
    params = {"method": "flexible", "data": data, "estimate": {"outcome_model": "none"}}
    return table, params, pd.Series(group == group.max())
