"""Balance between arms: each term's SMD and KS distance, with limits that allow for chance."""

from collections import Counter
from statistics import NormalDist

from equipoise.balance.checks import BalanceChecks, smd_standard_errors
from equipoise.core.verdict import Comparison, Failure, TermBalance
from equipoise.errors import listing
from equipoise.inference.common_support import MANY_LEVELS
from equipoise.numerics.arrays import effective_size
from equipoise.treatments.base import contrast_in_words

_SMALL_LEVEL = 25  # A level is small if the smaller arm expects fewer effective units in it.
_KS_ALLOWANCE = 1.25  # The KS limit is raised by this many standard errors of an SMD.


class ArmBalance(BalanceChecks):
    def check_terms(
        self, exact: list[TermBalance], published: list[TermBalance]
    ) -> tuple[list[Failure], list[str]]:
        terms, max_smd = self.sample.terms.terms, self.rules.max_smd
        errors = {
            by_cluster: smd_standard_errors(self.sample, by_cluster) for by_cluster in (False, True)
        }
        level_counts = Counter(term.sources for term in terms if term.binary and not term.extra)
        weight = self.sample.design.weight
        smallest_arm = min(effective_size(weight[arm]) for arm in self.sample.cohort.arms)

        unbalanced, within_chance, unequal_shapes = [], [], []
        rows = zip(terms, exact, published, strict=True)
        for term, row, published_row in sorted(rows, key=lambda entry: -abs(entry[1].after.smd)):
            if not abs(row.after.smd) <= max_smd:
                levels = level_counts[term.sources] if term.binary and not term.extra else 0
                is_small_level = levels >= MANY_LEVELS and term.mean * smallest_arm < _SMALL_LEVEL
                described = f"{row.term} ({published_row.after.smd:+.3f}{_worst_pair(row.after)})"
                z = abs(row.after.smd) / max(errors[term.cluster_level])
                if is_small_level and z < NormalDist().inv_cdf(1 - 0.005 / levels):
                    within_chance.append(described)
                else:
                    unbalanced.append(described)
            if row.binary:
                continue
            distances = _ks_by_pair(row.after), _ks_by_pair(published_row.after)
            for ks, published_ks, error in zip(*distances, errors[term.cluster_level], strict=True):
                limit = self.rules.max_ks + _KS_ALLOWANCE * error
                if ks > limit:
                    unequal_shapes.append(f"{row.term} ({published_ks:.2f}, over {limit:.2f})")
                    break

        failures, notes = [], []
        if unbalanced:
            message = f"|SMD| is over {max_smd:g} for {listing(unbalanced)}."
            failures.append(Failure(check="smd", message=message))
        if unequal_shapes:
            names = listing(unequal_shapes)
            message = f"The arms' distributions differ, by the KS distance, in {names}."
            failures.append(Failure(check="ks", message=message))
        if within_chance:
            names = listing(within_chance)
            notes.append(f"Small levels with |SMD| over {max_smd:g}, but within chance: {names}.")
        return failures, notes


def _worst_pair(comparison: Comparison) -> str:
    """Among several arms, say which pair the SMD belongs to."""
    pairs = comparison.pairs.items()
    worst = next((name for name, pair in pairs if pair.smd == comparison.smd), None)
    return f" for {contrast_in_words(worst)}" if worst else ""


def _ks_by_pair(comparison: Comparison) -> list[float]:
    return [pair.ks for pair in comparison.pairs.values()] or [comparison.ks]
