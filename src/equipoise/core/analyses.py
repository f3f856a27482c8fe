"""A study is a flat list of analyses. Those with the same `design` key share one design."""

from typing import Literal

from equipoise.core.document import Document

WHOLE = "whole cohort"


class Subgroup(Document):
    column: str
    level: str

    def __str__(self) -> str:
        return f"{self.column} = {self.level}"

    @property
    def design(self) -> str:
        return repr((self.column, self.level))

    @property
    def key(self) -> str:
        return f"subgroup.{self.column}.{self.level}"


class Analysis(Document):
    role: Literal["main", "subgroup", "negative_control"]
    outcome: str
    scale: str
    subgroup: Subgroup | None = None

    @property
    def key(self) -> str:
        """What the names of its metrics start with."""
        return self.subgroup.key if self.subgroup else f"{self.role}.{self.outcome}"

    @property
    def design(self) -> str:
        return self.subgroup.design if self.subgroup else WHOLE


class Refusal(Document):
    """Stands in the place of a step's result, and of every later result that needs it."""

    step: str
    reason: str
