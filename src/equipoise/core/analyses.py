"""A study is a flat list of analyses. Each ends in an effect or a refusal."""

from typing import Literal

from equipoise.core.document import Document

MAIN = ""  # The name of the main analysis, and the key of its design.
Role = Literal["main", "negative_control", "subgroup", "secondary"]


class Subgroup(Document):
    column: str
    level: str

    def __str__(self) -> str:
        return f"{self.column} = {self.level}"


class Analysis(Document):
    """Without any field it is the main analysis. Each other analysis has one of the three."""

    name: str = MAIN  # The entry of `analyses` that holds its parameters.
    subgroup: Subgroup | None = None
    negative_control: str | None = None

    @property
    def role(self) -> Role:
        if self.subgroup:
            return "subgroup"
        if self.negative_control:
            return "negative_control"
        return "main" if self.name == MAIN else "secondary"

    @property
    def design(self) -> str:
        """The key of its cohort, score and design. A negative control has the main analysis's."""
        if self.subgroup:
            return repr((self.subgroup.column, self.subgroup.level))
        return MAIN if self.name == MAIN else f"analysis.{self.name}"

    @property
    def metric_prefix(self) -> str:
        if self.subgroup:
            return f"subgroup.{self.subgroup.column}.{self.subgroup.level}"
        if self.negative_control:
            return f"negative_control.{self.negative_control}"
        return self.design


class Refusal(Document):
    """Stands in the place of a step's result, and of every later result that needs it."""

    step: str
    reason: str
