"""The analyst's own names for analyses and arms, where MLflow could not take them in a key."""

import json
import re
from functools import cached_property
from itertools import permutations

from equipoise.core import Effect
from equipoise.record import history
from equipoise.record.entry import Run, metric_key

_RESPELT = re.compile(r"((?:analyses|contrast)\..*)-[0-9a-f]{8}")  # See `metric_key`.


class Spellings:
    def __init__(self, runs: list[Run]) -> None:
        self._runs = runs

    def of(self, key: str) -> str:
        """Return the key as it was written or, if nothing here says that, without its hash."""
        respelt = _RESPELT.fullmatch(key)
        return self._originals.get(key, respelt[1]) if respelt else key

    @cached_property
    def _originals(self) -> dict[str, str]:
        keys = {key for past in history.read().files for key in (*past.used, *past.metrics)}
        # A colleague's run on a shared server has no file here, but it lists its arms.
        for arms in {run.params.get("data.arms", "null") for run in self._runs}:
            for arm, reference in permutations(json.loads(arms) or [], 2):
                keys |= {f"contrast.{arm}_vs_{reference}.{field}" for field in Effect.model_fields}
        return {metric_key(key): key for key in keys}
