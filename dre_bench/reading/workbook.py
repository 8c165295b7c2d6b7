"""Read an Excel workbook, with calamine."""

import logging
import re
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook

from dre_bench.protocol import InputError
from dre_bench.reading import limits
from dre_bench.reading.header import SAMPLE_ROWS, find_header, kept_rows, sample_of

_LAST_CELL = re.compile(rb'<(?:\w+:)?dimension ref="(?:\w+:)?([A-Z]+)(\d+)"')
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c [^>]*?r="([A-Z]+)(\d+)"[^>/]*>\s*<(?!/)')
_log = logging.getLogger(__name__)


def read_workbook(path: Path, is_text: Callable[[str], bool]) -> pd.DataFrame:
    """Read the first visible sheet that has over 10 rows, or else the first visible sheet."""
    try:
        _require_small(path)
        with CalamineWorkbook.from_path(path) as book:
            visible = [x.name for x in book.sheets_metadata if x.visible == type(x.visible).Visible]
            sheets = [book.get_sheet_by_name(name) for name in visible]
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"Cannot read {path} as a workbook: {error}") from None
    long_enough = [sheet for sheet in sheets if sheet.height > limits.LEAST_ROWS]
    sheet, *others = long_enough or sheets[:1]
    if others:
        _log.warning("%s has %d sheets of data, and only %r is read.", path, len(others) + 1, sheet.name)
    rows = _rows(sheet)
    sample = [["" if value is None else str(value).strip() for value in row] for row in rows[:SAMPLE_ROWS]]
    header = find_header(sample_of(sample), str(path))
    names = sample[header]
    frame = pd.DataFrame(rows[header + 1 :], columns=range(len(names)), dtype=object)
    for index, name in enumerate(names):
        column = frame[index]
        frame[index] = column.map(str, na_action="ignore") if is_text(name) else column.infer_objects()
    filled = frame.notna().any(axis=1)
    frame = frame[kept_rows(filled, width=len(names))]
    return frame.set_axis(names, axis=1).reset_index(drop=True)


def _rows(sheet: CalamineSheet) -> list[list[Any]]:
    """Return a sheet's cells, without its empty left margin. A merged cell applies to every row that it spans."""
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        if left < len(rows[0]):
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
    margin = sheet.start[1] if sheet.start else 0
    return [[_cell(value) for value in row[margin:]] for row in rows]


def _cell(value: Any) -> Any:
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)  # a sheet holds every number as a float
    return None if value == "" else value


def _require_small(path: Path) -> None:
    """Raise if a sheet is too large. calamine builds a dense grid, so one distant cell could fill the memory."""
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
        limits.require_bytes(f"{path}, unpacked,", size)
        sheets = [name for name in archive.namelist() if name.startswith("xl/worksheets/")]
        for name in sheets:
            with archive.open(name) as member:
                corner = _LAST_CELL.search(member.read(4096))
            try:
                _require_within(path, corner.groups() if corner else (b"A", b"1"))
            except InputError:  # the stated size also counts cells that have a format and no value
                _require_within(path, _last_filled_cell(archive.read(name)))


def _last_filled_cell(sheet: bytes) -> tuple[bytes, bytes]:
    """Return the letters of the last column and the number of the last row that hold a value."""
    column, row = b"A", b"1"
    for cell in _FILLED_CELL.finditer(sheet):
        column = max(column, cell[1], key=lambda letters: (len(letters), letters))
        row = cell[2]
    return column, row


def _require_within(path: Path, corner: Sequence[bytes]) -> None:
    letters, row = corner
    columns = 0
    for letter in letters:
        columns = 26 * columns + letter - ord("A") + 1
    limits.require_cells(path, rows=int(row), columns=columns)
