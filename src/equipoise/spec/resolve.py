"""From what the analyst wrote to a Spec that is valid as a whole and has no `auto` left."""

from collections.abc import Mapping, Sequence
from copy import deepcopy
from datetime import date
from typing import Any, TypeVar

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from equipoise.errors import InputError, nearest, quoted
from equipoise.spec import further, lineage
from equipoise.spec.combinations import check_combinations
from equipoise.spec.fields import Section, UnknownKey
from equipoise.spec.methods import METHODS
from equipoise.spec.model import FORMAT, Spec, every_key
from equipoise.spec.names import Names, fold
from equipoise.spec.terms import parse_term

Model = TypeVar("Model", bound=Section)

# A column may have several of these roles. Any other role must be its only one.
SHARED_ROLES = (
    "data.covariates", "match.exact", "estimate.subgroups", "data.weights", "data.cluster",
    "data.baseline", "data.score", "match.within",
)  # fmt: skip


# Under these keys the user chooses the names, and `-S KEY.NAME=VALUE` sets one.
NAMED = ("cohort.derive", "cohort.include", "analyses", "report.labels", "match.within")


def resolve(params: Mapping[str, Any]) -> Spec:
    if not isinstance(params, Mapping):
        raise InputError("The parameters must be keys with values, shaped like params.yaml.")
    main, others = _resolve_one(params), {}
    for name, changes in main.analyses.items():
        try:
            own = further.with_consequences(further.dotted(changes), main)
            others[name] = _resolve_one(with_changes(params, own))
        except InputError as error:
            raise InputError(f"analyses.{name}: {error}") from None
    for name, spec in {"": main, **others}.items():
        try:
            lineage.check_blind(spec, [main, *others.values()])
        except InputError as error:
            raise InputError(f"analyses.{name}: {error}" if name else str(error)) from None
    changed = {name: further.difference(main, own) for name, own in others.items()}
    return main.model_copy(update={"analyses": changed})


def further_specs(spec: Spec) -> dict[str, Spec]:
    """Of a resolved spec, each further analysis as a study of its own."""
    main = spec.model_dump(exclude={"analyses"}) if spec.analyses else {}
    return {
        name: Spec.model_validate(with_changes(main, further.MAIN_ONLY | changes))
        for name, changes in spec.analyses.items()
    }


def _resolve_one(params: Mapping[str, Any]) -> Spec:
    spec = validate(Spec, dict(params), every_key())
    if spec.data.codes and "model" not in spec.propensity.model_fields_set:
        spec = spec.replace("propensity", model="lasso")
    check_roles([(key, name, name) for key, name in spec.roles()])
    lineage.check_order(spec)
    _check_missing_values(spec)
    _check_cutpoints(spec)
    check_combinations(spec)
    for term in spec.propensity.terms:
        parse_term(term, spec.data.covariates)
    categorical = _among_covariates("data.categorical", spec.data.categorical, spec)
    modifiers = _among_covariates("estimate.modifiers", spec.estimate.modifiers, spec)
    return (
        spec.model_copy(update={"estimand": _estimand(spec), "format": FORMAT})
        .replace("propensity", groups=_groups(spec))
        .replace("data", categorical=categorical)
        .replace("estimate", outcome_model=_outcome_model(spec), modifiers=modifiers)
    )


def resolve_blind(params: Mapping[str, Any]) -> Spec:
    """For a study, whose design must not see the outcomes."""
    spec = resolve(params)
    every = (spec, *further_specs(spec).values())
    if any(own.used().get("propensity.groups") == "auto" for own in every):
        raise InputError(
            "propensity.groups: auto looks at the outcomes, and a study's design must be blind "
            "to them. Name the groups, or use auto in equipoise.analyze or `equipoise study`."
        )
    return spec


def validate(model: type[Model], given: Any, keys: list[str]) -> Model:
    try:
        return model.model_validate(given)
    except ValidationError as error:
        # A value that may have several types fails once for each; the first says enough.
        problems = {problem["loc"][:2]: _explain(problem, keys) for problem in error.errors()[::-1]}
        raise InputError("\n".join(list(problems.values())[::-1][:5])) from None


def with_changes(params: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """A copy of `params` with values set under dotted keys."""
    changed = deepcopy(params if isinstance(params, dict) else dict(params))

    def spelt(name: str, among: Mapping[str, Any]) -> str:
        return next((given for given in among if fold(given) == name), name)

    for key, value in changes.items():
        entry = None
        if whole := next((at for at in NAMED if key.startswith(f"{at}.")), None):
            key, entry = whole, key.removeprefix(f"{whole}.")
        if key == "analyses" and entry and (inner := entry.partition(".")[2]) in every_key():
            entry = entry.partition(".")[0]
            before = (changed.get(spelt(key, changed)) or {}).get(entry) or {}
            value = further.dotted(before) | {inner: value}
        if key not in every_key():
            raise InputError(f"Unknown key {quoted(key)}.{nearest(key, every_key())}")
        section, _, name = key.rpartition(".")
        section = section and spelt(section, changed)
        if section and not isinstance(changed.get(section), dict):
            changed[section] = {}
        holder = changed[section] if section else changed
        name = spelt(name, holder)
        if entry is None:
            holder[name] = value
        elif value is None:
            (holder.get(name) or {}).pop(entry, None)
        else:
            holder[name] = holder.get(name) or {}
            holder[name][entry] = value
    return changed


def check_roles(roles: list[tuple[str, str, object]]) -> None:
    """Refuse a column in two roles. Each entry is a key, a name, and what identifies the column."""
    seen: dict[object, list[str]] = {}
    for key, name, column in roles:
        for other in seen.setdefault(column, []):
            if other == key:
                raise InputError(f"{key} names the column {quoted(name)} twice.")
            if key not in SHARED_ROLES or other not in SHARED_ROLES:
                raise InputError(
                    f"The column {quoted(name)} is both {other} and in {key}. Remove it from {key}."
                )
        seen[column].append(key)


def _explain(problem: ErrorDetails, keys: list[str]) -> str:
    path = [str(part) for part in problem["loc"]]
    key, value = ".".join(path[:2]), problem["input"]
    cause = problem.get("ctx", {}).get("error")
    if isinstance(cause, UnknownKey):
        unknown = ".".join([*path, cause.key])
        elsewhere = [known for known in keys if known.endswith(f".{cause.key}")]
        options = elsewhere or {*keys, *(known.split(".")[0] for known in keys)}
        return f"Unknown key {quoted(unknown)}.{nearest(unknown, sorted(options))}"
    if problem["type"] == "missing":
        needs = " Give data.treatment, data.outcome and data.covariates." if key == "data" else ""
        return f"{key} is missing, and has no default.{needs}"
    if isinstance(value, date):
        return f"{key} is the date {value}. Put it in quotes."
    if key == "balance.override":
        return f"{key} is {quoted(value)}: it must be a reason in words, or null."
    if problem["type"] == "model_type":
        return f"{key or 'The file'} must hold keys with values, but is {quoted(value)}."
    reason = str(cause) if cause else problem["msg"].replace("Input should", "it must") + "."
    return f"{key or 'The file'} is {'empty' if value is None else quoted(value)}: {reason}"


def _estimand(spec: Spec) -> str:
    kind, offered = spec.data.kind, METHODS[spec.method].estimands
    if kind != "two" and "ATE" in offered:
        offered = ("ATE", "ATT") if kind == "arms" else ("ATE",)
    if spec.estimand == "auto":
        return offered[0]
    if spec.estimand not in offered:
        others = [name for name, method in METHODS.items() if spec.estimand in method.estimands]
        instead = f", or method to {' or '.join(others)}" * bool(others and kind == "two")
        raise InputError(
            f"method {spec.method} cannot give estimand {spec.estimand}"
            f"{f' with data.{kind}' * (kind != 'two')}. Set estimand to {' or '.join(offered)}"
            f"{instead}."
        )
    return spec.estimand


def _among_covariates(key: str, given: Sequence[str], spec: Spec) -> tuple[str, ...]:
    """`given`, in the spelling and order of data.covariates."""
    covariates = spec.data.covariates
    names, listed = Names(covariates), set()
    for name in given:
        if not names.find(name):
            raise InputError(
                f"{key} names {quoted(name)}, which is not in data.covariates."
                + nearest(name, covariates, 0.6)
            )
        listed.update(names.find(name))
    return tuple(covariates[position] for position in sorted(listed))


def _check_missing_values(spec: Spec) -> None:
    given, columns = spec.data.missing_values, [name for _, name in lineage.stored_columns(spec)]
    for name in given if isinstance(given, dict) else ():
        # It may be an outcome that is not named yet, or a column of another analysis.
        if not Names(columns).find(name) and spec.data.outcome and not spec.analyses:
            hint = nearest(name, columns, 0.6)
            raise InputError(f"data.missing_values names {quoted(name)}, which is not used.{hint}")


def _check_cutpoints(spec: Spec) -> None:
    banded = [*spec.match.exact, *(spec.data.covariates if spec.method == "exact" else ())]
    for name in spec.match.cutpoints if spec.matches else ():
        if name not in banded:
            raise InputError(
                f"match.cutpoints names {quoted(name)}, which is not in match.exact."
                + nearest(name, banded, 0.6)
            )


def _groups(spec: Spec) -> object:
    groups = spec.propensity.groups
    if spec.propensity.model != "submodels" or isinstance(groups, str):
        return groups
    if groups is None:
        raise InputError(
            "propensity.model submodels needs propensity.groups, "
            "as in {first: [age, sex], second: [income]}."
        )
    named = {
        name: _among_covariates("propensity.groups", members, spec)
        for name, members in groups.items()
    }
    if odd := [name for name, members in named.items() if "+" in name or not members]:
        raise InputError(
            f"propensity.groups: {quoted(odd[0])} needs covariates, and a name without +."
        )
    for covariate in spec.data.covariates:
        if (count := sum(covariate in members for members in named.values())) != 1:
            raise InputError(
                f"propensity.groups has {quoted(covariate)} in {count} groups; each covariate "
                "belongs in one."
            )
    return named


def _outcome_model(spec: Spec) -> str:
    chosen = spec.estimate.outcome_model
    if chosen != "auto":
        return chosen
    return "linear" if spec.matches else "flexible"
