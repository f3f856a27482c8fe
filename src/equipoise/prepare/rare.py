"""Labels that few people hold get an alias here, so that no later step can publish them."""

from dataclasses import replace
from itertools import count

import numpy as np

from equipoise.core import Cohort


def with_aliases(cohort: Cohort, min_cell: int) -> Cohort:
    """Give each level or subgroup of fewer than `min_cell` units a name such as (rare 1)."""
    serial_numbers, aliases = count(1), {}
    for name in dict.fromkeys([*cohort.covariates, *cohort.subgroup_columns]):
        if name in cohort.levels or name in cohort.subgroup_columns:
            values = cohort.columns[name]
            distinct, sizes = np.unique(values[~np.isnan(values)], return_counts=True)
            rare = (cohort.label(name, value) for value in distinct[sizes < min_cell])
            aliases[name] = {label: f"(rare {next(serial_numbers)})" for label in rare}
    levels = {
        name: [aliases.get(name, {}).get(label, label) for label in labels]
        for name, labels in cohort.levels.items()
    }
    return replace(cohort, levels=levels, aliases=aliases)
