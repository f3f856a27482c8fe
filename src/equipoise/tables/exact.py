"""Parsed numbers and dates as Arrow arrays that hold exactly what the file's author wrote."""

from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from equipoise.numerics.arrays import Floats

LARGEST_EXACT_INTEGER = 2**53  # A double holds every integer below this.
_MILLISECONDS_A_DAY = 86_400_000


def as_numbers(values: Floats) -> pa.Array:
    """Return integers if all values are whole, and otherwise doubles. NaN becomes null."""
    array = pa.array(values, from_pandas=True)
    if _all_whole(values):
        return array.cast(pa.int64())
    return array


def as_long_integers(integers_or_digits: pa.Array) -> pa.Array | None:
    """Return integers of up to 38 digits, or None if some value is not one."""
    digits = pc.replace_substring_regex(integers_or_digits.cast(pa.string()), r"\.0+$", "")
    for integer_type in (pa.int64(), pa.decimal128(38)):
        with suppress(pa.ArrowInvalid):
            return digits.cast(integer_type)
    return None


def as_dates(days: Floats) -> pa.Array:
    """Return dates if no value has a time of day, and otherwise timestamps."""
    array = pa.array(days, from_pandas=True)
    if _all_whole(days):
        return array.cast(pa.int32()).cast(pa.date32())
    milliseconds = pc.round(pc.multiply(array, _MILLISECONDS_A_DAY))
    return milliseconds.cast(pa.int64()).cast(pa.timestamp("ms"))


def _all_whole(values: Floats) -> bool:
    if (np.floor(values) < values).any():
        return False
    return not (np.abs(values) >= LARGEST_EXACT_INTEGER).any()
