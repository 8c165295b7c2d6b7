"""Rows at the top or foot of a table that are no data: totals, with the statistics beside them, units and footnotes."""

import re
from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from dre_bench.protocol import Array
from dre_bench.reading.numerals import DASHES, NA_TEXTS, decimals, is_word
from dre_bench.reading.table import Table
from dre_bench.weighting.encoding.roles import is_named_like_an_id

_EDGE = 6  # rows at each end that are looked at
_MOST_ON_TOP = 2  # rows of totals
_NO_ACCIDENT = 1e-3
_SUM = "totals?|totale|totaal|sum|summe|somme|suma|gesamt|insgesamt"
_MEAN = "mean|averages?|avg|mittelwert|durchschnitt|moyenne|media|promedio"
_OTHER = r"median|count|n|min|max|minimum|maximum|sd|std|st\.? ?dev"
_LABEL = re.compile(
    rf"(grand |sub-?|column )?((?P<sum>{_SUM})|(?P<mean>{_MEAN})|(?P<other>{_OTHER}))\W*(\(.*\))?", re.IGNORECASE
)


class Summaries(NamedTuple):
    certain: list[int]  # positions
    doubted: list[int]


@np.errstate(over="ignore", invalid="ignore")
def summary_rows(table: Table) -> Summaries:
    """Find the rows that hold totals, units or footnotes. Only in a text file or a workbook are any certain."""
    first, last = 0, len(table)
    while first < min(_EDGE, last - 2) and _is_units(table, first) and table.is_typed:
        first += 1
    while last > max(len(table) - _EDGE, first + 2) and _is_footnote(table, last - 1) and table.is_typed:
        last -= 1
    notes = [*range(first), *range(last, len(table))]
    if last - first < 3:
        return Summaries(notes, [])
    ends = _Ends(table, first, last)
    # Rows beside a total are no data if it leaves them out, so the block in which most cells match is the right one.
    matches, block = max(((ends.matches(block), block) for block in ends.blocks()), key=lambda found: found[0])
    totals = block if matches else []
    doubted = [] if matches else [row for row in (first, last - 1) if ends.is_doubted(row)]
    doubted += [last - 1] * (table.is_typed and last - 1 not in totals + doubted and _is_prose(table, last - 1))
    return Summaries(sorted(notes + totals), doubted) if table.is_typed else Summaries([], totals + doubted)


def _words(table: Table, row: int) -> dict[str, str]:
    """A row's words, if it holds nothing else and no other row has any of them."""
    cells = {str(name): cell for name, cell in table.frame.iloc[row].dropna().items()}
    cells = {name: cell for name, cell in cells.items() if str(cell).strip().lower() not in NA_TEXTS}
    is_words = all(isinstance(cell, str) and is_word(cell) for cell in cells.values())
    return cells if is_words and all((table[name] == cell).sum() == 1 for name, cell in cells.items()) else {}


def _is_numeric(table: Table, name: str) -> bool:
    values, words, _ = table.parse(name)
    return bool(np.isfinite(values).sum() > words.sum())


def _is_units(table: Table, row: int) -> bool:
    """One word in a column of numbers, beside a name, is rather a fault in a row of data."""
    cells = table.frame.iloc[row].dropna()
    if len(cells) > 1 and cells.isin(DASHES).all():  # as a row of units has for columns without one
        return all((table[str(name)] == cell).sum() == 1 for name, cell in cells.items())
    words = _words(table, row)
    above_numbers = sum(_is_numeric(table, name) for name in words)
    return len(table.names) > 1 and (above_numbers > 1 or above_numbers == len(words) == 1)


def _is_footnote(table: Table, row: int) -> bool:
    """Words in the first cell alone, below numbers or with a mark that nothing else in that column has."""
    name, words = str(table.frame.columns[0]), _words(table, row)
    if len(table.names) < 2 or list(words) != [name]:
        return False
    if " " not in (text := words[name].strip()):
        return len(text) > 2 and not any(map(str.isalnum, text))  # a rule, or the fence of a pasted table
    others = table[name].iloc[: max(len(table) - _EDGE, 2)].dropna().astype(str)
    is_marked = any(mark in text and not others.str.contains(mark, regex=False).any() for mark in ":*#©")
    return is_marked or _is_numeric(table, name)


def _is_prose(table: Table, row: int) -> bool:
    """A footnote, or else a row with a long name and nothing else."""
    words = list(_words(table, row).values())
    return len(table.names) > 1 and len(words) == 1 and words[0].count(" ") > 2


class _Ends:
    """The rows at each end, and the sums that their cells are compared with."""

    def __init__(self, table: Table, first: int, last: int) -> None:
        self.first, self.last = first, last
        rows = sorted({*range(first, min(first + _EDGE, last)), *range(max(last - _EDGE, first), last)})
        cells, sums = [], []
        texts: dict[int, list[str]] = {row: [] for row in rows}
        for name in table.names.values():
            if table[name].dtype.kind == "M":
                continue
            values, words, _ = table.parse(name)
            for row in (row for row in rows if words[row]):
                texts[row].append(str(table[name].iloc[row]).strip())
            known = values[first:last][np.isfinite(values[first:last])].astype(np.float64)
            counts_rows = len(known) > _EDGE and (np.diff(known) == 1).all()
            if _is_numeric(table, name) and not counts_rows and not is_named_like_an_id(name):
                cells.append(np.where(np.isfinite(values[rows]), values[rows], np.nan))
                sums.append([len(known), known.sum(), np.square(known.clip(-1e150, 1e150)).sum()])
        self.sums = np.reshape(sums, (-1, 3)).T
        self.cells = dict(zip(rows, np.reshape(cells, (-1, len(rows))).T.astype(np.float64), strict=True))
        self.units = {row: 10.0 ** -np.array(list(map(decimals, x))) for row, x in self.cells.items()}
        self.has_text = {row: bool(words) for row, words in texts.items()}
        self.labels = {row: next(filter(None, map(_label_of, words)), None) for row, words in texts.items()}

    def blocks(self) -> Iterator[list[int]]:
        """The smallest first."""
        for top, foot in sorted(product(range(_MOST_ON_TOP + 1), range(_EDGE + 1)), key=sum)[1:]:
            if top + foot + 2 <= self.last - self.first:
                yield [*range(self.first, self.first + top), *range(self.last - foot, self.last)]

    def matches(self, block: list[int]) -> int:
        """How many of its cells are the sums or means of the other rows, or 0 unless all its rows are summaries."""
        count, is_anchored = 0, False
        for row in block:
            (of_sums, of_means), label = self._chances(row, block), self.labels[row]
            chances = np.minimum(of_sums, of_means)
            is_whole = bool((np.isfinite(chances) | np.isnan(self.cells[row])).all() and np.isfinite(chances).any())
            is_total = _joint(of_sums) < (0.3 if label == "sum" else _NO_ACCIDENT * is_whole)
            is_total |= is_whole and _joint(of_sums) < 0.1 and _joint(chances) < _NO_ACCIDENT
            is_total |= is_whole and label in ("sum", "mean") and _joint(chances) < _NO_ACCIDENT
            if not (is_total or label or (is_whole and not self.has_text[row])):
                return 0
            count, is_anchored = count + int(np.isfinite(chances).sum()), is_anchored or is_total
        return count * is_anchored

    def is_doubted(self, row: int) -> bool:
        count, _, squares = self._moments([row])
        is_large = np.abs(self.cells[row]) > 5 * np.sqrt(squares / count.clip(1))
        return self.labels[row] == "sum" or _joint(self._chances(row, [row])[0][is_large]) < 0.01

    def _moments(self, block: list[int]) -> Array:
        """Of each column without these rows: its count, sum and sum of squares."""
        cells = np.array([self.cells[row] for row in block]).clip(-1e150, 1e150)
        return np.asarray(self.sums - [np.isfinite(cells).sum(0), np.nansum(cells, 0), np.nansum(cells**2, 0)])

    def _chances(self, row: int, block: list[int]) -> tuple[Array, Array]:
        """For each cell, roughly the chance of coming so near the sum, and the mean. Infinite if it is not that."""
        count, total, squares = self._moments(block)
        cells, unit, mean = self.cells[row], self.units[row], total / count.clip(1)
        spread = np.sqrt(np.abs(squares / count.clip(1) - mean**2))
        # The rows may have been rounded after they were summed.
        slack = unit / 2 + np.minimum(unit * np.sqrt(count), 1e-3 * np.abs(total))

        def chance(wanted: Array, slack: Array, scale: Array) -> Array:
            error = np.abs(cells - wanted)
            return np.where(error <= slack, (np.maximum(error, unit / 2) / scale.clip(1e-300)).clip(max=1), np.inf)

        return chance(total, slack, np.abs(total - mean)), chance(mean, 0.6 * unit, spread)


def _label_of(text: str) -> str | None:
    match = _LABEL.fullmatch(text)
    return next((kind for kind in ("sum", "mean", "other") if match and match[kind]), None)


def _joint(chances: Array) -> float:
    return float(np.prod(chances[np.isfinite(chances)]))
