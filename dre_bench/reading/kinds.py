"""What a column holds: numbers, dates, categories, or nothing that could be a feature."""

from collections.abc import Sequence
from itertools import product
from typing import Literal

import numpy as np
import pandas as pd

from dre_bench.protocol import InputError
from dre_bench.reading.numerals import distinct_cells
from dre_bench.reading.table import Scale, Table

Kind = Literal["number", "date", "category", "free text", "empty"]
_SCALES: tuple[Scale, ...] = ("number", "date")
_FEW = 12  # distinct values


def kind_of(name: str, tables: Sequence[Table]) -> Kind:
    dtypes = [table[name].dtype for table in tables]
    if any(dtype.kind == "c" for dtype in dtypes):
        raise InputError(f"Column {name!r} holds complex numbers. Split it in two, or name it in --exclude.")
    if all(table.is_blank(name) for table in tables):
        return "empty"
    if any(isinstance(dtype, pd.CategoricalDtype) for dtype in dtypes):
        return "category"
    if all(dtype.kind in "biufm" for dtype in dtypes):
        return "number"
    if any(dtype.kind == "M" for dtype in dtypes):
        return "date"
    for scale in _SCALES:
        if _is_mostly(name, tables, scale):
            return scale
    # Dates in one table and numbers or words in the other are a fault to name, and no free text.
    for scale, table in product(_SCALES, tables):
        if _is_mostly(name, [table], scale) and table[name].nunique() > _FEW:
            return scale
    labels = np.concatenate([table.labels(name) for table in tables])
    filled = labels[labels != ""]
    counts = pd.Series(filled).value_counts()
    # Names and remarks hardly repeat, unless both samples hold the same people.
    is_free = len(counts) > _FEW and counts[counts <= 2].sum() > len(filled) / 2
    return "free text" if is_free else "category"


def _is_mostly(name: str, tables: Sequence[Table], scale: Scale) -> bool:
    """A stray word leaves a column one of numbers, to be refused by row. 1, 2, 3 and 4+ are categories."""
    parsed = [table.parse(name, scale) for table in tables]
    values = np.concatenate([side.values for side in parsed])
    numbers = len(np.unique(values[~np.isnan(values)]))
    strays = [table[name][side.words] for table, side in zip(tables, parsed, strict=True) if side.words.any()]
    if not strays:
        return numbers > 0
    words = pd.concat(strays)
    if numbers > _FEW:
        return numbers > len(distinct_cells(words)[1])
    return numbers > 1 and len(words) <= max(1, len(values) // 200)
