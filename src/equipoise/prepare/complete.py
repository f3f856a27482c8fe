"""Covariates made fit for the design: wild values capped, and missing ones imputed blind."""

from dataclasses import replace

import numpy as np

from equipoise.core import Cause, Cohort, footprint
from equipoise.errors import listing, quoted
from equipoise.inference.outliers import usual_range
from equipoise.numerics.stored import Column, kept
from equipoise.spec.methods import METHODS
from equipoise.spec.model import Spec

_BIASED = {
    "drop": "Leaving out rows with missing values changes whom the effect is about, and biases it "
    "if being missing goes with the outcome.",
    "indicator": "An indicator leaves a covariate's confounding in the rows that lack it, so the "
    "effect is biased unless the value was also unknown to whoever chose the treatment.",
}


def completed(cohort: Cohort, spec: Spec) -> Cohort:
    cohort = _capped(cohort) if METHODS[spec.method].winsorises else cohort
    absent = [name for name in cohort.missing if np.isnan(cohort.columns[name]).any()]
    if spec.data.missing == "impute" and absent:
        from equipoise.inference.impute import impute

        imputed = {name: np.flatnonzero(np.isnan(cohort.columns[name])) for name in absent}
        cohort = replace(cohort, imputed=imputed)
        footprint.require(spec, footprint.Shape.of(cohort))
        return impute(cohort, [], [spec.seed])
    dropped = any(
        step.kind in (Cause.MISSING_COVARIATE, Cause.MISSING_OUTCOME) for step in cohort.flow
    )
    reasons = [
        text for text, applies in zip(_BIASED.values(), (dropped, absent), strict=True) if applies
    ]
    advice = [f"{' '.join(reasons)} Prefer data.missing: impute."] if reasons else []
    return replace(cohort, notes=[*cohort.notes, *advice])


def _capped(cohort: Cohort) -> Cohort:
    """Just past the others, so that they keep their rank and cannot move a mean."""
    columns, found = dict[str, Column](), []
    for name in cohort.covariates:
        if name not in cohort.levels and (usual := usual_range(values := cohort.columns[name])):
            margin = (usual[1] - usual[0]) / 10
            capped = values.clip(usual[0] - margin, usual[1] + margin)
            columns[name] = kept(capped, cohort.columns.on_disk)
            rows = cohort.where((values < usual[0]) | (values > usual[1]))
            found.append(f"{quoted(name)} in {rows}")
    note = (
        f"Far beyond all other values, so set just past them: {listing(found)}. Is that an error?"
    )
    return replace(
        cohort, columns=cohort.columns | columns, notes=cohort.notes + [note] * bool(found)
    )
