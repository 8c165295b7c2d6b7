"""Read an Excel workbook, with calamine."""

import logging
import re
import zipfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
from python_calamine import CalamineError, CalamineWorkbook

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
    sheet, *others = [sheet for sheet in sheets if sheet.height > limits.LEAST_ROWS] or sheets[:1]
    if others:
        _log.warning("%s has %d sheets of data, and only %r is read.", path, len(others) + 1, sheet.name)
    rows: list[list[Any]] = sheet.to_python(skip_empty_area=False)
    for (top, left), (bottom, _) in sheet.merged_cell_ranges or ():
        for row in rows[top + 1 : bottom + 1] if left < len(rows[0]) else ():
            row[left] = rows[top][left]  # a merged cell applies to every row that it spans
    margin = sheet.start[1] if sheet.start else 0
    rows = [[_cell(value) for value in row[margin:]] for row in rows]
    sample = [["" if value is None else str(value).strip() for value in row] for row in rows[:SAMPLE_ROWS]]
    header = find_header(sample_of(sample), str(path))
    frame = pd.DataFrame(rows[header + 1 :], columns=range(len(sample[header])), dtype=object)
    for index, name in enumerate(sample[header]):
        frame[index] = frame[index].map(str, na_action="ignore") if is_text(name) else frame[index].infer_objects()
    frame = frame[kept_rows(frame.notna().any(axis=1), frame.shape[1])]
    return frame.set_axis(sample[header], axis=1).reset_index(drop=True)


def _cell(value: Any) -> Any:
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)  # a sheet holds every number as a float
    return None if value == "" else value


def _require_small(path: Path) -> None:
    """Raise if a sheet is too large. calamine builds a dense grid, so one distant cell could fill the memory."""
    with zipfile.ZipFile(path) as archive:
        limits.require_bytes(f"{path}, unpacked,", sum(member.file_size for member in archive.infolist()))
        for name in (name for name in archive.namelist() if name.startswith("xl/worksheets/")):
            with archive.open(name) as member:
                corner = _LAST_CELL.search(member.read(4096))
            try:
                _require_within(path, corner.groups() if corner else (b"A", b"1"))
            except InputError:  # the stated size also counts cells that have a format and no value
                last = b"A", b"1"
                for cell in _FILLED_CELL.finditer(archive.read(name)):
                    last = max(last[0], cell[1], key=lambda letters: (len(letters), letters)), cell[2]
                _require_within(path, last)


def _require_within(path: Path, corner: Sequence[bytes]) -> None:
    columns = sum((letter - ord("@")) * 26**place for place, letter in enumerate(corner[0][::-1]))
    limits.require_cells(path, int(corner[1]), columns)
