"""Studies in which some patients cannot be followed for four years."""

import numpy as np
import pandas as pd


def staggered(seed, adoption=0.0, trend=-0.15, close=6.5, entry_is_covariate=True, n=3000):
    """Patients enter over six years, and the study closes on one day. The drug does nothing."""
    rng = np.random.default_rng(seed)
    entry, x = rng.uniform(0, 6, n), rng.normal(size=n)
    treated = rng.logistic(size=n) < adoption * (entry - 3) + 0.4 * x - 0.7
    time = rng.exponential(4 / np.exp(0.6 * x + trend * entry))
    covariates = {"entry": entry, "x": x} if entry_is_covariate else {"x": x}
    return _study(covariates, treated, time, close - entry)


def registry(seed, preference=0.0, harm_in_north=0.0, n=3000):
    """The north's patients are sicker, and its registry holds at most two years."""
    rng = np.random.default_rng(seed)
    region, x = rng.choice(["east", "north", "west"], n), rng.normal(size=n)
    north = region == "north"
    treated = rng.logistic(size=n) < preference * north + 0.4 * x - 0.7
    time = rng.exponential(8 / np.exp(0.6 * x + north * (0.7 + harm_in_north * treated)))
    end = np.where(north, rng.uniform(1, 2, n), rng.uniform(3, 9, n))
    table, params, _ = _study({"region": region, "x": x}, treated, time, end)
    event_free = np.exp(-np.exp(0.6 * x + 0.7 * north) / 2)[treated]
    return table, params, np.mean(event_free - event_free ** np.exp(harm_in_north * north[treated]))


def _study(covariates, treated, time, end):
    columns = {"t": treated * 1, "y": (time <= end) * 1, "years": np.minimum(time, end)}
    roles = {"treatment": "t", "outcome": "y", "time": "years", "covariates": list(covariates)}
    params = {"method": "flexible", "data": roles, "estimate": {"horizon": 4}}
    return pd.DataFrame(covariates | columns), params, 0.0
