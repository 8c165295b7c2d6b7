"""Find the rows that hold totals or means of other rows.

A row is set aside only if its label and its arithmetic both say so. A row in doubt is refused by its number.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator
from typing import Any, NoReturn

import numpy as np
import pandas as pd

from dre_bench.protocol import InputError
from dre_bench.reading.kinds import is_named_like_an_id
from dre_bench.reading.limits import LEAST_ROWS
from dre_bench.reading.numerals import decimals
from dre_bench.reading.table import Remarks, Table

_WORD = (
    "(sub-? ?)?(totals?|totale|totaal)|sum|summe|somme|suma|gesamt|insgesamt|zwischensumme"
    "|mean|averages?|avg|mittelwert|durchschnitt|moyenne|promedio"
)
_LABEL = re.compile(rf"\W*(grand |column )?({_WORD})\W*(\(.*\))?")
# These may be names too, as "North Total" and "Total Recall" show.
_PHRASE = re.compile(
    rf"\W*(({_WORD}|all(?! other)|overall)\W*( \S+){{0,3}}|(\S+ ){{1,3}}({_WORD})\W*|both sexes|media)"
)
_STATISTIC = re.compile(r"(median|count|n|min|max|minimum|maximum|sd|std|st\.? ?dev)\W*")
_JUDGED = 12  # rows of one kind, which keeps a long table quick
Ordinary = Callable[[str], Collection[str]]


def without_totals(table: Table, remarks: Remarks, count: str | None = None, ordinary: Ordinary | None = None) -> Table:
    """Set aside the rows of totals and means, with a note, and raise at a row in doubt.

    ``count`` is the column of counts, in a table of them. ``ordinary`` gives the labels that are known to be data in a
    column, in lower case.
    """
    rows = _Rows(table, count, ordinary)
    if count is None:
        rows.keep_categories()
        rows.refuse_unlabelled()
    data = rows.is_data
    for (_, label), labelled in rows.labelled.items():
        if wrong := [row for row in labelled if not rows.agrees(row, data)]:
            refuse_rows(table, wrong[:1], f"is labelled {label!r}, but is no sum or mean of other rows")
    aside = np.flatnonzero(~data)
    for row in np.setdiff1d(aside + 1, [*aside, len(table)]).tolist() if count is None else ():
        if any(_STATISTIC.fullmatch(str(cell).strip().lower()) for cell in table.frame.iloc[row]):
            refuse_rows(table, [row], "follows a total, and is labelled like a statistic")
    if len(aside):
        remarks.note(f"Set aside as totals or means: {table.place(aside.tolist())}.")
    return table.keep(data)


def refuse_subtotals(table: Table, count: str, filled: pd.DataFrame) -> None:
    """In a table of counts, raise at a row with a blank key, unless it is a small cell of missing values."""
    rows, is_cell, doubted = _Rows(table, count, table.labels), filled.all(axis=1).to_numpy(), []
    counts, partial = rows.numbers[0], np.flatnonzero(~is_cell)
    for row in sorted(partial[np.argsort(-counts[partial])][:100].tolist()):
        # Published tables round their cells and suppress some, so a subtotal need not add up.
        is_large = counts[row] > 0.9 * counts[rows.alike(row, filled.columns[filled.iloc[row]]) & is_cell].sum() > 0
        if is_large or rows.alike(row, filled.columns).sum() > 1 or rows.agrees(row, is_cell):
            doubted.append(row)
    if doubted:
        refuse_rows(table, doubted, "leaves a key blank, as a subtotal does")
    rows.refuse_unlabelled()  # its blank key may be one that is no feature


def refuse_rows(table: Table, rows: list[int], why: str) -> NoReturn:
    raise InputError(
        f"Cannot tell whether {table.place(rows[:1])} is data: it {why}. If it summarises other rows, delete it and "
        f"any like it{f' ({table.place(rows[1:])})' * (len(rows) > 1)}. If it is data, give it ordinary labels."
    )


class _Rows:
    """A table's numbers and keys, and the rows whose label may mean a total."""

    def __init__(self, table: Table, count: str | None, ordinary: Ordinary | None) -> None:
        self.table, names = table, [name for name in table.names.values() if table[name].dtype.kind != "M"]
        numeric = [table[count].name] if count else [x for x in names if table.is_numeric(x)]
        self.numbers = [table.parse(str(x)).values for x in numeric if count or not is_named_like_an_id(str(x))]
        self.keys: dict[str, np.ndarray] = {}  # column -> a code for each row, -1 if it is blank
        self.labelled: dict[tuple[str, str], list[int]] = {}  # (column, label) -> rows
        for name in (name for name in names if name not in numeric or table.parse(name).words.any()):
            cells = table.labels(name)
            codes, labels = pd.factorize(np.where(cells == "", None, cells))  # type: ignore[call-overload]
            self.keys |= {} if name in numeric else {name: codes}
            for code, label in enumerate(labels if codes.any() else ()):  # a label that all rows have marks none
                if (_LABEL.fullmatch(label) or _PHRASE.fullmatch(label)) and not (ordinary and label in ordinary(name)):
                    self.labelled[name, label] = np.flatnonzero(codes == code).tolist()
        self.blank = np.transpose([table[name].isna() for name in table.names.values()]).reshape(len(table), -1)
        self.has_blanks = self.blank.sum(1) > pd.Series(self.blank.sum(1)).median()
        usual = self.is_data & ~self.has_blanks
        self.tops = np.array([np.nanmax(np.abs(x[usual]), initial=0) for x in self.numbers])

    @property
    def is_data(self) -> np.ndarray:
        return ~np.isin(np.arange(len(self.table)), np.concatenate([[], *self.labelled.values()]))

    def is_large(self, row: int) -> np.ndarray:
        """Mark a row's numbers that exceed those of all ordinary rows. A small whole number must be twice as large."""
        cells = np.abs([x[row] for x in self.numbers])
        return np.asarray(cells > self.tops * np.where((cells < 20) & (cells % 1 == 0), 2, 1))

    def keep_categories(self) -> None:
        """Take a label for data if its rows look like the others, as those of "Average" do among "Poor" and "Good"."""
        ends, data = (0, 1, len(self.table) - 2, len(self.table) - 1), self.is_data
        for key, rows in list(self.labelled.items()):
            judged, is_plain = rows[:_JUDGED], bool(_LABEL.fullmatch(key[1]))
            agrees = [self.agrees(x, data, clearly=True, means=is_plain or self.has_blanks[x]) for x in judged]
            is_apart = [is_plain and (self.has_blanks[x] or x in ends) for x in judged]
            is_large = [2 * self.is_large(x).sum() > len(self.numbers) for x in judged]
            if 2 * sum(agrees) < len(judged) and not all(map(max, agrees, is_apart, is_large)):
                del self.labelled[key]

    def refuse_unlabelled(self) -> None:
        """Raise at a row without a label that is the sum of other rows.

        Small numbers add up by chance, so the sum must also exceed all ordinary rows. Of a set of subtotals, one does.
        """
        data, positions = self.is_data, np.arange(len(self.table))
        sizes = sum((np.abs(x) > top for x, top in zip(self.numbers, self.tops, strict=True)), 0 * positions)
        for row in np.argsort(-(sizes := sizes * data * self.has_blanks))[: min(np.count_nonzero(sizes), _JUDGED)]:
            others = data & (self.blank != self.blank[row]).any(1)  # without the other subtotals
            if any(self.agrees(row, x, True, False, self.is_large(row)) for x in (others, data & (positions != row))):
                same = (x for x in np.flatnonzero(data & ~others)[:100] if self.agrees(x, others, True, False))
                refuse_rows(self.table, sorted({row, *same}), "has blank cells, and its numbers are sums of other rows")
        for end in (0, len(self.table) - 1) if not self.keys and len(self.table) else ():  # no cell can hold a label
            rests = [(x[end], np.nan_to_num(np.delete(x, end))) for x in self.numbers]
            if all(_is_sum(*rest) for rest in rests) and any(np.count_nonzero(x) >= LEAST_ROWS for _, x in rests):
                refuse_rows(self.table, [end], "has no label, and its numbers are the sums of the other rows")

    def alike(self, row: int, keys: Iterable[str]) -> np.ndarray:
        """Mark the rows that have this row's values in ``keys``."""
        same = (self.keys[name] == self.keys[name][row] for name in keys if name in self.keys)
        return np.asarray(np.all([np.ones(len(self.table), bool), *same], 0))

    def _blocks(self, row: int, data: np.ndarray) -> Iterator[np.ndarray]:
        """Yield what a row may summarise: the runs above and below it, all rows, and those that share its keys."""
        runs, before = np.cumsum(~data), np.count_nonzero(data[:row])
        for neighbour in np.flatnonzero(data)[max(before - 1, 0) : before + 1]:
            yield data & (runs == runs[neighbour])
        yield data
        spanned = {name for (name, _), rows in self.labelled.items() if row in rows} & self.keys.keys()
        own = [name for name, codes in self.keys.items() if codes[row] >= 0 and name not in spanned]
        yield np.all([data, self.alike(row, own), *(self.keys[name] >= 0 for name in spanned)], 0)

    @np.errstate(over="ignore", invalid="ignore")
    def agrees(self, row: int, data: np.ndarray, clearly: bool = False, means: bool = True, only: Any = True) -> bool:
        """Return whether at least half of a row's numbers are the sums or means of one block of the rows in ``data``.

        If it must agree ``clearly``, what happens often by chance counts for nothing: the sum of a single number, or
        the rounded mean of a narrow range. ``only`` marks the numbers that may count in favour.
        """
        for block in self._blocks(row, data):
            right = wrong = 0
            for values, counts in zip(self.numbers, np.broadcast_to(only, len(self.numbers)), strict=True):
                cell, known = values[row], values[block & np.isfinite(values)].astype(np.float64)
                if np.isfinite(cell) and len(known):
                    unit = 10.0 ** -decimals(cell)
                    is_sum, is_mean = _is_sum(cell, known), abs(cell - known.mean()) <= 0.6 * unit
                    is_clear_sum = is_sum and counts and (not clearly or np.count_nonzero(known) > 1)
                    right += bool(is_clear_sum or (means and is_mean and np.ptp(known) > (20 if clearly else 4) * unit))
                    wrong += not (is_sum or is_mean)
            if right >= max(wrong, 1):
                return True
        return False


def _is_sum(cell: float, values: np.ndarray) -> bool:
    """Return whether a cell is the sum of the values, which may have been rounded after they were summed."""
    return bool(abs(cell - values.sum()) <= 10.0 ** -decimals(cell) / 2 + 1e-3 * abs(values.sum()))
