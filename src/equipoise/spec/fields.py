"""The kinds of value that parameters have, read as forgivingly as is safe."""

from typing import Annotated, Any

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StrictBool,
    StrictInt,
    model_validator,
)

from equipoise.errors import nearest, quoted
from equipoise.spec import limits
from equipoise.spec.names import fold


def one_of(*options: str) -> BeforeValidator:
    def choose(value: object) -> str:
        for option in options:
            if fold(value) == fold(option) and value is not None:
                return option
        hint = nearest(fold(value), options) if isinstance(value, str) else ""
        raise ValueError(f"it must be one of {', '.join(options)}.{hint}")

    return BeforeValidator(choose)


def _not_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("it must be a number.")
    return value


def _listed(value: object) -> object:
    if value is None:
        return ()
    if isinstance(value, set | frozenset):
        return sorted(value)
    return (value,) if isinstance(value, str | int | float) else value


def _as_sql(given: object) -> object:
    """YAML reads `true` as a value, not as text."""
    if not isinstance(given, dict):
        return given or {}
    return {name: str(text) if isinstance(text, bool) else text for name, text in given.items()}


Whole = Annotated[int, BeforeValidator(_not_boolean)]
Number = Annotated[float, BeforeValidator(_not_boolean), Field(allow_inf_nan=False)]
Level = StrictBool | StrictInt | str
Name = Annotated[str, Field(pattern=r"\S")]
NameList = Annotated[tuple[Name, ...], BeforeValidator(_listed), Field(max_length=limits.TERMS)]
MissingValues = Annotated[tuple[StrictInt | float | str, ...], BeforeValidator(_listed)]
Expressions = Annotated[
    dict[Name, Name], BeforeValidator(_as_sql), Field(max_length=limits.EXPRESSIONS)
]


class Section(BaseModel):
    model_config = ConfigDict(
        frozen=True, coerce_numbers_to_str=True, defer_build=True, validate_default=True
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return {} if given is None else given
        known = {fold(key): value for key, value in given.items()}
        if len(known) < len(given):
            raise ValueError("a key is given twice, in two spellings.")
        for key in known:
            if key not in cls.model_fields:
                raise UnknownKey(key)
        return known


class UnknownKey(ValueError):
    def __init__(self, key: str) -> None:
        super().__init__(quoted(key))
        self.key = key
