"""Finding a value that is blank because it does not apply, as pack-years in those who never smoked.

The table cannot tell that from a value that exists and was never recorded, so the analyst must.
"""

import json
import re

import numpy as np

from equipoise.core import Cohort
from equipoise.errors import quoted
from equipoise.numerics.arrays import Floats, Mask, sum_by
from equipoise.spec.lineage import ancestors
from equipoise.spec.model import Spec
from equipoise.spec.names import fold

_SAMPLE_SIZE = 20_000
_NEARLY_ALL = 0.95
_MOST_BLANK_ELSEWHERE = 0.5
_FEWEST_UNITS = 20
_SMALLEST_SHARE = 0.01  # Fewer units than this cannot move the effect.


def inapplicable_values(cohort: Cohort, spec: Spec) -> list[str]:
    """Name each covariate that would be imputed for a whole level of another."""
    step = 1 + len(cohort) // _SAMPLE_SIZE
    blanks = {
        name: np.isnan(cohort.columns[name][::step]) for name, n in cohort.missing.items() if n
    }
    if not blanks:
        return []
    best: dict[str, tuple[int, str, Floats]] = {}
    for other in cohort.covariates:
        values = cohort.columns[other][::step]
        known = ~np.isnan(values)
        levels, level = np.unique(values[known], return_inverse=True)
        sizes = np.bincount(level)
        is_large = sizes >= max(_FEWEST_UNITS, spec.report.min_cell, _SMALLEST_SHARE * len(values))
        if not is_large.any() or other in cohort.date_columns:
            continue
        sources = ancestors([other], spec)
        for name, is_blank in blanks.items():
            if fold(name) in sources:  # The other may be this covariate's own indicator.
                continue
            is_empty = is_large & (sum_by(level, is_blank[known] * 1.0) >= _NEARLY_ALL * sizes)
            size = int(sizes[is_empty].sum())
            if size > best.get(name, (0,))[0] and _stand_apart(is_empty[level], is_blank[known]):
                best[name] = size, other, levels[is_empty]
    return [_message(cohort, name, other, levels) for name, (_, other, levels) in best.items()]


def _stand_apart(in_levels: Mask, is_blank: Mask) -> bool:
    """Say whether the other units mostly have the value, so that chance cannot explain these."""
    if in_levels.all():
        return False
    return bool(is_blank[~in_levels].mean() <= _MOST_BLANK_ELSEWHERE)


def _message(cohort: Cohort, name: str, other: str, levels: Floats) -> str:
    if other in cohort.levels:
        labels = [cohort.label(other, level) for level in levels]
        literals = [x if re.fullmatch(r"-?(0|[1-9]\d*)", x) else _text(x) for x in labels]
    else:
        literals = [f"{level:.12g}" for level in levels]
    condition = f"{sql_identifier(other)} IN ({', '.join(literals)})"
    value, fill, lists = sql_identifier(name), "0", "data.covariates"
    if name in cohort.levels:
        value, fill = f"CAST({value} AS VARCHAR)", _text("does not apply")
        lists += " and data.categorical"
    rule = f"CASE WHEN {condition} THEN {fill} ELSE {value} END"
    derived = re.sub(r"\W+", "_", name) + "_filled"
    return (
        f"The covariate {quoted(name)} is missing in all or nearly all rows where {condition}. If "
        "it is not applicable there, imputing it invents values and biases the effect. Add the "
        f"line `{derived}: {json.dumps(rule, ensure_ascii=False)}` to cohort.derive, and put "
        f"{derived} in its place in {lists}. If the value exists there and was only not "
        "recorded, say so in balance.override."
    )


def sql_identifier(name: str) -> str:
    import duckdb

    keywords = duckdb.execute("FROM duckdb_keywords() WHERE keyword_category != 'unreserved'")
    if re.fullmatch(r"[A-Za-z_]\w*", name) and name.lower() not in dict(keywords.fetchall()):
        return name
    return '"' + name.replace('"', '""') + '"'


def _text(label: str) -> str:
    return "'" + label.replace("'", "''") + "'"
