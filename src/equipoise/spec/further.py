"""Further analyses, each given as changes to the main one."""

from collections.abc import Mapping
from typing import Any

from equipoise.errors import InputError, nearest, quoted
from equipoise.spec.model import Spec, every_key, flatten
from equipoise.spec.names import fold

# All analyses read one table, and each gives one effect.
_FIXED = (
    "format", "simulate", "analyses", "report", "data.path", "data.sheet", "data.encoding",
    "estimate.subgroups", "estimate.modifiers", "data.arms", "data.dose",
)  # fmt: skip
MAIN_ONLY: dict[str, Any] = {"estimate.modifiers": ()}  # with their values in the others
# An entry joins those of the main analysis, or replaces the one of its name; null removes it.
_MERGED = ("cohort.derive", "cohort.include")


def dotted(changes: Mapping[str, Any]) -> dict[str, Any]:
    """From sections, or from keys that are dotted already."""
    flat: dict[str, Any] = {}
    for given, value in flatten(dict(changes)).items():
        section, _, rest = given.partition(".")
        name, dot, entry = rest.partition(".")
        key = fold(f"{section}.{name}" if name else section)
        if {key, fold(section)} & set(_FIXED):
            raise InputError(f"{key} is the same for the whole study, so it cannot change.")
        if key not in every_key() or (dot and key not in _MERGED):
            raise InputError(f"Unknown key {quoted(given)}.{nearest(given, every_key())}")
        if key in _MERGED and value and isinstance(value, dict):
            flat |= {f"{key}.{own}": text for own, text in value.items()}
        else:
            flat[key + dot + entry] = value
    return flat


def with_consequences(changes: dict[str, Any], main: Spec) -> dict[str, Any]:
    """A list of the main analysis loses the columns that have left the role that it needs."""
    implied, data = dict(MAIN_ONLY), main.data
    if isinstance(covariates := changes.get("data.covariates"), list | tuple):
        kept = set(map(fold, covariates))
        implied["data.categorical"] = [name for name in data.categorical if fold(name) in kept]
    if outcome := changes.get("data.outcome"):
        controls = [name for name in data.negative_controls if fold(name) != fold(outcome)]
        implied["data.negative_controls"] = controls
        if fold(outcome) != fold(data.outcome):  # the baseline is the main outcome's
            implied["data.baseline"] = None
    return implied | changes


def difference(main: Spec, other: Spec) -> dict[str, Any]:
    """Between resolved parameters, so that it says the same once no `auto` is left in `main`."""
    before, after = (by_entry(flatten(spec.model_dump())) for spec in (main, other))
    return {
        key: list(value) if isinstance(value, tuple) else value
        for key, value in (dict.fromkeys(before) | after).items()
        if repr(value) != repr(before.get(key)) and not key.startswith(("analyses", *MAIN_ONLY))
    }


def by_entry(flat: Mapping[str, Any]) -> dict[str, Any]:
    """With each rule and each derived column under a key of its own."""
    entries = {f"{key}.{name}": at for key in _MERGED for name, at in flat.get(key, {}).items()}
    return {key: value for key, value in flat.items() if key not in _MERGED} | entries
