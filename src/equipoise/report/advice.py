"""What the analyst should know, or try next."""

from equipoise.core import Findings
from equipoise.errors import listing, nearest, quoted
from equipoise.report.digits import p_value
from equipoise.report.labels import Labels
from equipoise.report.words import answer
from equipoise.spec.methods import METHODS
from equipoise.spec.model import Spec
from equipoise.spec.names import fold
from equipoise.spec.resolve import secondary_specs


def remedies(findings: Findings) -> list[str]:
    """What to try when the verdict fails. None of it needs the outcomes."""
    spec, checks = findings.spec, {failure.check for failure in findings.verdict.failures}
    kind = findings.verdict.kind.name
    able = [
        at for at in ("flexible", "nearest", "full", "overlap") if kind in METHODS[at].treatments
    ]
    tips = [f"many designs at once, still blind: equipoise sweep method={','.join(able)}"]
    tips = tips if kind != "dose" else ["a narrower range of doses, by a rule in cohort.include"]
    if "extreme" in checks:
        tips.insert(0, "correcting or emptying the extreme values")
    if checks & {"ks", "support"} and spec.method != "flexible":
        tips.insert(0, "weights that balance distributions (-S method=flexible -S estimand=auto)")
    if "smd" in checks and {"match.subclasses", "match.bins"} & set(spec.used()):
        tips.append("finer strata (match.subclasses, match.bins)")
    if "smd" in checks and spec.used().get("match.distance") == "logit":
        tips.append("closer pairs inside the caliper (-S match.distance=mahalanobis)")
    if "smd" in checks and {"match.replace", "match.caliper"} <= set(spec.used()):
        tips.append(
            "a narrower caliper (-S match.caliper=0.1), or replacement (-S match.replace=true)"
        )
    if "smd" in checks and spec.used().get("weight.cap"):
        tips.append("no cap on the weights (-S weight.cap=null)")
    if "smd" in checks and not METHODS[spec.method].exact_means:
        tips.append("weights that balance the means exactly (-S method=flexible)")
        tips.append("squares or interactions of those terms in propensity.terms")
    if not spec.matches and spec.estimand != "ATO" and kind != "dose":
        tips.append(
            "the effect where the arms overlap (-S method=overlap -S estimand=ATO), or -S "
            "weight.trim=0.05"
        )
    if kind == "arms":
        tips.append("fewer arms, by a rule in cohort.include and a shorter data.arms")
    if spec.estimand in ("ATE", "ATC") and kind == "two":
        tips.append("the effect on the treated (-S estimand=ATT)")
    if checks & {"ess", "weight", "overlap"}:
        tips.append("a cohort in which the arms are more alike, fewer covariates, or more rows")
    return [*tips, "as a last resort, a written reason in balance.override, which the record keeps"]


def refusal(findings: Findings) -> str:
    return "\n".join([answer(findings), "Try:", *(f"  - {tip}" for tip in remedies(findings))])


def warnings(findings: Findings) -> list[str]:
    spec, verdict, main = findings.spec, findings.verdict, findings.estimates.main
    found = [*verdict.warnings, *(main.warnings if main else [])]
    for result in findings.estimates.of("negative_control", "subgroup"):
        if result.refusal:
            subgroup, outcome = result.analysis.subgroup, result.outcome.column
            name = f"Subgroup {subgroup}" if subgroup else f"Negative control {outcome}"
            found.append(f"{name} is withheld. {result.refusal.reason}")
    found += [
        f"Subgroup {part.analysis.subgroup} is released by override. {part.reason}"
        for part in findings.verdicts.subgroups
        if part.verdict == "overridden"
    ]
    for name, brief in findings.verdicts.secondary.items():
        own = findings.estimates.secondary.get(name)
        if reason := own.refusal.reason if own and own.refusal else brief.reason:
            ruling = "is released by override" if own and own.effects else "is withheld"
            found.append(f"Analysis {name} {ruling if own else 'failed its checks'}. {reason}")
        found += [f"Analysis {name}: {note}" for note in (own.warnings if own else ())]
    if spec.data.arms and spec.data.treated is not None and spec.estimand != "ATT":
        found.append(
            f"data.treated has no part in the {spec.estimand}. For its arm, set estimand to ATT."
        )
    found += _mistyped_labels(spec) if spec.report.labels else []
    tests = (
        own.details.proportional_hazards_p for own in (main.contrasts.values() if main else ())
    )
    drifts = [p for p in tests if p is not None]
    if drifts and (drift := min(drifts) * len(drifts)) < 0.05:
        pairs = f", allowing for {len(drifts)} pairs" * (len(drifts) > 1)
        found.append(
            f"The hazards are not proportional ({p_value(drift)}{pairs}): the hazard ratio is an "
            "average that depends on the length of follow-up. Prefer a risk or rmst at a horizon."
        )
    differing = [row for row in verdict.dropped if abs(row.smd) > 0.25]
    if differing:
        labels = Labels(findings)
        named = listing((f"{labels.term(row.term)} ({row.smd:+.2f} SD)" for row in differing), 4)
        left_out = verdict.dropped_size
        found.append(
            f"The effect is not about the {left_out:,} who were left out. They differ in {named}."
        )
    if (
        spec.estimate.outcome_model == "none"
        and spec.used().get("match.caliper")
        and (spec.used().get("match.order") == "largest" or spec.method == "optimal")
        and not spec.match.replace
    ):
        found.append(
            "Under a caliper, this way of matching leaves small differences of one sign that "
            "bias a plain comparison. Set estimate.outcome_model to linear."
        )
    return found


def _mistyped_labels(spec: Spec) -> list[str]:
    """A label for a column that is not used is no fault, unless it nearly names one that is."""
    used = {
        fold(name) for own in (spec, *secondary_specs(spec).values()) for _, name in own.roles()
    }
    unlabelled = sorted(used - set(map(fold, spec.report.labels)))
    return [
        f"report.labels names {quoted(name)}, which the study does not use.{hint}"
        for name in spec.report.labels
        if fold(name) not in used and (hint := nearest(fold(name), unlabelled, 0.8))
    ]
