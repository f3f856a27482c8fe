"""Pieces of SQL, each with the columns that it reads and the checks that its rows must pass."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from equipoise.errors import where
from equipoise.numerics.arrays import Mask

# Some translations repeat an operand, so nesting them multiplies the length.
_LONGEST_SQL = 2_000_000


class ExpressionError(Exception):
    """The expression has no one clear meaning. The message says how to write it."""


@dataclass(frozen=True)
class Sql:
    text: str
    # By its name in the text, the function that reads each input as an Arrow array.
    inputs: Mapping[str, Callable[[], Any]] = field(default_factory=dict)
    checks: tuple["Check", ...] = ()
    notes: tuple[str, ...] = ()

    def unless(
        self,
        fails: "Sql",
        problem: str,
        only_if_any: "Sql | None" = None,
        only_if_none: "Sql | None" = None,
    ) -> "Sql":
        """Refuse the expression if `fails` is true in some row, with the rows and the problem."""
        check = Check(fails, lambda rows: f"In {where(rows)}, {problem}", only_if_any, only_if_none)
        return self.checked(check)

    def checked(self, check: "Check") -> "Sql":
        return replace(self, checks=(*self.checks, check))

    def guarded(self, guards: Iterable["Sql"]) -> "Sql":
        """Apply the checks only to the rows in which all these conditions are true."""
        checks = (replace(check, guards=(*guards, *check.guards)) for check in self.checks)
        return replace(self, checks=tuple(checks))


@dataclass(frozen=True, eq=False)
class Check:
    """A condition on the data under which an expression would not mean what it says."""

    fails: Sql
    explain: Callable[[Mask], str]  # It is given the failing rows of the whole table.
    only_if_any: Sql | None = None  # The check applies only if this is true in some row.
    only_if_none: Sql | None = None  # The check applies only if this is true in no row.
    guards: tuple[Sql, ...] = ()


def compose(template: str, *parts: Sql) -> Sql:
    """Fill the template's braces with the parts, and gather their inputs, checks and notes."""
    text = template.format(*(part.text for part in parts))
    if len(text) > _LONGEST_SQL:
        raise ExpressionError("It is nested too deeply. Derive its parts as columns.")
    return Sql(
        text,
        {name: read for part in parts for name, read in part.inputs.items()},
        tuple(dict.fromkeys(check for part in parts for check in part.checks)),
        tuple(dict.fromkeys(note for part in parts for note in part.notes)),
    )


def joined(separator: str, parts: Iterable[Sql]) -> Sql:
    parts = list(parts)
    return compose(separator.join(["{}"] * len(parts)), *parts)


def call(function: str, arguments: Iterable[Sql]) -> Sql:
    return compose(f'"{function}"({{}})', joined(", ", arguments))


def string(text: str) -> Sql:
    return Sql("'" + text.replace("'", "''") + "'")
