"""A user's table, whose columns can be read as numbers, dates or labels."""

import logging
import shlex
from collections import Counter
from collections.abc import Collection, Sequence
from copy import copy
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd

from dre_bench.common.samples import column_key, require_distinct
from dre_bench.protocol import Array, InputError
from dre_bench.reading.dates import read_dates
from dre_bench.reading.labels import key_of, positions, spelling_of
from dre_bench.reading.numerals import NA_TEXTS, Marks, Numbers, distinct_cells, numeral
from dre_bench.reading.times import Notation, read_numbers_or_times

Scale = Literal["number", "date"]
_log = logging.getLogger(__name__)


@dataclass
class Remarks:
    """What the user is told about how their tables were read."""

    readings: dict[str, str] = field(default_factory=dict)  # column -> how it was read
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def note(self, text: str) -> None:
        self.notes.append(text)
        _log.warning("%s", text)


class Table:
    """A table whose columns are looked up by name, ignoring letter case and spacing.

    The index of ``frame`` holds each row's original position, even after rows have been left out.
    """

    is_typed = False  # whether it came from a text file or a workbook, where people also type totals and notes
    converted: Collection[str] = ()  # the columns of a text file that pandas parsed, losing their original text

    def __init__(
        self, frame: pd.DataFrame, source: str, marks: Marks, day_first: bool | None, missing: Sequence[str] = ()
    ) -> None:
        # Spreadsheets often save trailing columns with neither a name nor a value.
        is_used = np.array([bool(name) or column.notna().any() for name, column in frame.items()], bool)
        frame = frame if is_used.all() else frame.loc[:, is_used]
        names = list(map(str, frame.columns))
        for index in range(1, len(names)):  # a first column without a name is an index, and stays so
            names[index] = names[index] or f"Unnamed: {index}"
        require_distinct(names, source)
        self.frame = frame.set_axis(names, axis=1).reset_index(drop=True)
        self.index = frame.index  # the user's index, so that results line up with their frame
        self.source = source
        self.marks = marks
        self.day_first = day_first
        self.missing = missing
        self.names = {column_key(name): name for name in names}
        self.is_cut = False  # whether rows were left out
        self._columns: dict[str, pd.Series[Any]] = {}
        self._parsed: dict[tuple[str, Scale], tuple[Numbers, Notation]] = {}

    def __len__(self) -> int:
        return len(self.frame)

    def __contains__(self, name: str) -> bool:
        return column_key(name) in self.names

    def __getitem__(self, name: str) -> "pd.Series[Any]":
        """Return a column, with the user's ``missing`` values replaced by NaN."""
        self.require(name)
        key = column_key(name)
        if key not in self._columns:
            codes = list(self.missing)
            for text in self.missing:
                codes += [value for scope, value in scopes_of(text) if column_key(scope) == key]
            column = self.frame[self.names[key]]
            missing = self.holds(name, codes)
            self._columns[key] = column.mask(missing) if missing.any() else column
        return self._columns[key]

    def holds(self, name: str, texts: Sequence[str]) -> np.ndarray:
        """Mark the cells of a column that are one of ``texts``, as a label or as a number."""
        column = self.frame[self.names[column_key(name)]]
        numbers = [value for value in map(self._number, texts) if value is not None]
        if column.dtype.kind in "iuf" or not texts:
            equal = [(column == number).to_numpy(bool, na_value=False) for number in numbers]
            return np.asarray(np.any(equal, axis=0))
        keys = set(map(key_of, texts))
        codes, cells = distinct_cells(column)
        named = [key_of(text) in keys or self._number(text) in numbers for text in map(spelling_of, cells)]
        return np.asarray(np.array([*named, False])[codes])

    def _number(self, text: str) -> float | None:
        found = numeral(text)
        if found is None:
            return float(text) if text.lower() in ("inf", "-inf") else None
        mark = found.mark or self.marks.given or self.marks.seen or "."
        return found.values[mark]

    def require(self, name: str) -> None:
        if name not in self:
            raise InputError(f"{self.source} has no column {name!r}. It has: {', '.join(self.names.values())}.")

    def keep(self, rows: np.ndarray) -> "Table":
        """Return the rows where the boolean mask is true."""
        return self if rows.all() else self.take(np.flatnonzero(rows))

    def take(self, rows: np.ndarray) -> "Table":
        """Return the rows at these positions."""
        other = copy(self)
        other.frame = self.frame.take(rows)
        other.is_cut = True
        other._columns = {}
        other._parsed = {}
        return other

    def parse(self, name: str, scale: Scale = "number") -> Numbers:
        """Parse a column as numbers or dates. A cell that is neither is marked in ``words``, and raises no error."""
        return self._parse(name, scale)[0]

    def notation(self, name: str, scale: Scale = "number") -> Notation:
        """Return whether a column's numbers are written as times."""
        return self._parse(name, scale)[1]

    def _parse(self, name: str, scale: Scale) -> tuple[Numbers, Notation]:
        key = column_key(name), scale
        if key not in self._parsed:
            if scale == "date":
                self._parsed[key] = read_dates(self[name], self.day_first), "number"
            else:
                self._parsed[key] = read_numbers_or_times(self[name], self.marks)
        return self._parsed[key]

    def numbers(self, name: str, scale: Scale = "number") -> Array:
        """Return a column as numbers, with NaN where missing. Raise at a word, an ambiguous cell or an infinity."""
        values, words, faults = self.parse(name, scale)
        advice = "Mend it. Or name it in --missing, or the column in --categorical, --exclude or --id."
        if scale == "date" and words.any() and self.is_numeric(name):
            advice = "If a spreadsheet stored its dates as numbers, format the column as dates and save it again."
        self.refuse(name, words, f"is not a {scale}. {advice}")
        if faults:
            doubted = self[name].isin(list(faults)).to_numpy()
            first = self[name].iloc[doubted.argmax()]
            self.refuse(name, doubted, faults[first])
        self.refuse(name, np.isinf(values), "is infinite. Empty the cell. Or leave such rows out with --drop-missing.")
        return values

    def spellings(self, name: str) -> tuple[np.ndarray, list[str]]:
        """Return each row's position among the distinct texts, and those texts. The last, "", means missing."""
        codes, cells = distinct_cells(self[name])
        return codes % (len(cells) + 1), [*map(spelling_of, cells), ""]

    def counts(self, name: str) -> Counter[str]:
        """Count the rows that have each spelling."""
        codes, spellings = self.spellings(name)
        counts: Counter[str] = Counter()
        for spelling, count in zip(spellings, np.bincount(codes).tolist(), strict=False):
            counts[spelling] += count
        return counts

    def codes(self, name: str, labels: Sequence[str]) -> np.ndarray:
        """Return each row's position in ``labels``, or -1 if its label is not there."""
        codes, spellings = self.spellings(name)
        return np.asarray(positions(labels, spellings)[codes])

    def labels(self, name: str) -> np.ndarray:
        """Return each row's label in lower case, or "" if it is missing."""
        codes, spellings = self.spellings(name)
        keys = np.array(list(map(key_of, spellings)), object)
        return np.take(keys, codes)

    def is_numeric(self, name: str) -> bool:
        """Return whether a column holds more numbers than words."""
        values, words, _ = self.parse(name)
        return bool(np.isfinite(values).sum() > words.sum())

    def place(self, rows: Sequence[int]) -> str:
        """Name the rows at these positions, by their numbers among the rows of data."""
        shown = ", ".join(str(self.frame.index[row] + 1) for row in rows[:10])
        if len(rows) > 10:
            shown += f" and {len(rows) - 10:,} more"
        noun = "rows" if len(rows) > 1 else "row"
        return f"{noun} {shown} of {self.source}"

    def is_blank(self, name: str, missing: Collection[str] = NA_TEXTS) -> bool:
        column = self[name]
        if column.dtype.kind != "O":
            return bool(column.isna().all())
        _, cells = distinct_cells(column)
        return all(spelling_of(cell).lower() in missing for cell in cells)

    def refuse(self, name: str, rows: np.ndarray, reason: str) -> None:
        """If the mask ``rows`` selects any row, raise an error that quotes the first one's cell."""
        if rows.any():
            column = self[name]
            first = int(rows.argmax())
            is_empty = column.iloc[first : first + 1].isna().all()
            cell = "" if is_empty else str(column.iloc[first]).strip()[:60]
            where = f"In {self.source}, column {column.name!r}, row {column.index[first] + 1} of the data"
            raise InputError(f"{where} holds {cell!r}, which {reason}")


def missing_option(name: str, value: str) -> str:
    """Spell the option that marks a value as missing in one column, ready to paste into a shell."""
    return f"--missing {shlex.quote(f'{name}={value}')}"


def scopes_of(text: str) -> list[tuple[str, str]]:
    """Return each way to read a ``missing`` option as COLUMN=VALUE, since both parts may hold an equals sign."""
    return [(text[:index], text[index + 1 :].strip()) for index, sign in enumerate(text) if sign == "=" and index]
