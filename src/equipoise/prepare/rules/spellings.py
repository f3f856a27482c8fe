"""The distinct texts of a column, and which of them a literal in an expression means."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from equipoise.errors import listing, quoted
from equipoise.prepare.rules.sql import ExpressionError
from equipoise.spec import limits
from equipoise.tables import labels


@dataclass(frozen=True)
class Spellings:
    column: str
    read: Callable[[], pd.Series]
    heeds_case: bool = False
    are_numbers: bool = False  # The texts spell numbers, or are the labels of numbers.
    file_labels: tuple[str, ...] = ()  # These are declared in the file, even if no row has them.
    has_own_order: bool = False  # The labels have an order other than the alphabet's.

    @cached_property
    def distinct(self) -> pd.Series:
        return pd.Series(self.read().dropna().unique()).astype("str")

    def matching(self, text: str) -> list[str]:
        """Return the spellings that equal `text`, in any case unless the column heeds it."""
        candidates = self.distinct
        if self.heeds_case:
            return list(candidates[candidates == text])
        key = labels.normalised(text)
        if len(candidates) > limits.LEVELS:  # This spares a Python call for each of many texts.
            candidates = candidates[candidates.str.lower().isin([text.lower(), key, f"{key}."])]
        matches = [spelling for spelling in candidates if labels.normalised(spelling) == key]
        if not matches and text.lstrip("-").isdigit() and self._are_written_as_floats:
            return list(self.distinct[self.distinct.str[:-2] == text])
        return matches

    @cached_property
    def _are_written_as_floats(self) -> bool:
        """Whether all are spelt like 1.0, as pandas writes integers of which some are missing."""
        return bool(self.distinct.str.fullmatch(r"-?\d+[.,]0").all())

    def require_one_code(self, text: str, matches: list[str]) -> None:
        """Refuse to choose whether codes that differ only in letter case are the same."""
        if len(matches) > 1 and labels.is_code(text):
            raise ExpressionError(
                f"{quoted(self.column)} has the codes {listing(map(quoted, matches))}. If they are "
                f"the same, write upper(x) = {quoted(text.upper())}. If letter case tells them "
                f"apart, write x LIKE {quoted(text)}."
            )

    @cached_property
    def same_number_twice(self) -> list[str]:
        """The spellings, such as 250.1 and 250.10, that are one number but may be two codes."""
        decimals = self.distinct[self.distinct.str.fullmatch(r"\d+\.\d+")]
        return list(decimals[decimals.str.rstrip("0").duplicated(keep=False)])
