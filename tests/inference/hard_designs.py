"""The simulated designs that mislead simple methods, and the default's error on each."""

import numpy as np

from equipoise.simulate.generators import GENERATORS
from tests.support.tables import planted

HARD_DESIGNS = list(GENERATORS)[list(GENERATORS).index("skewed_lab") :]


def standardised_error(design, seed, times_larger=1, imputations=5):
    """Return the error over its standard error. The estimate must be released."""
    n = times_larger * (20_000 if design == "case_control" else 2_500)
    metrics = planted(design, n, seed, data__imputations=imputations).metrics
    assert metrics["status"] == "released"
    error = np.log(metrics["estimate"]) if design == "null_hazard" else metrics["error"]
    return error / metrics["se"]
