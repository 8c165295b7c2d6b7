"""Find the rows of units at the top of a text file or a sheet, and the footnotes below it."""

import numpy as np

from dre_bench.reading.numerals import DASHES, NA_TEXTS, is_word
from dre_bench.reading.table import Remarks, Table
from dre_bench.reading.times import time_of

_EDGE = 6  # rows at each end that are looked at


def without_footnotes(table: Table, remarks: Remarks) -> Table:
    """Set aside the rows of units and the footnotes, with a note. Only text files and workbooks have any."""
    if not table.is_typed or len(table.names) < 2:
        return table
    first = 0
    last = len(table)
    while first < min(_EDGE, last - 2) and _is_units(table, first):
        first += 1
    while last > max(len(table) - _EDGE, first + 2) and _is_footnote(table, last - 1):
        last -= 1
    if notes := [*range(first), *range(last, len(table))]:
        remarks.note(f"Set aside as units or a footnote: {table.place(notes)}.")
    last_words = list(_words(table, last - 1).values()) if last > 2 else []
    if len(last_words) == 1 and last_words[0].count(" ") > 2:
        remarks.warnings.append(f"If {table.place([last - 1])} is a footnote, delete it. It is used as data.")
    is_note = np.isin(np.arange(len(table)), notes)
    return table.keep(~is_note)


def _words(table: Table, row: int) -> dict[str, str]:
    """Return a row's words by column, if it holds nothing else and no other row has any of them."""
    cells = {str(name): cell for name, cell in table.frame.iloc[row].dropna().items()}
    cells = {name: cell for name, cell in cells.items() if str(cell).strip().lower() not in NA_TEXTS}
    is_words = all(isinstance(cell, str) and is_word(cell) and not time_of(cell) for cell in cells.values())
    if is_words and all(_is_unique(table, name, cell) for name, cell in cells.items()):
        return cells
    return {}


def _is_unique(table: Table, name: str, cell: object) -> bool:
    return bool((table[name] == cell).sum() == 1)


def _is_units(table: Table, row: int) -> bool:
    """Return whether a row names units. One word among numbers, beside a name, is rather a fault in a row of data."""
    cells = table.frame.iloc[row].dropna()
    if len(cells) and cells.isin(DASHES).all():  # as a row of units has for columns without one
        return all(_is_unique(table, str(name), cell) for name, cell in cells.items())
    words = _words(table, row)
    above_numbers = sum(map(table.is_numeric, words))
    return above_numbers > 1 or above_numbers == len(words) == 1


def _is_footnote(table: Table, row: int) -> bool:
    """Return whether only the first cell has words, below numbers or with a mark that the column otherwise lacks."""
    name = str(table.frame.columns[0])
    words = _words(table, row)
    if list(words) != [name]:
        return False
    text = words[name].strip()
    if " " not in text:
        return len(text) > 2 and not any(map(str.isalnum, text))  # a rule, or the fence of a pasted table
    body_end = max(len(table) - _EDGE, 2)
    others = table[name].iloc[:body_end].dropna().astype(str)
    is_marked = any(mark in text and not others.str.contains(mark, regex=False).any() for mark in ":*#©")
    return is_marked or table.is_numeric(name)
