"""Which columns each rule and derived column rests on, so that blindness follows through them."""

from collections.abc import Iterable, Iterator

from equipoise.errors import InputError, listing, quoted
from equipoise.spec.expressions import columns_of
from equipoise.spec.model import Spec
from equipoise.spec.names import fold

OUTCOME_ROLES = ("data.outcome", "data.time", "data.negative_controls")
MEASURED_ROLES = (*OUTCOME_ROLES, "data.baseline")  # no design sees a column in these roles


def expressions(spec: Spec) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Each one's key, and the columns that it names."""
    for part in ("derive", "include"):
        for name, text in getattr(spec.cohort, part).items():
            yield f"cohort.{part}.{name}", columns_of(f"cohort.{part}.{name}", text)


def stored_columns(spec: Spec) -> list[tuple[str, str]]:
    """What the table itself must hold, as (the key that names it, its name)."""
    derived = set(map(fold, spec.cohort.derive))
    named = [(key, name) for key, names in expressions(spec) for name in names]
    return [(key, name) for key, name in (*spec.roles(), *named) if fold(name) not in derived]


def ancestors(names: Iterable[str], spec: Spec) -> dict[str, tuple[str, ...]]:
    """These columns and all that they rest on, folded, each with the path that leads to it."""
    found: dict[str, tuple[str, ...]] = {fold(name): (name,) for name in names}
    for name, text in reversed(spec.cohort.derive.items()):
        for source in columns_of(f"cohort.derive.{name}", text) if fold(name) in found else ():
            found.setdefault(fold(source), (*found[fold(name)], source))
    return found


def check_order(spec: Spec) -> None:
    later = [fold(name) for name in spec.cohort.derive]
    if len(set(later)) < len(later):
        raise InputError("cohort.derive has two names that differ only in letter case.")
    for key, names in expressions(spec):
        if early := [name for name in names if fold(name) in later]:
            raise InputError(
                f"{key} uses {quoted(early[0])} before it is derived. Put that first, or give the "
                "derived column a name of its own."
            )
        later = later[1:]


def check_blind(spec: Spec, others: Iterable[Spec] = ()) -> None:
    """Of the design's inputs, only sampling weights may follow from an outcome.

    A rule or a derived column must also be blind to the outcomes of the `others`.
    """
    if not (spec.cohort.derive or spec.cohort.include):
        return
    exempt, others = (*OUTCOME_ROLES, "data.weights"), list(others)
    inputs: list[tuple[str, tuple[str, ...]]]
    inputs = [(key, (name,)) for key, name in spec.roles() if key not in exempt]
    inputs += [entry for entry in expressions(spec) if entry[0].startswith("cohort.include")]
    reached = [(key, ancestors(names, spec)) for key, names in inputs]
    for own in (spec, *others):
        for outcome in filter(None, (own.data.outcome, own.data.time, *own.data.negative_controls)):
            for key, paths in reached:
                path = paths.get(fold(outcome))
                if path and (own is spec or len(path) > 1 or key.startswith("cohort")):
                    _refuse(key, path, f"the outcome {quoted(outcome)}")
    # Some of a derived outcome's columns may be baseline values, but not all of them.
    for own in (spec, *others):
        for outcome, sources in _sources_of_outcomes(own).items():
            ours = [at for at in reached if own is spec or at[0].startswith("cohort")]
            uses = [(key, paths[at]) for key, paths in ours for at in sorted(sources & set(paths))]
            if sources and {fold(path[-1]) for _, path in uses} == sources:
                named = listing(map(quoted, sorted(sources)))
                _refuse(
                    *uses[-1], f"all that the outcome {quoted(outcome)} is derived from ({named})"
                )


def shared_with_outcomes(spec: Spec) -> list[str]:
    """A note for each column that is no covariate, and that both a rule and an outcome rest on."""
    declared = ancestors(spec.data.covariates, spec)
    return [
        f"{key} uses {quoted(name)}, from which the outcome {quoted(outcome)} is derived. "
        "Unless it was known before the treatment, the design is not blind."
        for outcome, sources in _sources_of_outcomes(spec).items()
        for key, names in expressions(spec)
        if key.startswith("cohort.include")
        for name in sorted(sources & set(ancestors(names, spec)) - set(declared))
    ]


def _sources_of_outcomes(spec: Spec) -> dict[str, set[str]]:
    derived = set(map(fold, spec.cohort.derive))
    outcomes = [
        name for key, name in spec.roles() if key in OUTCOME_ROLES and fold(name) in derived
    ]
    return {name: set(ancestors([name], spec)) - derived for name in outcomes}


def _refuse(key: str, path: tuple[str, ...], what: str) -> None:
    through = " <- ".join(map(quoted, path))
    raise InputError(
        f"Through {key} ({through}), the design depends on {what}. It must be blind to the "
        "outcomes and to the follow-up time."
    )
