"""The registries of methods and score models: what each is called, reads and supports."""

from collections.abc import Callable
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any, Literal

TreatmentKind = Literal["two", "arms", "dose"]


@dataclass(frozen=True)
class Registered:
    function: str  # module:name under `equipoise`
    title: str  # for the report's methods paragraph

    def load(self) -> Callable[..., Any]:
        """Imported only when it is used, since every stage is a new process."""
        return resolve_name(f"equipoise.{self.function}")


@dataclass(frozen=True)
class Method(Registered):
    estimands: tuple[str, ...]  # the first is what `auto` means
    options: tuple[str, ...]  # the keys of `match` or `weight` that it reads
    exact_means: bool = False  # whether it balances the terms' means by construction
    caps_wild_values: bool = False  # a classical method keeps R's sample, and is judged on them
    several_arms: bool = False
    for_dose: Registered | None = None

    def given(self, kind: TreatmentKind) -> Registered | None:
        """Its form for this kind of treatment, if it has one."""
        forms = {"two": self, "arms": self if self.several_arms else None, "dose": self.for_dose}
        return forms[kind]


_ALL, _ONE_ARM = ("ATT", "ATC", "ATE"), ("ATT", "ATC")
_STRATA = ("match.exact", "match.cutpoints")
_CLOSE = ("match.caliper", "match.distance", "match.within", *_STRATA)
_PAIRS = ("match.ratio", "match.replace", *_CLOSE)
_TRIM = ("weight.trim", "weight.cap")

METHODS = {
    "flexible": Method(
        "adjust.flexible:flexible",
        "entropy weights that balance the terms' means exactly, and their distributions and "
        "pairwise products under a ridge penalty",
        _ALL,
        _TRIM,
        exact_means=True,
        caps_wild_values=True,
        several_arms=True,
        for_dose=Registered(
            "adjust.dose:flexible",
            "entropy weights that leave the dose uncorrelated with each term, and under a ridge "
            "penalty with their curves and products too",
        ),
    ),
    "nearest": Method(
        "adjust.nearest:nearest",
        "greedy nearest-neighbour matching",
        _ALL,
        ("match.order", *_PAIRS),
    ),
    "radius": Method(
        "adjust.radius:radius", "radius matching", _ALL, ("match.caliper", "match.within", *_STRATA)
    ),
    "optimal": Method("adjust.optimal:optimal", "optimal matching", _ONE_ARM, _PAIRS),
    "full": Method("adjust.full:full", "optimal full matching", _ALL, _CLOSE),
    "subclass": Method(
        "adjust.strata:subclass",
        "subclassification on the score",
        _ALL,
        ("match.subclasses", *_STRATA),
    ),
    "exact": Method(
        "adjust.strata:exact", "coarsened exact matching", _ALL, ("match.bins", *_STRATA)
    ),
    "ipw": Method(
        "adjust.ipw:ipw",
        "inverse-probability weighting",
        _ALL,
        ("weight.normalise", *_TRIM),
        several_arms=True,
    ),
    "overlap": Method("adjust.ipw:ipw", "overlap weighting", ("ATO",), _TRIM, several_arms=True),
    "entropy": Method(
        "adjust.balancing:entropy",
        "entropy balancing",
        _ALL,
        _TRIM,
        exact_means=True,
        several_arms=True,
        for_dose=Registered(
            "adjust.dose:entropy", "entropy weights that leave the dose uncorrelated with each term"
        ),
    ),
    "cbps": Method(
        "adjust.balancing:cbps", "covariate-balancing propensity score weights", _ALL, _TRIM, True
    ),
}

_LEARNED = "cross-fitted in five folds and calibrated by logistic regression"
SCORES = {
    "logistic": Registered("propensity.logit:fit", "maximum-likelihood logistic regression"),
    "ridge": Registered("propensity.ridge:fit", "ridge-penalised logistic regression"),
    "lasso": Registered(
        "propensity.lasso:fit",
        "lasso logistic regression, cross-validated in five folds and refitted under a weak ridge,",
    ),
    "submodels": Registered(
        "propensity.submodels:fit",
        "a logistic regression on the fitted probabilities of logistic sub-models",
    ),
    "boosting": Registered("propensity.learners:boosting", f"gradient boosting, {_LEARNED}"),
    "forest": Registered("propensity.learners:forest", f"a random forest, {_LEARNED}"),
}


def score_model(model: object, given: bool = False) -> Registered:
    """For a name in SCORES, the analyst's own classifier, or a score `given` as a column."""
    if given:
        return Registered("propensity.given:given", "a model of the analyst's own")
    own = f"{type(model).__name__}, cross-fitted in five folds"
    return SCORES[model] if isinstance(model, str) else Registered("propensity.learners:own", own)
