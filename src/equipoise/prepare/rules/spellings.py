"""The distinct texts of a column, and which of them a literal in an expression means."""

from collections import defaultdict
from collections.abc import Callable, Collection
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

    def matching(self, texts: Collection[str]) -> dict[str, list[str]]:
        """List the spellings that equal each text, in any case unless the column heeds it."""
        if self.heeds_case:
            present = set(self.distinct[self.distinct.isin(texts)])
            return {text: [text] if text in present else [] for text in texts}
        candidates, keys = self.distinct, {text: labels.normalised(text) for text in texts}
        if len(candidates) > limits.LEVELS:  # This spares a Python call for each of many texts.
            wanted = [text.lower().removesuffix(".") for text in texts]
            candidates = candidates[candidates.str.lower().str.removesuffix(".").isin(wanted)]
        by_key = defaultdict(list)
        for spelling in candidates:
            by_key[labels.normalised(spelling)].append(spelling)
        if self.are_numbers and self._are_written_as_floats:
            for spelling in self.distinct[self.distinct.str[:-2].isin(texts)]:
                by_key[spelling[:-2]].append(spelling)
        return {text: by_key[key] for text, key in keys.items()}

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
