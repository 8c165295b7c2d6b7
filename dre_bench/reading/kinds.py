"""Decide whether a column holds numbers, dates, categories, ids, free text or nothing."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import product
from typing import Literal

import numpy as np
import pandas as pd

from dre_bench.common.samples import column_key
from dre_bench.protocol import Array, InputError
from dre_bench.reading.dates import are_versions
from dre_bench.reading.labels import join_labels
from dre_bench.reading.limits import LEAST_ROWS
from dre_bench.reading.numerals import distinct_cells
from dre_bench.reading.table import Scale, Table, missing_option

Kind = Literal["number", "date", "category", "free text", "empty"]
_FEW = 12  # distinct values
_ID_NAME = re.compile(r"|id|index|uuid|unnamed:_\d+|.*[_.-]id")
_WITH_UNIT = re.compile(r"[-+−]?\d[\d.,' ]*?\s?(?P<unit>(?:[^\W\d_]|°)[^\s\d]{0,11}[23]?)")
_FLAGS = {"", "0", "1", "0.0", "1.0", "true", "false", "yes", "no", "y", "n"}


def kind_of(name: str, tables: Sequence[Table]) -> Kind:
    """Decide what the column holds, judging by all the tables together."""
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
    return _kind_of_text(name, tables)


def _kind_of_text(name: str, tables: Sequence[Table]) -> Kind:
    """Decide what a column holds if its types do not show it."""
    scales: list[Scale] = ["number"] if any(are_versions(table[name]) for table in tables) else ["number", "date"]
    if "date" in scales and _are_dates_beside_numbers(name, tables):
        return "date"  # so that the error names the numbers, which may be a spreadsheet's serial dates
    for scale in scales:
        if _is_mostly(name, tables, scale):
            return scale
    # If only one table holds numbers or dates, use that kind, so that the other's cells are reported as errors.
    for scale, table in product(scales, tables):
        if _is_mostly(name, [table], scale) and table[name].nunique() > _FEW:
            return scale
    return "category" if _is_categorical(name, tables) else "free text"


def _are_dates_beside_numbers(name: str, tables: Sequence[Table]) -> bool:
    """Return whether one table has many distinct dates in this column, and another has plain numbers."""
    if not any(table.is_numeric(name) for table in tables):
        return False
    # 2010.05 has the form of a date too.
    texts = [table for table in tables if not table.is_numeric(name) and table[name].nunique() > _FEW]
    return any(_is_mostly(name, [table], "date") for table in texts)


def _is_categorical(name: str, tables: Sequence[Table]) -> bool:
    """Return whether a column of text has few labels, or repeats them."""
    sides = []
    for table in tables:
        labels = table.labels(name)
        sides.append(labels[labels != ""])
    # A column that is clearly categorical in one table stays so: free text in the other is a real difference.
    for side in sides:
        has_few = len(set(side)) <= max(_FEW, len(side) / 20)
        if has_few and _is_repetitive(side):
            return True
    labels = np.concatenate(sides)
    return len(set(labels)) <= _FEW or _is_repetitive(labels)


def unit_advice(name: str, tables: Sequence[Table]) -> str:
    """If a column of text mostly holds numbers with a unit, return sentences that say so, each after a space."""
    counts = [table.counts(name) for table in tables if name in table]
    cells = {cell for side in counts for cell in side if cell}
    units = Counter(match["unit"] for match in map(_WITH_UNIT.fullmatch, cells) if match)
    common = units.most_common(3)
    if len(cells) <= _FEW or 2 * sum(count for _, count in common) <= len(cells):
        return ""
    named = ", ".join(repr(unit) for unit, _ in common)
    return f" It holds numbers with a unit ({named}). To use them as numbers, write them in one unit and leave it out."


def read_outcome(table: Table, name: str) -> tuple[Array, str | None]:
    """Return an outcome's values, with NaN where missing, and the label that counts as 1.

    Of two labels, the later in the alphabet counts as 1. A lone "no" counts as 0, and any other lone label as 1.
    For an outcome of numbers, the label is None.
    """
    is_category = kind_of(name, [table]) == "category"
    words = table.parse(name).words
    if is_category and words.any():
        labels = [label for label in join_labels([table.counts(name)]) if label]
        if len(labels) > 2:
            examples = ", ".join(map(repr, labels[:5]))
            found = f"In {table.source}, {name!r} has {len(labels)}: {examples}"
            advice = f"If one means no answer, give {missing_option(name, 'VALUE')}."
            raise InputError(f"An outcome holds numbers, or two labels. {found}. {advice}")
        if len(labels) == 1:  # a rare answer may never occur
            is_no = labels[0].lower() in ("no", "n")
            labels = [labels[0], "yes"] if is_no else ["\0", labels[0]]
        codes = table.codes(name, labels)
        return np.where(codes < 0, np.nan, codes), labels[1]
    table.refuse(name, words, "is not a number. An outcome holds numbers, or two labels.")
    return table.numbers(name).astype(np.float64), None


def _is_repetitive(labels: np.ndarray) -> bool:
    """Return whether at least half the rows hold a label that occurs three times or more.

    Twice is not enough, since a person's name occurs twice if both samples hold the same people.
    """
    counts = pd.Series(labels).value_counts()
    repeated = counts[counts > 2].sum()
    return bool(len(labels) > 0 and 2 * repeated >= len(labels))


def _is_mostly(name: str, tables: Sequence[Table], scale: Scale) -> bool:
    """Return whether the column holds numbers (or dates) with at most a few words among them.

    Those words are later reported as errors, by row. A column such as 1, 2, 3, 4+ does not count: it is categorical.
    """
    parsed = [table.parse(name, scale) for table in tables]
    values = np.concatenate([side.values for side in parsed])
    numbers = len(np.unique(values[~np.isnan(values)]))
    words_by_table = [table[name][side.words] for table, side in zip(tables, parsed, strict=True) if side.words.any()]
    if not words_by_table:
        return numbers > 0
    words = pd.concat(words_by_table)
    if numbers > _FEW:
        _, distinct_words = distinct_cells(words)
        return numbers > len(distinct_words)
    if any(table.notation(name, scale) != "number" for table in tables):  # such as 5 min, 30 min and "longer"
        return False
    return numbers > 1 and len(words) <= max(1, len(values) // 200)


def is_id(name: str, tables: Sequence[Table]) -> bool:
    """Return whether a column is named like an id, or numbers the rows. Yes-or-no values are no id, by any name."""
    holders = [table for table in tables if name in table]
    if is_named_like_an_id(name):
        return not all(_is_flag(table, name) for table in holders)
    # Ages in a table of counts also rise by 1, but unlike ids they repeat in the other table.
    numbers_rows = any(_numbers_rows(table, name) for table in holders)
    return numbers_rows and not any(repeats(table, name) for table in holders)


def is_named_like_an_id(name: str) -> bool:
    return bool(_ID_NAME.fullmatch(column_key(name)))


def repeats(table: Table, name: str) -> bool:
    """Return whether the table has this column, and repeats a value in it without being constant."""
    if name not in table:
        return False
    _, cells = distinct_cells(table[name])
    return 1 < len(cells) < table[name].count()


def _numbers_rows(table: Table, name: str) -> bool:
    """Return whether a column holds integers that rise by 1."""
    # If a row of totals was removed, it may have left this column's type as text or float.
    dtype_kinds = "iuOf" if table.is_cut else "iuO"
    if len(table) < LEAST_ROWS or table[name].dtype.kind not in dtype_kinds:
        return False
    values = table.parse(name).values
    return bool(np.isfinite(values).all() and values[0] % 1 == 0 and (np.diff(values) == 1).all())


def _is_flag(table: Table, name: str) -> bool:
    _, cells = distinct_cells(table[name])
    return len(cells) < len(_FLAGS) and set(table.labels(name)) <= _FLAGS
