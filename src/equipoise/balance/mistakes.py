"""Adding to a verdict the mistakes that `prepare` found without the outcomes."""

from equipoise.core import Cohort
from equipoise.core.verdict import Failure, Verdict
from equipoise.inference.disclosure import without_rows
from equipoise.spec.model import Balance


def with_mistakes(verdict: Verdict, cohort: Cohort, rules: Balance, min_cell: int) -> Verdict:
    """Put them first, since a mistake may be why the other checks failed."""
    if not cohort.mistakes:
        return verdict
    messages = [without_rows(text) if min_cell > 1 else text for text in cohort.mistakes]
    failures = [*(Failure(check="mistake", message=text) for text in messages), *verdict.failures]
    ruling = "overridden" if rules.override else "fail"
    return verdict.model_copy(update={"verdict": ruling, "failures": failures})
