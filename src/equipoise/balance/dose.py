"""Balance under a dose: its weighted correlation with each term, and with curves and products."""

from math import sqrt

import numpy as np

from equipoise.balance.checks import BalanceChecks
from equipoise.core.verdict import Failure, TermBalance
from equipoise.encode.features import flexible_features
from equipoise.errors import listing
from equipoise.numerics.arrays import Floats, effective_size, sum_by

_BY_CHANCE = 3.0  # The largest of a hundred correlations reaches about so many standard errors.


class DoseBalance(BalanceChecks):
    def correlation(self, values: Floats, weight: Floats) -> float:
        share, dose = weight / weight.sum(), self.sample.cohort.dose
        values, dose = values - share @ values, dose - share @ dose
        variance = (share * values) @ values
        if variance <= 1e-20:
            return 0.0
        return float((share * values) @ dose / sqrt(variance * (share * dose @ dose)))

    def check_terms(
        self, exact: list[TermBalance], published: list[TermBalance]
    ) -> tuple[list[Failure], list[str]]:
        limit, failures = self.rules.max_smd, []
        rows = sorted(
            zip(exact, published, strict=True), key=lambda pair: -abs(pair[0].after.imbalance)
        )
        correlated = [
            f"{row.term} ({published_row.after.imbalance:+.3f})"
            for row, published_row in rows
            if not abs(row.after.imbalance) <= limit
        ]
        if correlated:
            message = f"The correlation with the dose is over {limit:g} for {listing(correlated)}."
            failures.append(Failure(check="smd", message=message))
        return [*failures, *self._check_curves_and_products()], []

    def _check_curves_and_products(self) -> list[Failure]:
        """Fail a dose that follows a curve or a product, as it can though every term passes."""
        cohort, weight = self.sample.cohort, self.sample.design.weight
        share = weight / weight.sum()
        dose = cohort.dose - share @ cohort.dose
        dose /= np.sqrt(share @ dose**2) or 1
        features = flexible_features(self.sample.terms).matrix
        largest = np.abs(features.transpose_times(share * dose)).max()
        if cohort.cluster is not None and cohort.constant_within_clusters(cohort.dose):
            share = sum_by(cohort.cluster, share)
        limit = self.rules.max_ks + _BY_CHANCE / sqrt(effective_size(share))
        if not largest > limit:
            return []
        message = (
            f"The dose has a correlation of {largest:.2f}, over {limit:.2f}, with a curve or a "
            "product of the covariates."
        )
        return [Failure(check="ks", message=message)]
