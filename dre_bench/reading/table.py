"""One user's table, whose columns can be read as numbers, dates or labels."""

import unicodedata
from copy import copy
from functools import cached_property
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd

from dre_bench.common.samples import column_key, require_distinct
from dre_bench.protocol import Array, InputError
from dre_bench.reading.dates import read_dates
from dre_bench.reading.numerals import GAPS, Marks, Numbers, distinct_cells, numeral, read_numbers

Scale = Literal["number", "date"]


class Table:
    """Columns are found whatever their letter case and spacing. The frame's index holds each row's position."""

    def __init__(self, frame: pd.DataFrame, source: str, marks: Marks, day_first: bool | None) -> None:
        # Spreadsheets often save trailing columns with neither a name nor a value.
        is_used = np.array([bool(name) or column.notna().any() for name, column in frame.items()], bool)
        frame = frame if is_used.all() else frame.loc[:, is_used]
        names = [name or (f"Unnamed: {index}" if index else "") for index, name in enumerate(map(str, frame.columns))]
        require_distinct(names, source)
        self.frame = frame.set_axis(names, axis=1).reset_index(drop=True)
        self.index = frame.index  # the user's own, so that results line up with their frame
        self.source, self.marks, self.day_first = source, marks, day_first
        self.names = {column_key(name): name for name in names}
        self.is_cut = False  # whether rows were left out
        self._parsed: dict[tuple[str, Scale], Numbers] = {}

    def __len__(self) -> int:
        return len(self.frame)

    def __contains__(self, name: str) -> bool:
        return column_key(name) in self.names

    def __getitem__(self, name: str) -> "pd.Series[Any]":
        self.require(name)
        return self._columns[column_key(name)]

    @cached_property
    def _columns(self) -> "dict[str, pd.Series[Any]]":
        return {key: self.frame[name] for key, name in self.names.items()}

    def require(self, name: str) -> None:
        if name not in self:
            raise InputError(f"{self.source} has no column {name!r}. It has: {', '.join(self.names.values())}.")

    def keep(self, rows: np.ndarray) -> "Table":
        if rows.all():
            return self
        fewer = copy(self)
        fewer.frame, fewer._parsed, fewer.is_cut = self.frame[rows].copy(), {}, True
        vars(fewer).pop("_columns", None)
        return fewer

    def parse(self, name: str, scale: Scale = "number") -> Numbers:
        """Leniently: what is no number or date is marked as a word."""
        key, column = (column_key(name), scale), self[name]
        if column.dtype.kind == "m":
            column = column.dt.total_seconds() / 86_400
        if key not in self._parsed:
            is_date = scale == "date"
            self._parsed[key] = read_dates(column, self.day_first) if is_date else read_numbers(column, self.marks)
        return self._parsed[key]

    def numbers(self, name: str, scale: Scale = "number") -> Array:
        """Strictly, with NaN at gaps."""
        values, words, faults = self.parse(name, scale)
        advice = "Mend it, or name the column in --categorical, --exclude or --id."
        self.refuse(name, words, f"is not a {scale}. {advice}")
        if faults:
            doubted = self[name].isin(list(faults)).to_numpy()
            self.refuse(name, doubted, faults[self[name].iloc[doubted.argmax()]])
        self.refuse(name, np.isinf(values), "is infinite. Empty the cell, or leave such rows out with --drop-missing.")
        return values

    def labels(self, name: str) -> np.ndarray:
        """Text in one spelling, so that ``F`` and ``f``, or ``1`` and ``1.0``, are one label. A gap is ``""``."""
        codes, cells = distinct_cells(self[name])
        mark = self.marks.given or self.marks.seen or "."
        return np.take(np.array([*(_label(cell, mark) for cell in cells), ""], dtype=object), codes)

    def is_blank(self, name: str) -> bool:
        column = self[name]
        if column.dtype.kind != "O":
            return bool(column.isna().all())
        return not any(_label(cell, ".") for cell in distinct_cells(column)[1])

    def refuse(self, name: str, rows: np.ndarray, reason: str) -> None:
        """Name the first of these rows, if there is any."""
        if rows.any():
            column = self[name]
            first = int(rows.argmax())
            cell = "" if pd.isna(column.iloc[first : first + 1]).all() else str(column.iloc[first]).strip()[:60]
            raise InputError(
                f"In {self.source}, column {column.name!r}, row {column.index[first] + 1} of the data "
                f"holds {cell!r}, which {reason}"
            )


def _label(cell: Any, mark: str) -> str:
    if isinstance(cell, str) and len(cell) < 16 and (found := numeral(cell)) and not found.unit:
        cell = found.values.get(mark, cell)
    if isinstance(cell, Real) and not isinstance(cell, bool):
        number = float(cell)
        return str(int(cell)) if number.is_integer() else f"{number:.7g}"  # type: ignore[call-overload]
    text = " ".join(unicodedata.normalize("NFKC", str(cell)).casefold().split())
    return "" if text in GAPS else text
