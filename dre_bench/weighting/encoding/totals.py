"""Rows at the top or foot of a table that are no data: totals, averages, units and footnotes."""

import re
from itertools import product
from typing import NamedTuple

import numpy as np

from dre_bench.protocol import Array
from dre_bench.reading.numerals import GAPS, is_word
from dre_bench.reading.table import Table

_EDGE = 6  # rows at each end that are looked at
_MOST_UNLABELLED = 2
_LABEL = re.compile(
    r"(grand |sub-?|column )?(totals?|totale|totaal|sum|summe|somme|suma|gesamt|insgesamt|mean|averages?|avg|"
    r"mittelwert|durchschnitt|moyenne|media|promedio|median|count|min|max|minimum|maximum|sd|std|"
    r"st\.? ?dev)\W*(\(.*\))?",
    re.IGNORECASE,
)


def summary_rows(table: Table) -> np.ndarray:
    found = np.zeros(len(table), bool)
    if len(table) < _EDGE:
        return found
    texts = [name for name, column in table.frame.items() if column.dtype.kind == "O"]
    for rows in (range(_EDGE), range(len(table) - 1, len(table) - 1 - _EDGE, -1)):
        for row in rows:
            if not any(_is_label(table, str(name), row) for name in texts) and not _is_note(table, row):
                break
            found[row] = True
    rest = np.flatnonzero(~found)
    if len(rest) >= _EDGE:
        parsed = (table.parse(name) for name in table.names.values() if table[name].dtype.kind != "M")
        columns = (numbers.values[rest] for numbers in parsed if numbers.words.mean() < 0.5)
        top, foot = _count_by_value([_Ends.of(values) for values in columns])
        found[rest[:top]] = found[rest[len(rest) - foot :]] = True
    return found


def _is_label(table: Table, name: str, row: int) -> bool:
    """A word such as Total, unless the column holds it amid the data too, as a rating holds Average."""
    column = table[name]
    cell = column.iloc[row]
    if not isinstance(cell, str) or not _LABEL.fullmatch(cell.strip()):
        return False
    return bool((column == cell).sum() <= 2 and not (column.iloc[_EDGE:-_EDGE] == cell).any())


def _is_note(table: Table, row: int) -> bool:
    """Words alone, which no other row has: prose in the first cell, or units above or remarks below numbers."""
    cells = table.frame.iloc[row].dropna()
    if len(cells) > 1 and cells.isin(["-", "–", "—"]).all():
        return True
    words = {str(name): cell for name, cell in cells.items() if isinstance(cell, str) and is_word(cell)}
    blanks = sum(isinstance(cell, str) and cell.strip().lower() in GAPS for cell in cells)
    if len(table.names) < 2 or not words or len(words) + blanks < len(cells):
        return False
    if any((table[name] == cell).sum() > 1 for name, cell in words.items()):
        return False
    is_prose = list(words) == [table.frame.columns[0]] and " " in str(cells.iloc[0]).strip() and row >= _EDGE
    return is_prose or any(np.isfinite(table.parse(name).values).mean() > 0.5 for name in words)


class _Ends(NamedTuple):
    """A column's first and last cells, and what is needed of those between them."""

    cells: Array
    total: float
    known: int
    largest: float

    @classmethod
    def of(cls, values: Array) -> "_Ends":
        values = np.where(np.isfinite(values), values, np.nan).astype(np.float64)
        first, middle, last = np.split(values, [_MOST_UNLABELLED, -_MOST_UNLABELLED])
        known = middle[~np.isnan(middle)]
        return cls(np.concatenate([first, last]), known.sum(), len(known), np.abs(known).max(initial=0))


def _count_by_value(columns: list[_Ends]) -> tuple[int, int]:
    """How many rows at each end hold the sums or means of the rest, with a sum among them that is no accident."""
    if not columns:
        return 0, 0
    cells, sums, counts, largest = map(np.array, zip(*columns, strict=True))
    places = np.arange(2 * _MOST_UNLABELLED)
    for top, foot in sorted(product(range(_MOST_UNLABELLED + 1), repeat=2), key=sum)[1:]:
        is_edge = (places < top) | (places >= len(places) - foot)
        edge, body = cells[:, is_edge].T, cells[:, ~is_edge]
        total = sums + np.nansum(body, 1)
        mean = total / np.maximum(counts + np.isfinite(body).sum(1), 1)
        is_sum = np.isclose(edge, total, rtol=1e-3, atol=0)
        is_mean = np.isclose(edge, mean, rtol=0.01, atol=0.005)
        # In a sparse column a cell can equal the sum by chance, but it then hardly stands out.
        heights = np.where(is_sum, np.abs(edge) / np.where(largest > 0, largest, np.inf), 0)
        fractions = is_sum & (edge % 1 != 0) & (counts > _EDGE)  # sums that cancel out, and match to their decimals
        has_sum = (heights > 3).any() or fractions.sum(1).max() > 1
        mostly_match = 2 * (is_sum | is_mean).sum(1) >= np.isfinite(edge).sum(1).clip(min=1)
        if has_sum and (mostly_match | (heights > 10).any(1)).all():
            return top, foot
    return 0, 0
