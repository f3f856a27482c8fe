"""Describes the trials' first rows, by the treatment there, for Table 1."""

import numpy as np

from equipoise.core.person_periods import GROUPS
from equipoise.core.trial_verdict import AtStart
from equipoise.inference.disclosure import round_step, rounded
from equipoise.overtime.disclosure import describes_a_few
from equipoise.overtime.trials import Trials


def describe_start(trials: Trials, min_cell: int) -> list[AtStart]:
    periods, terms, described = trials.periods, trials.encoded.terms, []
    named = set(periods.covariates[: periods.n_named_covariates])
    groups = {
        group: np.flatnonzero(trials.design.starts & (periods.treatment == treatment))
        for group, treatment in GROUPS.items()
    }
    for term in terms.terms:
        if term.extra or not set(term.sources) <= named:
            continue
        values, means, sds = term.mean + term.sd * terms.matrix.column(term.column), {}, {}
        for group, rows in groups.items():
            if not len(rows) or describes_a_few(periods, rows, values[rows], min_cell):
                continue
            step = 0.0
            if min_cell > 1 and term.sd:  # A mean moves in steps of about `min_cell` people.
                unit = 1 if term.binary else term.sd
                step = round_step(unit * min_cell / periods.count_people(rows))
            means[group] = rounded(float(values[rows].mean()), step)
            sds[group] = rounded(float(values[rows].std()), step)
        described.append(
            AtStart(
                term=term.name, factors=list(term.factors), binary=term.binary, means=means, sds=sds
            )
        )
    return described
