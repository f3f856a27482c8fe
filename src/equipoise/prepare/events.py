"""The outcome of a follow-up: 0 for censored, 1 for the event and 2 for a competing event."""

import numpy as np

from equipoise.errors import InputError, listing, quoted, where
from equipoise.numerics.arrays import Floats
from equipoise.spec.model import Data
from equipoise.tables import labels
from equipoise.tables.values import Interpreter


def statuses(reader: Interpreter, name: str) -> Floats:
    data = reader.data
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
    given = data.censored if isinstance(data.censored, tuple) else (data.censored,)
    censored = [level("censored", value) for value in given if value is not None and not nobody]
    if data.event is None and not censored:
        raise InputError("With data.censored null, set data.event to the event of interest.")
    event = levels[levels[0] in censored] if data.event is None else level("event", data.event)
    if event in censored:
        raise InputError(f"data.event and data.censored are both {quoted(event)}.")
    codes = [0 if own in censored else 1 if own == event else 2 for own in levels]
    sizes = np.bincount(values.codes + 1, minlength=len(levels) + 1)[1:]
    named = [
        quoted(own) if size >= reader.min_cell else "a rare value"
        for own, size in zip(meanings, sizes, strict=True)
    ]
    if rivals := dict.fromkeys(own for own, code in zip(named, codes, strict=True) if code == 2):
        reader.notes.append(
            f"In {quoted(name)}, these count as competing events: {listing(rivals)}. If one only "
            "means that follow-up ended, list it in data.censored."
        )
    return np.array([*codes, np.nan])[values.codes]


def require_fair_gaps(status: Floats, time: Floats, data: Data) -> None:
    """Refuse gaps that go with how follow-up ended: no way of handling missing values is right."""
    known, untimed = ~np.isnan(status), np.isnan(time)
    if known.any() and not known.all() and (status[known] > 0).all():
        raise InputError(
            f"The outcome {quoted(data.outcome)} is empty in {where(~known)}, and an event in all "
            "the others. If empty means censored, write 0 there."
        )
    share = untimed[known].mean() if known.any() else 0
    for rows in (status == code for code in range(3) if 0 < share < 1):
        spread = np.sqrt(share * (1 - share) * rows.sum() * (1 - rows.sum() / known.sum()))
        if untimed[rows].sum() - share * rows.sum() > 2 + 3 * spread:
            raise InputError(
                f"The time {quoted(data.time)} is missing in {where(untimed & rows)} with one "
                f"value of {quoted(data.outcome)}, far more often than with the others, which "
                "would bias any result. Give each row its time: to the event, or else to the last "
                "contact."
            )
