"""Restoring the decimals that binary numbers stand for.

A 32-bit float, Stata's default, holds 6.1 as 6.0999999, and in any float 0.1 * 3 is not 0.3. Such a
value lies on the wrong side of a bound that the analyst types, so it is mended once, when read.
"""

import re

import numpy as np
import pandas as pd

from equipoise.numerics.arrays import Floats, Mask, slices

_BLOCK = 2**15  # This many values, and what is computed from them, stay in the processor's cache.
_SAMPLE_SIZE = 2_000
_FIRST_WITHOUT_FRACTION = 2**23  # From here on, a 32-bit float holds only integers.
# The gap between neighbouring 32-bit floats, for each value of their eight bits of exponent.
_GAPS = 2.0 ** (np.arange(256) - 150)
# The finest decimal grid that is coarser than the gap, so that a float stands for at most one of
# its points. No power of ten above 1e22 is exact.
_GRID_POINTS_PER_UNIT = 10.0 ** np.floor(-np.log10(_GAPS)).clip(0, 22)
_ERROR_OF_15_DIGITS = 1e-14  # R and Excel write this many.
_ERROR_OF_ARITHMETIC = 1e-11  # It covers differences such as 2015.3 - 2015.2.


def restored_column(column: pd.Series) -> pd.Series:
    """Restore the decimals of a column of floats, or of a category's levels."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        levels = restored_column(pd.Series(column.cat.categories))
        is_renamed = levels.dtype.kind == "f" and levels.is_unique
        return column.cat.rename_categories(pd.Index(levels)) if is_renamed else column
    if column.dtype.kind != "f":
        return column
    if column.dtype.itemsize == 2:
        levels, level_numbers = np.unique(column.to_numpy(np.float16), return_inverse=True)
        return pd.Series(levels.astype(str).astype(np.float64)[level_numbers], column.index)
    values = column.to_numpy(dtype=np.float64)
    decimals = restored(values, is_single=column.dtype.itemsize == 4)
    return column if decimals is values else pd.Series(decimals, column.index, copy=False)


def restored(values: Floats, is_single: bool = False) -> Floats:
    """Give each value as the decimal of up to about seven digits that it stands for, if any.

    Doubles are returned as they are, unless every one of them is a 32-bit float or such a decimal.
    """
    if not is_single:
        sample = values[:: 1 + len(values) // _SAMPLE_SIZE]
        decimals = _short_decimals(sample)
        is_unchanged = np.array_equal(decimals, sample, equal_nan=True)
        if is_unchanged or not _lost_no_digits(sample, decimals).all():
            return values
    decimals = np.empty_like(values)
    for block in slices(len(values), _BLOCK):
        decimals[block] = _short_decimals(values[block])
        if not is_single and not _lost_no_digits(values[block], decimals[block]).all():
            return values
    return decimals


@np.errstate(all="ignore")
def _short_decimals(values: Floats) -> Floats:
    """Replace each value by the short decimal that has the same 32-bit float, if there is one."""
    singles = values.astype(np.float32)
    points_per_unit = _GRID_POINTS_PER_UNIT.take((singles.view(np.uint32) >> 23).astype(np.uint8))
    decimals = np.rint(singles * points_per_unit) / points_per_unit
    fits = (decimals.astype(np.float32) == singles) & (singles != 0)
    return np.where(fits & (np.abs(singles) < _FIRST_WITHOUT_FRACTION), decimals, values)


@np.errstate(all="ignore")
def _lost_no_digits(values: Floats, decimals: Floats) -> Mask:
    """Tell which values are a 32-bit float, as a program would print it, or else their decimal."""
    singles, sizes = values.astype(np.float32).astype(np.float64), np.abs(values)
    is_single = ~(np.abs(values - singles) > _ERROR_OF_15_DIGITS * sizes)  # NaN passes too.
    if is_single.all():
        return is_single
    is_changed = decimals != values
    is_noisy = is_changed & (np.abs(values - decimals) <= _ERROR_OF_ARITHMETIC * sizes)
    eight_digits = 10.0 ** (7 - np.floor(np.log10(sizes)))  # Stata exports a float with so many.
    is_rounded_single = np.abs(values - singles) * eight_digits < 0.501
    is_exported = is_changed & is_rounded_single & _is_on_grid(values, eight_digits)
    is_short = _is_on_grid(values, eight_digits / 10)
    return is_single | is_noisy | is_exported | (is_short & ~is_changed)


def _is_on_grid(values: Floats, points_per_unit: Floats) -> Mask:
    return np.rint(values * points_per_unit) / points_per_unit == values


def spelt_number(text: str) -> float:
    """Read a label as the number that it stands for, or else as NaN. 1,000 is not taken for 1."""
    if not re.fullmatch(r"-?(\d{1,15}|\d*\.\d+|\d+,\d\d?)", text):
        return np.nan
    return float(restored(np.array([float(text.replace(",", "."))]))[0])
