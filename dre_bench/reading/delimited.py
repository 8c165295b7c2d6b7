"""Reading CSV and TSV as people save them. charset-normalizer and CleverCSV detect, and pandas parses."""

import csv
import io
import logging
import warnings
from collections.abc import Callable
from itertools import islice, zip_longest
from typing import NamedTuple

import charset_normalizer
import pandas as pd

from dre_bench.protocol import InputError
from dre_bench.reading.header import SAMPLE_ROWS, find_header, sample_of, usual_width
from dre_bench.reading.numerals import Marks, is_word, marks_shown, numeral

_LONGEST_LINE = 1_000_000
_SEPARATORS = ",;\t|"
_NO_MARK = "\x1f"  # as pandas' decimal mark, it leaves as text every number that has a point or a comma
_log = logging.getLogger(__name__)


class Text(NamedTuple):
    content: bytes
    encoding: str
    source: str

    def open(self) -> io.TextIOWrapper:
        """Python translates the line endings, because pandas miscounts skipped lines that end in a lone CR."""
        return io.TextIOWrapper(io.BytesIO(self.content), self.encoding)


class Layout(NamedTuple):
    separator: str
    names: list[str]
    first_row: int  # records before the data
    marks: Marks


def as_text(content: bytes, encoding: str | None, source: str) -> Text:
    if encoding is None:
        # Left to choose among all encodings, the library takes a table with few letters for Chinese.
        match = charset_normalizer.from_bytes(content, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10).best()
        encoding = match.encoding if match else "utf_8"
        if encoding == "cp1252" and not content.isascii():
            _log.warning("%s is read as Windows-1252 text. If it is in another encoding, give --encoding.", source)
    return Text(content, encoding, source)


def find_layout(text: Text, separator: str | None, decimal: str | None) -> Layout:
    stream = text.open()
    lines = [line.lstrip("\ufeff") for line in islice(iter(lambda: stream.readline(_LONGEST_LINE), ""), SAMPLE_ROWS)]
    if any("\0" in line for line in lines):
        raise UnicodeError("it holds NUL bytes")
    separator = separator or _separator([line for line in lines if line.strip()], text.source)
    rows = [[cell.strip() for cell in row] for row in csv.reader(lines, delimiter=separator, skipinitialspace=True)]
    rows = sample_of(rows)
    if _lacks_name_for_row_names(rows, lines, separator):
        rows[0].insert(0, "")
    header = find_header(rows, text.source)
    columns = zip_longest(*rows[header + 1 :], fillvalue="")
    shown = set().union(*(marks_shown(cells) for cells in columns if 2 * sum(map(is_word, cells)) < len(cells)))
    marks = Marks(decimal, shown.pop() if len(shown) == 1 else None, doubts_points=separator == ";")
    return Layout(separator, rows[header], header + 1, marks)


def read_rows(text: Text, layout: Layout, most_rows: int, is_text: Callable[[str], bool]) -> pd.DataFrame:
    """Columns that are not plainly numbers come back as text."""
    usual_mark = "." if layout.separator == "," else _NO_MARK
    mark = layout.marks.given or layout.marks.seen or usual_mark
    stream = text.open()
    with warnings.catch_warnings():
        warnings.simplefilter("error", pd.errors.ParserWarning)  # a long row must not be cut short
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        frame = pd.read_csv(
            stream,
            sep=layout.separator,
            skiprows=layout.first_row,
            names=range(len(layout.names)),
            index_col=False,
            nrows=most_rows,
            decimal=mark,
            dtype={index: str for index, name in enumerate(layout.names) if is_text(name)},
            keep_default_na=False,  # so that a row of "NaN" is not taken for a blank row
            na_values=[""],
            skipinitialspace=True,
            skip_blank_lines=len(layout.names) > 1,
        )
    _require_closed_quotes(frame, text, layout.separator)
    return frame.set_axis(layout.names, axis=1)


def _separator(lines: list[str], source: str) -> str:
    body = lines[len(lines) // 2 :]
    common = [mark for mark in _SEPARATORS if 2 * sum(mark in line for line in body) > len(body)]
    above = [line for line in lines if not numeral(line)]
    if common == [","] and above and not any("," in line for line in above):
        return ";"  # one column, whose commas are inside its numbers
    if len(common) < 2:
        is_spaced = bool(lines) and all(" " in line.strip() for line in lines) and not any(map(numeral, body))
        return common[0] if common else " " if is_spaced else ","

    from clevercsv import Detector

    # The header has a say, so the sample is from the top.
    dialect = Detector().detect("".join(lines[:40]), delimiters=common, method="consistency")
    if dialect is None or dialect.delimiter not in common:
        raise InputError(f"The cells of {source} may be parted by any of {common}. Name one with --separator.")
    return str(dialect.delimiter)


def _lacks_name_for_row_names(rows: list[list[str]], lines: list[str], separator: str) -> bool:
    """R's write.table leaves the first column out of the header altogether."""
    if sum(map(any, rows)) < 2 or len(rows[0]) != usual_width(rows) - 1 or not all(rows[0]):
        return False
    is_like_r = separator in " \t" or all(line.startswith('"') for line in lines[:2])
    firsts = [row[0] for row in rows[1:] if row]
    is_title = len(rows[0]) == 1 and all(map(is_word, rows[1]))
    return is_like_r and not is_title and any(row[-1] for row in rows[1:] if row) and len(set(firsts)) == len(firsts)


def _require_closed_quotes(frame: pd.DataFrame, text: Text, separator: str) -> None:
    """A stray quote swallows every row up to the next one. Such a cell's lines have the separators of whole rows."""
    last = frame.shape[1] - 1
    for index, (_, column) in enumerate(frame.items()):
        if column.dtype.kind in "biuf":
            continue
        cells = column.dropna().astype(str)
        for cell in cells[cells.str.contains("\n", regex=False)]:
            first, *middle, final = cell.split("\n")
            counts = [line.count(separator) for line in middle if line]
            joins_two = first.count(separator) == last - index and final.count(separator) == index
            if last and (2 * sum(count >= last for count in counts) > len(counts) or (not counts and joins_two)):
                opening = (n for n, line in enumerate(text.open(), 1) if line.endswith(f'"{first}\n'))
                raise InputError(
                    f"In {text.source}, line {next(opening, '?')} opens a quote at {first[:40]!r} that swallows the "
                    f"next {len(middle) + 1} lines. Remove the quote, or close it."
                )
