"""params.yaml, read as DVC reads it (YAML 1.2) and written with a comment on every key."""

import io
import json
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import yaml
from ruamel.yaml import YAML, YAMLError
from ruamel.yaml.comments import CommentedMap
from ruamel.yaml.representer import RoundTripRepresenter

from equipoise.errors import InputError, quoted
from equipoise.spec import limits
from equipoise.spec.fields import Section
from equipoise.spec.model import SIMULATED, Spec
from equipoise.spec.names import fold
from equipoise.spec.resolve import validate, with_changes

_HINTS = {
    r"(?m)^ *\t": " Indent with spaces, not tabs.",
    "\xa0": " It has a no-break space; type a plain one.",
    "```": " Remove the ``` lines.",
}


def read_yaml(path: Path) -> Any:
    return parse_yaml(read_text(path), path.name)


def read_text(path: Path) -> str:
    if not path.is_file():
        raise InputError(f"There is no file {path}.")
    limits.enforce(path.stat().st_size, limits.YAML_BYTES, f"bytes in {path.name}")
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(
            f"{path.name} is not in UTF-8, which DVC needs. Save it as UTF-8."
        ) from None


def parse_yaml(text: str, source: str) -> Any:
    try:
        _check_size(text, source)
        return YAML(typ="safe", pure=True).load(text)
    except (yaml.YAMLError, YAMLError, ValueError, TypeError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f", line {mark.line + 1}" if mark else ""
        problem = getattr(error, "problem", None) or error
        hint = "".join(hint for pattern, hint in _HINTS.items() if re.search(pattern, text))
        raise InputError(
            f"{source}{where} is not valid YAML: {str(problem)[:200]}.{hint}"
        ) from None


def _check_size(text: str, source: str) -> None:
    """Limit the nesting and the values, with aliases expanded, before anything is built."""
    values = 0
    sizes: dict[str | None, int] = {}
    opened: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, Loader=yaml.SafeLoader):
        if isinstance(event, yaml.CollectionStartEvent):
            opened.append((event.anchor, values))
            sizes[event.anchor] = limits.YAML_VALUES  # An alias to itself has no end.
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = opened.pop()
            sizes[anchor] = values - before
        values += sizes.get(event.anchor, 1) if isinstance(event, yaml.AliasEvent) else 1
        limits.enforce(len(opened), limits.YAML_DEPTH, f"levels of nesting in {source}")
        limits.enforce(values, limits.YAML_VALUES, f"values in {source}")


def parse_setting(setting: str) -> tuple[str, Any]:
    """Read KEY=VALUE, as given to -S."""
    key, equals, value = setting.partition("=")
    if not equals:
        raise InputError(f"{quoted(setting)} is not KEY=VALUE, as in match.caliper=0.1.")
    key = key.strip()
    if key.startswith(("cohort.derive.", "cohort.include.")) and value.strip() != "null":
        return key, value.strip()  # SQL has quotes of its own.
    is_yaml = re.fullmatch(r"\s*(null|true|false|['\"].*)?", value, re.IGNORECASE)
    if key.startswith(("balance.override", "report.labels.")) and not is_yaml:
        return key, value  # A sentence may hold a colon or a hash sign.
    return key, parse_yaml(value, f"The value of {key}")


def edited(text: str, changes: Mapping[str, Any]) -> str:
    """Return the file's text with new values under dotted keys, and its comments kept."""
    changed = _dumped(with_changes(_editable(text), changes))
    # A section's empty line belongs to its last key, and so would precede that key's entries.
    return re.sub(r"(?m)^( +include: +#.*\n)\n((?:    .*\n)+)", r"\1\2\n", changed)


def with_defaults(text: str, simulated: bool) -> str:
    """Return the file's text with every key that it lacked added at its default."""
    params = _editable(text)
    spec = validate(Spec, parse_yaml(text, "params.yaml"))
    for name, value in spec.model_dump(mode="json").items():
        if not isinstance(value, dict) or name == "analyses":
            params.setdefault(name, value)
        elif simulated or name != "simulate":
            params[name] = params.get(name) or {}
            for key, inner in value.items():
                params[name].setdefault(key, inner)
    return _dumped(params)


def _editable(text: str) -> CommentedMap:
    """Load the file with its comments, and with its keys in lower case, as DVC must find them."""
    params = _editor().load(text) or CommentedMap()
    # The keys of `analyses` are the analyst's own names.
    sections = [value for name, value in params.items() if fold(name) != "analyses"]
    for section in (params, *(value for value in sections if isinstance(value, CommentedMap))):
        for place, key in enumerate(list(section)):
            if fold(key) not in section:
                comments = section.ca.items.get(key, [None] * 4)
                section.insert(place, fold(key), section.pop(key))
                section.ca.items[fold(key)] = comments
    return params


class _SpeltNull(RoundTripRepresenter):
    """Writes None as null. Changing ruamel's own class would affect the whole process."""


_SpeltNull.add_representer(
    type(None), lambda dumper, _: dumper.represent_scalar("tag:yaml.org,2002:null", "null")
)


def _editor() -> YAML:
    editor = YAML()
    editor.Representer, editor.preserve_quotes, editor.width = _SpeltNull, True, 4096
    return editor


def _dumped(params: Mapping[str, Any]) -> str:
    output = io.StringIO()
    _editor().dump(params, output)
    return output.getvalue()


def render(spec: Spec) -> str:
    """Write every key with its value, so that a later default never changes this study."""
    lines = ["# `equipoise run -S match.caliper=0.1` edits this file and runs the study."]
    for name, field in Spec.model_fields.items():
        value = getattr(spec, name)
        if not isinstance(value, Section):
            if name == "analyses":
                lines.append("")
            lines.append(_commented_line(name, value, field.description))
        elif name != "simulate" or spec.data.path == SIMULATED:
            lines += ["", f"{name}:"]
            for key, inner in type(value).model_fields.items():
                lines.append(_commented_line(f"  {key}", getattr(value, key), inner.description))
    return "\n".join(lines) + "\n"


def _commented_line(key: str, value: object, comment: str | None) -> str:
    if value and isinstance(value, dict) and key.strip() in ("derive", "include", "analyses"):
        indent = key.removesuffix(key.strip())
        entries = (
            f"\n{indent}  {_as_yaml(name)}: {_as_yaml(entry)}" for name, entry in value.items()
        )
        return f"{f'{key}:':<27} # {comment}{''.join(entries)}"
    return f"{f'{key}: {_as_yaml(value)}':<27} # {comment}"


def _as_yaml(value: object) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(_as_yaml(item) for item in value)}]"
    is_word = isinstance(value, str) and re.fullmatch(r"[A-Za-z][\w./]*", value)
    # A word goes unquoted only if YAML 1.1 and 1.2 both read it as text.
    if is_word and isinstance(yaml.safe_load(str(value)), str):
        return str(value)
    return json.dumps(value, ensure_ascii=False)
