"""The types that flow between the steps. This package imports no step.

Spec -> Cohort (no outcomes) -> Score -> Design -> Verdict -> Estimate <- Outcome
"""

from equipoise.core.analyses import MAIN, Analysis, Refusal, Subgroup
from equipoise.core.attrition import Attrition, Cause
from equipoise.core.cohort import Cohort, Outcome, Outcomes, Roster
from equipoise.core.design import Design, Fit, Links, Matching, Sample
from equipoise.core.document import Metrics
from equipoise.core.estimand import ESTIMANDS, Estimand
from equipoise.core.estimate import Effect, Estimate
from equipoise.core.findings import Findings, Titles
from equipoise.core.results import Estimates
from equipoise.core.score import Score
from equipoise.core.terms import Term, Terms
from equipoise.core.verdict import Profile, Verdict, Verdicts

__all__ = [
    "ESTIMANDS", "MAIN", "Analysis", "Attrition", "Cause", "Cohort", "Design", "Effect", "Estimand",
    "Estimate", "Estimates", "Findings", "Fit", "Links", "Matching", "Metrics", "Outcome",
    "Outcomes", "Profile", "Refusal", "Roster", "Sample", "Score", "Subgroup", "Term", "Terms",
    "Titles", "Verdict", "Verdicts",
]  # fmt: skip
