"""The base of results that are stored as JSON. They hold aggregates only, never a unit's row."""

from pydantic import BaseModel, ConfigDict

Metrics = dict[str, float | str]


class Document(BaseModel):
    model_config = ConfigDict(frozen=True, ser_json_inf_nan="strings", defer_build=True)
