"""Recognise the columns that identify rows."""

import re
from collections.abc import Sequence

import numpy as np

from dre_bench.common.samples import column_key
from dre_bench.reading.limits import LEAST_ROWS
from dre_bench.reading.numerals import distinct_cells
from dre_bench.reading.table import Table

_ID_NAME = re.compile(r"|id|index|uuid|unnamed:_\d+|.*[_.-]id")
_FLAGS = {"", "0", "1", "0.0", "1.0", "true", "false", "yes", "no", "y", "n"}


def is_id(name: str, tables: Sequence[Table]) -> bool:
    """Return whether a column is named like an id, or numbers the rows. Yes-or-no values are no id, by any name."""
    holders = [table for table in tables if name in table]
    if is_named_like_an_id(name):
        return not all(_is_flag(table, name) for table in holders)
    # Ages in a table of counts also rise by 1, but unlike ids they repeat in the other table.
    return any(_numbers_rows(table, name) for table in holders) and not any(repeats(x, name) for x in holders)


def is_named_like_an_id(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(column_key(name)))


def repeats(table: Table, name: str) -> bool:
    """Return whether the table has this column, and repeats a value in it without being constant."""
    return name in table and 1 < len(distinct_cells(table[name])[1]) < table[name].count()


def _numbers_rows(table: Table, name: str) -> bool:
    """Return whether a column holds integers that rise by 1."""
    # If a row of totals was removed, it may have left this column's type as text or float.
    if len(table) < LEAST_ROWS or table[name].dtype.kind not in ("iuOf" if table.is_cut else "iuO"):
        return False
    values = table.parse(name).values
    return bool(np.isfinite(values).all() and values[0] % 1 == 0 and (np.diff(values) == 1).all())


def _is_flag(table: Table, name: str) -> bool:
    return len(distinct_cells(table[name])[1]) < len(_FLAGS) and set(table.labels(name)) <= _FLAGS
