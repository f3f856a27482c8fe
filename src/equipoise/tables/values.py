"""What each column means: numbers, dates or categories."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from equipoise.errors import InputError, listing, quoted
from equipoise.numerics.arrays import Floats
from equipoise.spec import limits
from equipoise.spec.model import Data
from equipoise.spec.names import fold
from equipoise.tables import cells, dates, labels, numbers
from equipoise.tables.table import Table


@dataclass
class Interpreter:
    """Reads the columns of one table, and collects what the analyst should hear about them."""

    table: Table
    data: Data
    min_cell: int = 0  # a note names no value that fewer rows hold
    notes: list[str] = field(default_factory=list)
    dated: list[str] = field(default_factory=list)

    @cached_property
    def _marks(self) -> set[str]:
        return numbers.decimal_marks(self.table.whole or self.table)

    def column(self, name: str) -> pd.Series:
        column = self.table.columns[name]
        if codes := self.codes(name):
            column = cells.without(column, codes, self.table.labels.get(name, {}))
        return cells.uniform(column, name)

    def covariate(self, name: str) -> Floats | pd.Categorical:
        values = self._covariate(name)
        if isinstance(values, pd.Categorical):
            return values
        return cells.without_amounts(values, self.codes(name), name in self.dated)

    def quantity(self, name: str) -> Floats:
        """A column that can only be numbers, or yes and no."""
        return cells.without_amounts(self._quantity(name), self.codes(name), dated=False)

    def amounts(self, name: str) -> Floats:
        """A column that holds numbers or dates, even if data.categorical lists it."""
        plain = replace(self, data=self.data.model_copy(update={"categorical": ()}))
        vars(plain)["_marks"] = self._marks
        return np.asarray(plain.covariate(name), dtype=np.float64)

    def codes(self, name: str) -> tuple[object, ...]:
        """What data.missing_values lists for this column."""
        listed = self.data.missing_values
        if isinstance(listed, dict):
            return next((own for key, own in listed.items() if fold(key) == fold(name)), ())
        return () if name == self.data.id or name in self.table.derived else listed

    def _covariate(self, name: str) -> Floats | pd.Categorical:
        column = self.column(name)
        if name in self.data.categorical or isinstance(column.dtype, pd.CategoricalDtype):
            return self.category(name)
        if named := self.table.labels.get(name):
            if column.dropna().isin(list(named)).all():
                return self.category(name)
            self._note_codes(name)
        if not numbers.is_text(column):
            return self._stored_numbers(column, name)
        text = numbers.without_missing(column)
        if dates.mostly_dates(text):
            self.dated.append(name)
            return dates.parse_dates(text, name, self.data.dates)
        if text.notna().any() and text.dropna().str.fullmatch("true|false", case=False).all():
            return self.quantity(name)
        if not numbers.mostly_numbers(text):
            return self.category(name)
        remedy = "list it in data.categorical if it holds codes"
        values = numbers.parse_numbers(text, name, self.data.decimal, self._marks, f", or {remedy}")
        if (padded := numbers.zero_padded(text)).any():
            raise InputError(
                f"The column {quoted(name)} has values with leading zeros, such as "
                f"{quoted(text[padded].iloc[0])}. Remove them if it holds amounts, or {remedy}."
            )
        if self.table.typed:
            raise InputError(
                f"The column {quoted(name)} holds numbers stored as text. Convert it to numbers, "
                f"or {remedy}."
            )
        return values

    def category(self, name: str) -> pd.Categorical:
        column = self.column(name)
        distinct, filled = column.nunique(), column.count()
        if distinct > max(50, filled // 2) or (distinct == filled > 10):
            raise InputError(
                f"The column {quoted(name)} has {distinct:,} different labels in {filled:,} rows, "
                "so it is an id or free text, not a category. Leave it out, or group its values."
            )
        limits.enforce(distinct, limits.LEVELS, f"levels in {quoted(name)}", "Group the rare ones.")
        return self.grouping(name)

    def grouping(self, name: str) -> pd.Categorical:
        """Labels, however many."""
        column = self.column(name)
        if named := self.table.labels.get(name):
            return labels.coded(column, named)
        values, joined = labels.categories(column)
        if joined:
            self.notes.append(
                f"In {quoted(name)}, labels that differ in letter case or a final period were "
                "joined."
            )
        values = values.remove_categories(labels.missing_levels(list(values.categories)))
        doubtful = [at for at in values.categories if fold(at) in ("na", "n/a", "null", ".", "?")]
        if doubtful and not self.table.typed:
            self.notes.append(
                f"In {quoted(name)}, {doubtful[0]} is read as a label. If it means a missing "
                "value, list it in data.missing_values."
            )
        return values

    def _quantity(self, name: str) -> Floats:
        column = self.column(name)
        if named := self.table.labels.get(name):
            meanings = column.map(lambda code: named.get(code, code))
            if column.nunique() == 2 and labels.plain_yes(list(meanings.dropna().unique()[:3])):
                column = meanings.astype("str")
            else:
                self._note_codes(name)
        if isinstance(column.dtype, pd.CategoricalDtype):
            column = column.astype("str")
        if not numbers.is_text(column):
            return self._stored_numbers(column, name)
        text = numbers.without_missing(column)
        if numbers.sample(text).nunique() <= 10:
            values = labels.two_sided(text)
            if yes := labels.plain_yes(list(values.categories)):
                return np.where(values.isna(), np.nan, values == yes)
            if len(values.categories) == 2 and not numbers.mostly_numbers(text):
                one, other = map(quoted, values.categories)
                raise InputError(
                    f"The column {quoted(name)} has the values {one} and {other}, and nothing says "
                    "which is the event. Write 1 for the event and 0 for the other, or yes and no."
                )
        return numbers.parse_numbers(text, name, self.data.decimal, self._marks)

    def _note_codes(self, name: str) -> None:
        column = self.column(name)
        found = [
            f"{labels.label(code)} = {quoted(text)}"
            for code, text in self.table.labels[name].items()
            if (column == code).sum() >= max(self.min_cell, 1)
        ]
        if column.isin(list(self.table.labels[name])).any():
            self.notes.append(
                f"{quoted(name)} is read as numbers, these labelled codes too: "
                f"{listing(found) or 'some that few rows hold'}. If one means a missing value, "
                "list it in data.missing_values."
            )

    def _stored_numbers(self, column: pd.Series, name: str) -> Floats:
        if column.dtype.kind == "M":
            self.dated.append(name)
            return dates.days(column)
        if column.dtype.kind == "m":
            column = column / pd.Timedelta(days=1)
        if column.dtype.kind not in "biuf":
            raise InputError(
                f"The column {quoted(name)} has the type {column.dtype}, not numbers or labels."
            )
        if isinstance(column.dtype, np.dtype):
            return column.to_numpy(dtype=np.float64)
        return column.to_numpy(dtype=np.float64, na_value=np.nan)
