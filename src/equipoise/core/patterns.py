"""What the search found, in words that a report can fill in with the columns' labels."""

from collections.abc import Callable

from equipoise.core.document import Document
from equipoise.core.terms import Factor


class Phrase(Document):
    parts: list[str | Factor]  # A factor stands for its column's label.

    def text(self, label: Callable[[str], str] = str) -> str:
        return "".join(part if isinstance(part, str) else label(part.column) for part in self.parts)


class PatternBalance(Document):
    """A pattern that the treatment follows, with its SMD or its correlation with the dose."""

    phrase: Phrase
    before: float
    after: float
