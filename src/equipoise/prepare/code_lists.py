"""Splitting the cells of a column into codes, which may themselves hold commas and spaces.

An item of a real list, or a quoted item, is one code. Semicolons, bars, tabs and line breaks always
part codes. Commas and spaces do so only where the column shows that they do.
"""

import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy.sparse import csr_array, hstack

from equipoise.errors import InputError, quoted
from equipoise.numerics.arrays import Ints, Mask
from equipoise.spec.names import tidy
from equipoise.tables.labels import label

_SURE_SEPARATORS = ("|", "\t", "\n", "\r", "][")  # These become semicolons.
_DOUBTFUL_SEPARATORS = (",", " / ", " + ", " ")  # Each is tried inside what the earlier ones left.
# These spell an empty list. The others in numbers.MISSING, such as "-" or "none", may be codes.
_EMPTY_CELLS = (
    "NA", "N/A", "#N/A", "NaN", "nan", "NULL", "null", "None", "<NA>", "set()", "character(0)",
    "integer(0)", "numeric(0)", "logical(0)", "[null]", "[None]", "[nan]", "{NULL}",
)  # fmt: skip
_QUOTED = r""""((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'"""
_BETWEEN_ITEMS = r"[\s,;|:\[\]{}]"
_HAS_QUOTED_ITEM = rf"(^|[,;|\[{{(])\s*({_QUOTED})\s*($|[,;|:\]}})]|\s[\"'])"
_ITEM = (
    rf"{_BETWEEN_ITEMS}*(?:{_QUOTED}|(?:NA|NULL|null|None|NaN|nan)\s*(?:[,;|\]}}]|$)"
    rf"|([^,;|\[\]{{}}]+)){_BETWEEN_ITEMS}*"
)
_END_OF_ITEM = "\x1f"
_CODE_WITHOUT_WORDS = r"^[A-Za-z]*[\d.][\w.-]*$"  # E11.9 and C10AA05 are such, and "type" is not.
_FEWEST_IN_COMMON = 10  # A text that so many rows hold is common.
_STRAY_SHARE = 0.1  # A separator in a smaller share of the lists is not the column's own.


@dataclass(frozen=True)
class Mentions:
    """How often each row lists each distinct text."""

    counts: csr_array  # It has a row for each row of the table, and a column for each text.
    texts: pa.Array

    @classmethod
    def of(cls, lists: pa.Array) -> "Mentions":
        encoded = pc.dictionary_encode(pc.list_flatten(lists), null_encoding="encode")
        starts = np.r_[0, np.cumsum(pc.list_value_length(lists).fill_null(0).to_numpy())]
        entries = np.ones(len(encoded), dtype=np.int32), encoded.indices.to_numpy(), starts
        texts = encoded.dictionary
        if not (pa.types.is_string(texts.type) or pa.types.is_large_string(texts.type)):
            texts = pa.array([None if text is None else label(text) for text in texts.to_pylist()])
        counts = csr_array(entries, shape=(len(lists), len(texts)))
        return cls(counts, texts.cast(pa.large_string()).fill_null(""))

    def renamed(self, names: Any) -> "Mentions":
        """Give each text a new name. Texts that get the same one are joined, and "" is dropped."""
        names = pa.array(names, pa.large_string())
        is_named = np.asarray(pc.not_equal(names, ""))
        encoded = pc.dictionary_encode(names.filter(is_named))
        counts = self.counts if is_named.all() else self.counts[:, is_named]
        entries = counts.data, encoded.indices.to_numpy()[counts.indices], counts.indptr
        shape = counts.shape[0], len(encoded.dictionary)
        return Mentions(csr_array(entries, shape=shape), encoded.dictionary)

    def trimmed(self) -> "Mentions":
        return self.renamed(pc.utf8_trim(self.texts, " \"'"))

    def totals(self) -> Ints:
        return np.bincount(self.counts.indices, minlength=len(self.texts))


def split_into_codes(column: pd.Series, name: str) -> Mentions:
    lists, text = _lists_and_text(column, name)
    whole_items = [Mentions.of(lists)] if lists is not None else []
    parts = []
    if text is not None:
        quoted_lists, plain_text = _take_quoted_lists(text)
        if quoted_lists is not None:
            whole_items.append(quoted_lists)
        parts.append(_split_plain_text(plain_text, [items.texts for items in whole_items]))
    parts += whole_items
    spellings = [tidy(code) for part in parts for code in part.texts.to_pylist()]
    counts = hstack([part.counts for part in parts], format="csr")
    return Mentions(counts, pa.array(spellings)).renamed(spellings)


def _lists_and_text(column: pd.Series, name: str) -> tuple[pa.Array | None, pa.Array | None]:
    """Return the cells that are lists, and the others as text. Either is None if there are none."""
    # In a sheet or a DataFrame, each cell may have a type of its own.
    if column.dtype == object and pd.api.types.infer_dtype(column) != "string":
        is_list = column.map(pd.api.types.is_list_like)
        lists = column.where(is_list).map(_listed_codes, na_action="ignore")
        text = column.mask(is_list).map(_as_text, na_action="ignore")
        return (
            pa.array(lists.astype(object), pa.list_(pa.large_string()), from_pandas=True),
            pa.array(text.astype(object), pa.large_string(), from_pandas=True),
        )
    refusal = InputError(f"The column {quoted(name)} must hold lists of codes, or text.")
    try:
        cells = pa.table({name: column})[0].combine_chunks()
        if not isinstance(cells, pa.ListArray | pa.LargeListArray | pa.FixedSizeListArray):
            return None, pc.cast(cells, pa.large_string())
    except pa.ArrowException:
        raise refusal from None
    if pa.types.is_nested(cells.type.value_type):
        raise refusal
    return cells, None


def _listed_codes(cell: Any) -> list[str]:
    return [_as_text(code) for code in cell if code is not None and code is not pd.NA]


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else label(value)


def _has(text: pa.Array, part: str) -> Mask:
    return np.asarray(pc.match_substring(text, part).fill_null(False))


def _matches(text: pa.Array, pattern: str) -> Mask:
    return np.asarray(pc.match_substring_regex(text, pattern).fill_null(False))


def _replaced(text: pa.Array, old: str, new: str) -> pa.Array:
    # Searching is quicker than copying.
    return pc.replace_substring(text, old, new) if _has(text, old).any() else text


def _take_quoted_lists(text: pa.Array) -> tuple[Mentions | None, pa.Array]:
    """Read the lists that quote their items, as JSON, R and Python do. Return the other cells."""
    text = pc.if_else(pc.is_in(text, pa.array(_EMPTY_CELLS, text.type)), None, text)
    if not (_has(text, '"').any() or _has(text, "'").any()):
        return None, text
    # Quotes around a whole cell are left over from a CSV file, and say nothing of its items.
    is_quoted = _matches(text, _HAS_QUOTED_ITEM) & ~_matches(text, rf"^\s*({_QUOTED})\s*$")
    lists = pc.if_else(is_quoted, pc.utf8_trim_whitespace(text), None)
    if _has(lists, "(").any():
        lists = pc.replace_substring_regex(lists, rf"np\.str_\(({_QUOTED})\)", r"\1")
        lists = pc.replace_substring_regex(lists, r"(?s)^(?:c|list)?\((.*)\)$", r"\1")
    items = pc.replace_substring_regex(lists, _ITEM, rf"\1\2\3{_END_OF_ITEM}")
    mentions = Mentions.of(pc.split_pattern(items, _END_OF_ITEM))
    unescaped = list(map(_without_escapes, mentions.texts.to_pylist()))
    return mentions.renamed(unescaped), pc.if_else(is_quoted, None, text)


def _without_escapes(item: str) -> str:
    if "\\" in item:
        with suppress(ValueError):
            return json.loads('"' + item.replace("\\'", "'") + '"')
    return item


def _without_brackets(text: pa.Array) -> pa.Array:
    """Remove the brackets around a whole list, but not those of a code such as "[D]Cough"."""
    if not _matches(text, r"^\s*([\[{(]|c\(|list\()").any():
        return text
    text = pc.utf8_trim_whitespace(text)
    is_bracketed = _matches(text, r"(?s)^[\[{].*[\]}]$")
    is_bracketed &= ~_matches(text, r"^\[[^\[\]]*\] ?\w")
    text = pc.if_else(is_bracketed, pc.utf8_slice_codeunits(text, 1, -1), text)
    return pc.replace_substring_regex(text, r"^(?:c|list)?\(([^()]*)\)$", r"\1")


def _split_plain_text(text: pa.Array, known_codes: list[pa.Array]) -> Mentions:
    text = _replaced(_without_brackets(text), "\xa0", " ")
    for separator in _SURE_SEPARATORS:
        text = _replaced(text, separator, ";")
    pieces = Mentions.of(pc.split_pattern(text, ";")).trimmed()
    known = pa.concat_arrays([pa.array([], pa.large_string()), *known_codes])
    for separator in _DOUBTFUL_SEPARATORS:
        pieces = _split_where_listed(pieces, separator, known)
    return pieces


def _split_where_listed(pieces: Mentions, separator: str, known_codes: pa.Array) -> Mentions:
    """Split the pieces in which this separator parts codes, and keep those that are one code."""
    is_compound = _has(pieces.texts, separator)
    if not is_compound.any():
        return pieces
    compounds = pieces.texts.filter(is_compound)
    simple = pieces.texts.filter(~is_compound)
    parts = Mentions.of(pc.split_pattern(compounds, separator)).trimmed()
    is_known = np.asarray(pc.is_in(parts.texts, pa.concat_arrays([simple, known_codes])))
    is_list = _are_lists(pieces, is_compound, parts, is_known, separator, bool(len(known_codes)))
    is_list &= ~np.asarray(pc.is_in(compounds, known_codes))
    is_split = np.zeros(len(is_compound), dtype=bool)
    is_split[is_compound] = is_list
    counts = [pieces.counts[:, ~is_split], pieces.counts[:, is_split] @ parts.counts[is_list]]
    texts = pa.concat_arrays([pieces.texts.filter(~is_split), parts.texts])
    split = Mentions(hstack(counts, format="csr"), texts)
    return split.renamed(pc.if_else(split.totals() > 0, texts, ""))


def _are_lists(
    pieces: Mentions,
    is_compound: Mask,
    parts: Mentions,
    is_known: Mask,
    separator: str,
    has_real_lists: bool,
) -> Mask:
    """Tell which compound pieces are lists, as "E11 I10" is, and which one code, as "stage 2" is.

    `parts` has a row for each compound piece. A part is known if it is a whole piece somewhere.
    """
    is_parted = np.diff(pieces.counts.indptr) > 1  # An earlier separator has parted this row.
    is_delimited = (pieces.counts.T @ is_parted)[is_compound] > 0
    totals, uses = pieces.totals()[is_compound], parts.totals()
    is_common = totals >= _FEWEST_IN_COMMON
    all_parts_known = parts.counts @ ~is_known == 0

    # Lists are combined freely, so most are rare, or else there are more of them than of parts.
    mostly_rare = totals[~is_common].sum() > totals.sum() / 2
    freely_combined = is_common.mean() < 0.5 or len(totals) > len(uses)
    parts_known = uses[is_known].sum() > uses.sum() / 2
    parts_wordless = uses[_matches(parts.texts, _CODE_WITHOUT_WORDS)].sum() > 0.9 * uses.sum()
    is_only_separator = is_parted.sum() < _STRAY_SHARE * totals.sum() and not has_real_lists
    if is_only_separator and not is_parted.any():
        separates = mostly_rare or parts_known or parts_wordless or separator == ","
    else:
        separates = parts_known or (mostly_rare and (is_only_separator or parts_wordless))
    if not separates:
        return all_parts_known & ~is_delimited
    return ~(is_delimited & is_common) | (all_parts_known & (freely_combined or parts_wordless))
