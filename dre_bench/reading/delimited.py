"""Read CSV and TSV files. charset-normalizer detects the encoding, CleverCSV the separator, and pandas parses."""

import csv
import io
import logging
import warnings
from collections.abc import Callable
from itertools import islice, zip_longest
from typing import Any, NamedTuple

import charset_normalizer
import clevercsv
import pandas as pd

from dre_bench.protocol import InputError
from dre_bench.reading import limits
from dre_bench.reading.dates import is_date
from dre_bench.reading.header import SAMPLE_ROWS, find_header, kept_rows, sample_of, usual_width
from dre_bench.reading.numerals import DASHES, NA_TEXTS, Marks, is_word, marks_shown, numeral
from dre_bench.reading.times import time_of

_LONGEST_LINE = 1_000_000
_SAMPLE_CHARACTERS = 50_000
_SEPARATOR_LINES = 40
# Given all encodings to choose from, charset-normalizer mistakes a table with few letters for Chinese.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_ONE_COLUMN = "\x1e"  # a separator that no text holds
_NO_MARK = "\x1f"  # with this as the decimal mark, pandas leaves numbers with a point or a comma as text
_MISSING_SPELLINGS = ["NaN", *NA_TEXTS, *map(str.upper, NA_TEXTS)]
_log = logging.getLogger(__name__)


class Text(NamedTuple):
    content: bytes
    encoding: str
    source: str

    def open(self) -> io.TextIOWrapper:
        """Open the text with its line endings translated, since pandas miscounts skipped lines that end in CR alone."""
        return io.TextIOWrapper(io.BytesIO(self.content), self.encoding)


class Layout(NamedTuple):
    separator: str
    names: list[str]
    first_row: int  # the number of records above the data
    marks: Marks
    texts: set[int]  # positions of the columns that are kept as text


def as_text(content: bytes, encoding: str | None, source: str) -> Text:
    """Pair a file's bytes with their encoding, which is detected unless it is given."""
    if encoding is None:
        match = charset_normalizer.from_bytes(content, cp_isolation=_ENCODINGS, threshold=10).best()
        if match is None:
            raise UnicodeError
        encoding = match.encoding
        if encoding == "cp1252" and not content.isascii():
            _log.warning("%s is read as Windows-1252 text. If it is in another encoding, give --encoding.", source)
    return Text(content, encoding, source)


def find_layout(text: Text, separator: str | None, decimal: str | None, is_text: Callable[[str], bool]) -> Layout:
    """Find the separator, the header, the decimal mark and the text columns from a file's first lines."""
    stream = text.open()
    all_lines = iter(lambda: stream.readline(_LONGEST_LINE), "")
    lines = [line.lstrip("\ufeff") for line in islice(all_lines, SAMPLE_ROWS)]
    if any("\0" in line for line in lines):  # pandas would cut each cell short there
        raise UnicodeError
    if not separator:
        filled = [line for line in lines if line.strip()]
        separator = _separator(filled[:_SEPARATOR_LINES], text.source)
    rows = list(csv.reader(lines, delimiter=separator, skipinitialspace=True))
    width = max(map(len, rows[:3]), default=0)
    limits.require_cells(text.source, rows=0, columns=width)
    rows = [[cell.strip() for cell in row] for row in sample_of(rows)]
    if _lacks_name_for_row_names(rows, lines, separator):
        rows[0].insert(0, "")
    header = find_header(rows, text.source)
    names = rows[header]

    texts = {index for index, name in enumerate(names) if is_text(name)}
    shown: set[str] = set()
    for index, cells in enumerate(zip_longest(*rows[header + 1 :], fillvalue="")):
        words = sum(map(is_word, cells))
        if 2 * words < len(cells):
            shown |= marks_shown(cells)
        may_have_unit = cells[0] in DASHES
        if may_have_unit or (words and index < len(names)):
            texts.add(index)
    seen = shown.pop() if len(shown) == 1 else None
    marks = Marks(given=decimal, seen=seen, doubts_points=separator == ";")
    return Layout(separator, names, first_row=header + 1, marks=marks, texts=texts)


def read_rows(text: Text, layout: Layout) -> pd.DataFrame:
    """Read the data rows, leaving out blank ones. Columns that are not plain numbers are returned as text."""
    lines = max(text.content.count(b"\r"), text.content.count(b"\n"))
    limits.require_cells(text.source, rows=lines - layout.first_row, columns=len(layout.names))
    frame = _parse(text, layout, layout.first_row)
    if frame.isna().all(axis=1).any():  # drop blank rows, but keep those that say NA in every cell
        frame = _parse(text, layout, _blank_records(text, layout))
    _require_closed_quotes(frame, text, layout.separator)
    return frame.set_axis(layout.names, axis=1)


def _parse(text: Text, layout: Layout, skipped: int | list[int]) -> pd.DataFrame:
    usual_mark = "." if layout.separator in (",", _ONE_COLUMN) else _NO_MARK
    positions = range(len(layout.names))
    na_values: Any = {index: [""] if index in layout.texts else _MISSING_SPELLINGS for index in positions}
    with warnings.catch_warnings():
        warnings.simplefilter("error", pd.errors.ParserWarning)  # a long row must not be cut short
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        return pd.read_csv(
            text.open(),
            sep=layout.separator,
            skiprows=skipped,
            names=positions,
            index_col=False,
            decimal=layout.marks.given or layout.marks.seen or usual_mark,
            dtype=dict.fromkeys(layout.texts, str),
            keep_default_na=False,
            na_values=na_values,
            skipinitialspace=True,
            skip_blank_lines=len(positions) > 1,
        )


def _blank_records(text: Text, layout: Layout) -> list[int]:
    """Return the positions of the records to skip: the blank ones, and all those above the data."""
    records = csv.reader(text.open(), delimiter=layout.separator, skipinitialspace=True)
    filled = pd.Series(map(any, records))
    filled[: layout.first_row] = False
    kept = kept_rows(filled, width=len(layout.names))
    return filled.index[~kept].tolist()


def _separator(lines: list[str], source: str) -> str:
    """Detect the separator from the first lines that are not blank. Raise if it is in doubt."""
    # A comma within a number separates nothing, and offered spaces beside commas the library splits "New York".
    worded = "".join(line for line in lines if not numeral(line))
    offered = [mark for mark in ",;\t|" if mark in worded]
    stripped = [line.strip() for line in lines]
    are_moments = all(is_date(line) or time_of(line) for line in stripped[1:])  # one column, such as 1 Feb 2024
    if not offered and not are_moments and all(" " in line for line in stripped):
        offered = [" "]
    sample = "".join(lines)[:_SAMPLE_CHARACTERS]
    dialect = clevercsv.Detector().detect(sample, delimiters=["", *offered], method="consistency")
    if dialect is None:
        advice = "Save it with commas or tabs. Or give --separator, such as `space`, or `tab` for a file of one column."
        raise InputError(f"Cannot tell what separates the columns of {source}. {advice}")
    return dialect.delimiter or _ONE_COLUMN


def _lacks_name_for_row_names(rows: list[list[str]], lines: list[str], separator: str) -> bool:
    """Return whether the header is one name short, as R's write.table leaves it above a column of row names."""
    if sum(map(any, rows)) < 2 or len(rows[0]) != usual_width(rows) - 1 or not all(rows[0]):
        return False
    is_like_r = separator in " \t" or all(line.startswith('"') for line in lines[:2])
    firsts = [row[0] for row in rows[1:] if row]
    is_title = len(rows[0]) == 1 and all(map(is_word, rows[1]))
    fills_last_column = any(row[-1] for row in rows[1:] if row)
    are_distinct = len(set(firsts)) == len(firsts)
    return is_like_r and not is_title and fills_last_column and are_distinct


def _require_closed_quotes(frame: pd.DataFrame, text: Text, separator: str) -> None:
    """Raise if an unclosed quote has joined several rows into one cell.

    Such a cell differs from ordinary text of several lines in that its lines have as many separators as whole rows.
    """
    last = frame.shape[1] - 1
    for index, (_, column) in enumerate(frame.items()):
        if column.dtype.kind in "biuf":
            continue
        cells = column.dropna().astype(str)
        for cell in cells[cells.str.contains("\n", regex=False)]:
            first, *middle, final = cell.split("\n")
            counts = [line.count(separator) for line in middle if line]
            joins_two = first.count(separator) == last - index and final.count(separator) == index
            whole_rows = sum(count >= last for count in counts)
            joins_rows = 2 * whole_rows > len(counts) if counts else joins_two
            if last and joins_rows:
                lines = enumerate(text.open(), start=1)
                opening = (number for number, line in lines if line.endswith(f'"{first}\n'))
                where = f"In {text.source}, line {next(opening, '?')} opens a quote at {first[:40]!r}"
                raise InputError(f"{where} that swallows the next {len(middle) + 1} lines. Remove it, or close it.")
