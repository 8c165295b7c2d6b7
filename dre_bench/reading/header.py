"""Find the header among the first rows of a text file or a sheet."""

from collections import Counter

import pandas as pd

from dre_bench.protocol import InputError
from dre_bench.reading.numerals import is_word, numeral

SAMPLE_ROWS = 200
_LEAST_SAMPLE_ROWS = 24
_SAMPLE_CELLS = 10_000
_YEARS = range(1800, 2201)


def sample_of(rows: list[list[str]]) -> list[list[str]]:
    """Return the first rows, from which the layout is judged. A wide table gives fewer."""
    width = max(map(len, rows), default=1)
    affordable = _SAMPLE_CELLS // max(width, 1)
    return rows[: max(_LEAST_SAMPLE_ROWS, affordable)]


def kept_rows(filled: "pd.Series[bool]", width: int) -> "pd.Series[bool]":
    """Mark the rows to keep, given those that are not blank.

    Blank rows are dropped. In a table of one column, a blank row amid the data is kept as a missing value.
    """
    if width > 1:
        return filled
    has_started = filled.cummax()
    has_more = filled[::-1].cummax()
    return has_started & has_more


def usual_width(rows: list[list[str]]) -> int:
    """Return the most common number of cells in a data row."""
    widths = Counter(map(len, _body(rows)))
    width, _ = widths.most_common(1)[0]
    return width


def find_header(rows: list[list[str]], source: str) -> int:
    """Return the position of the row that names the columns. Titles and notes may stand above it."""
    if sum(map(any, rows)) < 2:
        raise InputError(f"{source} needs a header and rows of data in its first {SAMPLE_ROWS} lines.")
    width = usual_width(rows)
    body = _body(rows)
    columns = [[row[index] for row in body if index < len(row) and row[index]] for index in range(width)]
    # Unlike a title, the header has a cell above every column of data, except perhaps an index in the first.
    used = [index for index, cells in enumerate(columns) if 2 * len(cells) > len(body) and (index or width == 1)]
    numeric = {index: cells for index, cells in enumerate(columns) if 2 * sum(map(_is_number, cells)) > len(cells)}

    candidates: dict[int, int] = {}  # position -> rank
    block = 0
    for position, row in enumerate(rows):
        if not any(row):
            block += 1
        elif _is_data(row, numeric, width) or (candidates and not numeric):
            break
        elif all(index < len(row) and row[index] for index in used):
            rank = position if width == 1 else block
            if _is_title(row, width):
                rank -= len(rows)  # below every other candidate
            candidates[position] = rank
    if not candidates:
        found = f"{source} has no header that names every column above its data, which starts by line {position + 1}."
        raise InputError(f"{found} Add the names. For one column of text with commas in it, give --separator tab.")
    return max(candidates, key=candidates.__getitem__)


def _is_title(row: list[str], width: int) -> bool:
    is_comment = row[0].startswith("#")
    is_lone_cell = width > 1 and sum(map(bool, row)) < 2
    return is_comment or is_lone_cell or any(map(_is_number, row))


def _body(rows: list[list[str]]) -> list[list[str]]:
    """Return the second half of the rows that are not blank, which is taken to be all data."""
    filled = [row for row in rows if any(row)]
    return filled[len(filled) // 2 :]


def _is_number(cell: str) -> bool:
    return numeral(cell) is not None


def _is_data(row: list[str], numeric: dict[int, list[str]], width: int) -> bool:
    """Return whether a row is data rather than a header. Column names may be years, or 0, 1, 2, ..."""
    cells = {index: row[index] for index in numeric if index < len(row) and row[index]}
    if not cells or sum(map(bool, row)) < min(width, 2) or any(map(is_word, cells.values())):
        return False
    names = [cell for cell in row if cell]
    are_positions = names == [str(index) for index in range(len(names))]  # the header of a saved array
    dated = [index for index, cell in cells.items() if _is_year(cell) and not all(map(_is_year, numeric[index]))]
    are_years = len(dated) == len(cells) == len(set(cells.values()))
    return not (are_positions or are_years)


def _is_year(cell: str) -> bool:
    return len(cell) == 4 and cell.isdecimal() and int(cell) in _YEARS
