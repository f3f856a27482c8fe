"""The outcome of a follow-up: 0 for censored, 1 for the event and 2 for a competing event."""

import numpy as np

from equipoise.errors import InputError, listing, quoted
from equipoise.numerics.arrays import Floats
from equipoise.prepare import labels
from equipoise.prepare.table import where
from equipoise.prepare.values import Interpreter


def statuses(reader: Interpreter) -> Floats:
    data, name = reader.data, reader.data.outcome
    values = labels.two_sided(reader.column(name))
    levels = list(values.categories)
    meanings = labels.meanings(levels, reader.table.labels.get(name, {}))
    plain, held = labels.plain_level(levels, meanings), listing(map(quoted, meanings))

    def level(key: str, asked: bool | int | str) -> str:
        if (found := labels.named_level(asked, levels, meanings, plain)) is None:
            remedy = ", or to null if nobody is censored" if key == "censored" else ""
            raise InputError(
                f"data.{key} is {quoted(asked)}, but the outcome {quoted(name)} has the values "
                f"{held}. Set data.{key} to one of them{remedy}."
            )
        return found

    if data.event is None and len(levels) > 2:
        third = np.argsort(-np.bincount(values.codes + 1)[1:], kind="stable")[2]
        raise InputError(
            f"The outcome {quoted(name)} is not 0 or 1: it has the values {held}, the third in "
            f"{where(values.codes == third)}. If some are competing events, set data.event to the "
            "value of the event of interest, and data.censored to the one that means censored."
        )
    if data.event is None and len(levels) < 2:
        return np.sign(reader.quantity(name))
    nobody = data.censored is None or (len(levels) == 1 and data.event is not None)
    censored = None if nobody or data.censored is None else level("censored", data.censored)
    if data.event is None and censored is None:
        raise InputError("With data.censored null, set data.event to the event of interest.")
    event = levels[levels[0] == censored] if data.event is None else level("event", data.event)
    if event == censored:
        raise InputError(f"data.event and data.censored are both {quoted(event)}.")
    codes = [{censored: 0, event: 1}.get(own, 2) for own in levels]
    return np.array([*codes, np.nan])[values.codes]
