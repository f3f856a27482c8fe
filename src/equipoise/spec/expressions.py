"""The SQL of cohort.derive and cohort.include: one expression, which sees one row at a time."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

from equipoise.errors import InputError, quoted
from equipoise.spec import limits

_PLAIN = (
    "BETWEEN", "CASE", "CAST", "COLLATE", "COLUMN_REF", "COMPARISON", "CONJUNCTION", "CONSTANT",
    "FUNCTION", "OPERATOR", "TYPE",
)  # fmt: skip
_NAMED = {"SUBQUERY": "a subquery", "WINDOW": "a window", "STAR": "* or COLUMNS"}
# SQL spells these like columns.
_CLOCKS = ("current_date", "current_time", "current_timestamp", "localtime", "localtimestamp")
_SETTINGS: dict[str, Any] = {
    "temp_directory": "",
    "autoinstall_known_extensions": False,
    "autoload_known_extensions": False,
    "python_enable_replacements": False,
}


_OPERANDS = ("left", "right", "input", "lower", "upper", "child")
_TEXTUAL = re.compile(
    r"!?~~|regexp_|like|substr|^left|^right|_with$|contains|trim|upper|lower|split"
)


@dataclass(frozen=True)
class Use:
    """What an expression does with one column."""

    texts: tuple[str, ...] = ()  # that it is compared with
    as_text: bool = False
    as_number: bool = False
    ordered: bool = False  # whether it is compared by < or >


def connect() -> Any:
    import duckdb

    connection = duckdb.connect(config=_SETTINGS)
    # Otherwise 0 / 0 is NaN, which DuckDB counts as greater than any number.
    connection.execute("SET ieee_floating_point_ops = false; SET error_on_division_by_zero = false")
    connection.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
    connection.execute("SET enable_external_access = false")
    return connection


@cache
def columns_of(key: str, text: str) -> tuple[str, ...]:
    """The columns that the expression under this key reads."""
    limits.enforce(len(text), limits.EXPRESSION_CHARACTERS, f"characters in {key}")
    try:
        return tuple(dict.fromkeys(_columns(_tree(text))))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{key} is {quoted(text)}, which {error}.") from None


@cache
def use_of(text: str, column: str) -> Use:
    texts: list[str] = []
    as_text = as_number = ordered = False
    for node in _nodes(_tree(text)):
        parts = [node[key] for key in _OPERANDS if key in node] + node.get("children", [])
        parts += [argument["expression"] for argument in node.get("arguments", ())]
        if not any(part.get("column_names") == [column] for part in parts):
            continue
        literals = [part["literal"] for part in parts if part["class"] == "CONSTANT"]
        if node["type"].startswith("COMPARE"):
            texts += [at.get("text", "") for at in literals if at["kind"] == "STRING"]
            as_number |= any(
                at["kind"] not in ("STRING", "BOOLEAN", "NULL_LITERAL") for at in literals
            )
            ordered |= bool(re.search("THAN|BETWEEN", node["type"]))
        elif node["class"] == "FUNCTION":
            as_text |= bool(_TEXTUAL.search(node["function_name"]))
            as_number |= node["function_name"] in ("+", "-", "*", "/", "//", "%", "^")
        elif node["class"] == "CAST":
            as_text |= bool(re.search('(?i)varchar|"text"|string', json.dumps(node)))
    return Use(tuple(texts), as_text or bool(texts), as_number, ordered)


def _nodes(node: Any) -> Iterator[dict[str, Any]]:
    if isinstance(node, dict) and "class" in node:
        yield node
    if isinstance(node, dict | list):
        for inner in node.values() if isinstance(node, dict) else node:
            yield from _nodes(inner)


@cache
def _parser() -> Any:
    return connect()


@cache
def _tree(text: str) -> Any:
    query = "SELECT json_serialize_sql(?, skip_null := true, skip_empty := true)"
    parsed = json.loads(_parser().cursor().execute(query, [f"SELECT {text}"]).fetchone()[0])
    if parsed["error"]:
        raise ValueError(f"is not SQL: {parsed['error_message'].splitlines()[0][:200]}")
    node = parsed["statements"][0]["node"]
    clauses = set(node) - {"type", "cte_map", "select_list", "from_table", "aggregate_handling"}
    alone = len(parsed["statements"]) == len(node.get("select_list", ())) == 1 and not clauses
    if not alone or node["from_table"]["type"] != "EMPTY" or "alias" in node["select_list"][0]:
        raise ValueError("must be one expression, without AS, FROM or any other clause")
    return node["select_list"]


def _columns(tree: Any) -> Iterator[str]:
    for node in _nodes(tree):
        if (kind := node["class"]) not in _PLAIN:
            raise ValueError(f"has {_NAMED.get(kind, kind.lower())}, but may see only its own row")
        if kind == "FUNCTION":
            _require_pure(node["function_name"].lower(), len(node.get("arguments", ())))
        if kind == "COLUMN_REF":
            name = ".".join(node["column_names"])
            if len(node["column_names"]) > 1:
                raise ValueError(f'needs double quotes around the name "{name}"')
            if name.lower() in _CLOCKS:
                raise ValueError(f"uses {name}, and so would change from run to run")
            yield name


@cache
def _require_pure(name: str, arguments: int) -> None:
    forms = _functions().get(name, [])
    kinds = {kind for kind, *_ in forms}
    if "aggregate" in kinds:
        raise ValueError(f"has the aggregate {name}, but may see only its own row")
    if "macro" in kinds and not name.startswith(("current_", "pg_")):
        try:
            for body in (body for kind, _, body in forms if kind == "macro"):
                list(_columns(_tree(body)))
        except (ValueError, RecursionError):
            raise ValueError(f"uses {name}, which does not depend on its own row alone") from None
    elif not any(kind == "scalar" and steady for kind, steady, _ in forms):
        problem = "does not depend on its own row alone" if forms else "is no function of a row"
        raise ValueError(f"uses {name}, which {problem}")
    if name.startswith(("current_", "json_serialize")) or (name, arguments) == ("age", 1):
        raise ValueError(f"uses {name}, and so would change from run to run")


@cache
def _functions() -> dict[str, list[tuple[str, bool, str]]]:
    """Each form of each function: its kind, whether its result is always the same, and its body."""
    query = """
        SELECT lower(function_name), function_type,
            stability = 'CONSISTENT' AND NOT has_side_effects, macro_definition
        FROM duckdb_functions()"""
    found: dict[str, list[tuple[str, bool, str]]] = {}
    for name, kind, steady, body in _parser().cursor().execute(query).fetchall():
        found.setdefault(name, []).append((kind, steady, body))
    return found
