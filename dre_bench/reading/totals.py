"""Find the rows that hold totals or means of other rows.

A row is set aside only if its label and its arithmetic both say so. A row in doubt is refused by its number.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NoReturn

import numpy as np
import pandas as pd

from dre_bench.common.samples import column_key
from dre_bench.protocol import InputError
from dre_bench.reading.ids import is_named_like_an_id
from dre_bench.reading.limits import LEAST_ROWS
from dre_bench.reading.numerals import decimals
from dre_bench.reading.table import Remarks, Table

_WORD = (
    "(sub-? ?)?(totals?|totale|totaal)|sum|summe|somme|suma|gesamt|insgesamt|zwischensumme"
    "|mean|averages?|avg|mittelwert|durchschnitt|moyenne|promedio"
)
_LABEL = re.compile(rf"\W*(grand |column )?({_WORD})\W*(\(.*\))?")
# These may be names too, as "North Total" and "Total Recall" show.
_PHRASE = re.compile(rf"\W*(({_WORD}|all|overall)\W*( \S+){{0,3}}|(\S+ ){{1,3}}({_WORD})\W*|both sexes|media)")
_STATISTIC = re.compile(r"(median|count|n|min|max|minimum|maximum|sd|std|st\.? ?dev)\W*")
_JUDGED = 12  # rows that decide whether a repeated label is a category


def without_totals(table: Table, remarks: Remarks, count: str | None = None, source: Table | None = None) -> Table:
    """Set aside the rows of totals and means, with a note, and raise at a row in doubt.

    For a table of counts, give its column of counts and the ``source`` that is weighted to it. Whatever labels the
    source has are then ordinary ones.
    """
    totals = _Totals(table, count, source)
    aside = totals.labelled()
    if count is None:
        totals.refuse_unlabelled()
    if aside:
        remarks.note(f"Set aside as totals or means: {table.place(aside)}.")
    return table.keep(~np.isin(np.arange(len(table)), aside))


def refuse_subtotals(table: Table, count: str, filled: pd.DataFrame) -> None:
    """In a table of counts, raise at a row with a blank key if it may be a subtotal. Other blanks are missing values."""
    totals, is_cell = _Totals(table, count, None), filled.all(axis=1).to_numpy()
    for row in np.flatnonzero(~is_cell).tolist():
        cells = totals.numbers[0][totals.alike(row, list(filled.columns[filled.iloc[row]])) & is_cell]
        # Published tables round their cells and suppress some, so a subtotal need not add up.
        if (len(cells) > 1 and totals.numbers[0][row] > 0.9 * cells.sum()) or totals.agrees(row, is_cell):
            _refuse(table, row, "leaves a key blank, and its count may be the sum of other rows")


def _refuse(table: Table, row: int, why: str) -> NoReturn:
    raise InputError(
        f"Cannot tell whether {table.place([row])} is data: it {why}. If it summarises other rows, delete it and any "
        "like it. If it is data, give it an ordinary label."
    )


class _Totals:
    """A table's numbers and keys, and the labels in it that may mean a total."""

    def __init__(self, table: Table, count: str | None, source: Table | None) -> None:
        self.table, self.is_counts = table, count is not None
        names = [name for name in table.names.values() if table[name].dtype.kind != "M"]
        numeric = [count] if count else [x for x in names if table.is_numeric(x) and not is_named_like_an_id(x)]
        self.numbers = [table.parse(name).values for name in numeric]
        self.keys = {name: table.labels(name) for name in names if column_key(name) not in map(column_key, numeric)}
        self.blank = np.column_stack([*(table[name].isna() for name in table.names.values()), np.zeros(len(table), bool)])
        blanks = self.blank.sum(1)
        self.has_blanks = blanks > (np.median(blanks) if len(blanks) else 0)
        self.labels: dict[tuple[str, str], np.ndarray] = {}  # (column, label) -> rows
        for name, labels in self.keys.items():
            ordinary = set(source.labels(name)) if source and name in source else set()
            suspects = [label for label in pd.unique(labels) if _LABEL.fullmatch(label) or _PHRASE.fullmatch(label)]
            self.labels |= {(name, x): np.flatnonzero(labels == x) for x in suspects if x not in ordinary}
        self._mark_data()

    def _mark_data(self) -> None:
        self.is_data = ~np.isin(np.arange(len(self.table)), np.concatenate([[], *self.labels.values()]))
        usual = self.is_data & ~self.has_blanks
        self.largest = [np.nanmax(np.abs(values[usual]), initial=0) for values in self.numbers]

    def labelled(self) -> list[int]:
        """Return the rows whose label and arithmetic both say total or mean. Raise if only the label does."""
        self.labels = {key: rows for key, rows in self.labels.items() if not self._is_category(key[1], rows)}
        self._mark_data()
        for (_, label), rows in self.labels.items():
            for row in (row for row in rows.tolist() if not self.agrees(row, self.is_data)):
                _refuse(self.table, row, f"is labelled {label!r}, but is no sum or mean of other rows")
        aside = np.flatnonzero(~self.is_data)
        for row in np.setdiff1d(aside + 1, [*aside, len(self.table)]).tolist():
            if any(_STATISTIC.fullmatch(labels[row]) for labels in self.keys.values()) and not self.is_counts:
                _refuse(self.table, row, "follows a total, and is labelled like a statistic")
        return list(aside.tolist())

    def _is_category(self, label: str, rows: np.ndarray) -> bool:
        """Return whether a label belongs to rows of data, as "Average" does among "Poor" and "Good"."""
        judged, is_plain = rows[:_JUDGED].tolist(), bool(_LABEL.fullmatch(label))
        if self.is_counts:  # the source lacks the label, so as data it could not be matched
            return not is_plain and not any(self.agrees(row, self.is_data) for row in judged)
        ends = (0, 1, len(self.table) - 2, len(self.table) - 1)
        odd = [self._is_large(row) or (is_plain and (self.has_blanks[row] or row in ends)) for row in judged]
        agreeing = [self.agrees(x, self.is_data, clearly=True, means=is_plain or self.has_blanks[x]) for x in judged]
        return 2 * sum(agreeing) < len(judged) and not all(map(max, odd, agreeing))

    def _is_large(self, row: int) -> bool:
        """Return whether most of a row's numbers exceed those of all ordinary rows."""
        larger = [abs(x[row]) > most for x, most in zip(self.numbers, self.largest, strict=True) if np.isfinite(x[row])]
        return 2 * sum(larger) > len(larger)

    def refuse_unlabelled(self) -> None:
        """Raise at a row without a label that is the sum of other rows.

        Small numbers add up by chance, so the sum must exceed every number of its column in the rows without blanks.
        """
        for values, most in zip(self.numbers, self.largest, strict=True):
            for row in np.flatnonzero(self.is_data & self.has_blanks & (np.abs(values) > most)).tolist():
                others = self.is_data & (self.blank != self.blank[row]).any(1)
                if any(self._adds_up(row, block, self.numbers, True, False) for block in self._blocks(row, others)):
                    _refuse(self.table, row, "has blank cells, and its numbers are the sums of other rows")
        # A table of numbers alone has no cell for a label.
        for row in (0, len(self.table) - 1) if not self.keys and len(self.table) > LEAST_ROWS else ():
            others = np.arange(len(self.table)) != row
            is_sum = all(self._adds_up(row, others, [values], True, False) for values in self.numbers)
            if is_sum and any(np.count_nonzero(values[others]) >= LEAST_ROWS for values in self.numbers):
                _refuse(self.table, row, "has no label, and its numbers are the sums of the other rows")

    def agrees(self, row: int, data: np.ndarray, clearly: bool = False, means: bool = True) -> bool:
        """Return whether a row holds the sums or means of some block of the rows in the mask ``data``."""
        return any(self._adds_up(row, block, self.numbers, clearly, means) for block in self._blocks(row, data))

    def alike(self, row: int, keys: Sequence[str]) -> np.ndarray:
        """Mark the other rows that have this row's values in ``keys``."""
        same = (self.keys[name] == self.keys[name][row] for name in keys if name in self.keys)
        return np.asarray(np.all([np.arange(len(self.table)) != row, *same], 0))

    def _blocks(self, row: int, data: np.ndarray) -> Iterator[np.ndarray]:
        """Yield what a row may summarise: the runs above and below it, all rows, and those that share its keys."""
        runs, before = np.cumsum(~data), np.count_nonzero(data[:row])
        for neighbour in np.flatnonzero(data)[max(before - 1, 0) : before + 1]:
            yield data & (runs == runs[neighbour])
        yield data
        spanned = [name for name, labels in self.keys.items() if (name, labels[row]) in self.labels]
        own = [name for name, labels in self.keys.items() if labels[row] and name not in spanned]
        alike = self.alike(row, own) & (data if self.is_counts else self.is_data)
        yield np.all([alike, *(self.keys[name] != "" for name in spanned)], 0)  # in a table of margins, one margin

    @np.errstate(over="ignore", invalid="ignore")
    def _adds_up(self, row: int, block: np.ndarray, numbers: list[np.ndarray], clearly: bool, means: bool) -> bool:
        """Return whether as many of a row's numbers are a block's sums or means as are not.

        If it must do so ``clearly``, the sum of a single number counts for nothing.
        """
        right = wrong = 0
        for values in (values for values in numbers if np.isfinite(values[row])):
            cell, known = values[row], values[block & np.isfinite(values)].astype(np.float64)
            if not len(known):
                continue
            unit, total = 10.0 ** -decimals(cell), known.sum()
            # The rows may have been rounded after they were summed.
            is_sum = abs(cell - total) <= unit / 2 + 1e-3 * abs(total)
            is_mean = abs(cell - known.mean()) <= 0.6 * unit
            is_telling_sum = is_sum and (not clearly or np.count_nonzero(known) > 1)
            # Within a narrow range, any row would be the rounded mean.
            right += is_telling_sum or (means and is_mean and np.ptp(known) > 4 * unit)
            wrong += not (is_sum or is_mean)
        return right >= max(wrong, 1)
