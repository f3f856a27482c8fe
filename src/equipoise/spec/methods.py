"""The registries of methods and score models: what each is called, reads and supports."""

from collections.abc import Callable
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any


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


_ALL, _ONE_ARM = ("ATT", "ATC", "ATE"), ("ATT", "ATC")
_STRATA = ("match.exact", "match.cutpoints")
_CLOSE = ("match.caliper", "match.distance", *_STRATA)
_PAIRS = ("match.ratio", "match.replace", *_CLOSE)
_TRIM = ("weight.trim",)

METHODS = {
    "flexible": Method(
        "adjust.flexible:flexible",
        "entropy weights that balance the terms' means exactly, and their distributions and "
        "pairwise products under a ridge penalty",
        _ALL,
        _TRIM,
        exact_means=True,
        caps_wild_values=True,
    ),
    "nearest": Method(
        "adjust.nearest:nearest",
        "greedy nearest-neighbour matching",
        _ONE_ARM,
        ("match.order", *_PAIRS),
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
        "adjust.ipw:ipw", "inverse-probability weighting", _ALL, ("weight.normalise", *_TRIM)
    ),
    "overlap": Method("adjust.ipw:ipw", "overlap weighting", ("ATO",), _TRIM),
    "entropy": Method("adjust.balancing:entropy", "entropy balancing", _ALL, _TRIM, True),
    "cbps": Method(
        "adjust.balancing:cbps", "covariate-balancing propensity score weights", _ALL, _TRIM, True
    ),
}

_LEARNED = "cross-fitted in five folds and calibrated by logistic regression"
SCORES = {
    "logistic": Registered("propensity.logit:fit", "maximum-likelihood logistic regression"),
    "ridge": Registered("propensity.ridge:fit", "ridge-penalised logistic regression"),
    "submodels": Registered(
        "propensity.submodels:fit",
        "a logistic regression on the fitted probabilities of logistic sub-models",
    ),
    "boosting": Registered("propensity.learners:boosting", f"gradient boosting, {_LEARNED}"),
    "forest": Registered("propensity.learners:forest", f"a random forest, {_LEARNED}"),
}


def score_model(model: object) -> Registered:
    """For a name in SCORES, or the analyst's own classifier."""
    own = f"{type(model).__name__}, cross-fitted in five folds"
    return SCORES[model] if isinstance(model, str) else Registered("propensity.learners:own", own)
