"""Load a file, an array or a DataFrame as a ``Table``."""

import csv
import gzip
import zlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict, cast

import numpy as np
import pandas as pd

from dre_bench.common.samples import column_key, require_unmasked
from dre_bench.protocol import InputError
from dre_bench.reading import limits
from dre_bench.reading.delimited import as_text, find_layout, read_rows
from dre_bench.reading.kinds import kind_of
from dre_bench.reading.labels import spelling_of
from dre_bench.reading.numerals import Marks
from dre_bench.reading.table import Table

_TEXT = (".csv", ".tsv", ".tab", ".txt")
IsText = Callable[[str], bool]  # given a column's name, whether to keep its cells as text, with any leading zeros
_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " "}


class SpellingOptions(TypedDict, total=False):
    """The fields of ``Spelling``, so that mypy can check them as keyword arguments."""

    encoding: str | None
    decimal: str | None
    separator: str | None
    day_first: bool | None
    missing: Any


@dataclass(frozen=True, kw_only=True)
class Spelling:
    """Options that say how a table is written, and the methods that load a table with them.

    Parameters
    ----------
    encoding : str, optional
        The encoding of text files. By default UTF-8, UTF-16 and Windows-1252 are recognised.
    decimal : {".", ","}, optional
        The decimal mark. It is needed only if a file does not show how to read a number such as ``1,234``.
    separator : str, optional
        The character between the cells of a text file, or "tab" or "space". By default commas, semicolons, tabs,
        vertical bars and spaces are recognised, and so is a file of one column.
    day_first : bool, optional
        Whether ``01/02/2024`` is 1 February. It is used only if no date in the column shows the order.
    missing : str, number, sequence of them, or dict, optional
        Values that mean "missing". ``"income=99"`` or ``{"income": 99}`` applies to that column alone, and a bare
        value such as -999 to every column. Empty cells are always missing.
    """

    encoding: str | None = None
    decimal: str | None = None
    separator: str | None = None
    day_first: bool | None = None
    missing: Any = ()

    def __post_init__(self) -> None:
        is_one = isinstance(self.missing, str) or not isinstance(self.missing, Iterable)
        values = [self.missing] if is_one else self.missing
        if isinstance(values, Mapping):
            by_column = {name: Spelling(missing=own).missing for name, own in values.items()}
            values = [f"{name}={code}" for name, codes in by_column.items() for code in codes]
        spellings = tuple(spelling_of(value) for value in values if value is not None)
        object.__setattr__(self, "missing", spellings)
        if self.decimal not in (None, ".", ","):
            raise InputError(f"The decimal mark must be . or , and not {self.decimal!r}.")
        if self.separator is not None and len(_SEPARATOR_NAMES.get(self.separator, self.separator)) != 1:
            raise InputError(f"The separator must be one character, `tab` or `space`, and not {self.separator!r}.")

    def given(self) -> SpellingOptions:
        """Return the options that were set."""
        values = {name: getattr(self, name) for name in SpellingOptions.__annotations__}
        return cast(SpellingOptions, {name: value for name, value in values.items() if value not in (None, ())})

    def load_all(self, sources: Mapping[str, Any], is_text: IsText = lambda name: False) -> list[Table]:
        """Load several tables. The keys of ``sources``, such as "the numerator", name them in messages.

        If a column that was parsed as numbers turns out to be categorical, its file is read again to get the original
        text.
        """
        tables = [self.load(data, role, is_text) for role, data in sources.items()]
        names = {column_key(name) for table in tables for name in table.converted}
        coded = set()
        for name in names:
            holders = [table for table in tables if name in table]
            if kind_of(name, holders) == "category":
                coded.add(name)
        for index, (role, data) in enumerate(sources.items()):
            if not coded.isdisjoint(map(column_key, tables[index].converted)):
                tables[index] = self.load(data, role, lambda name: is_text(name) or column_key(name) in coded)
        return tables

    def load(self, data: Any, role: str, is_text: IsText = lambda name: False) -> Table:
        """Load one table. In messages, a file is named by its path and anything else by ``role``."""
        if not isinstance(data, str | Path):
            return self._table(as_frame(data, role), role)
        try:
            with limits.within_memory():
                return self._read_file(Path(data), is_text)
        except InputError:
            raise
        except UnicodeError:
            advice = "Save it as UTF-8. Or name its encoding, such as --encoding cp1250."
            raise InputError(f"{data} is not {self.encoding or 'UTF-8'} text. {advice}") from None
        except pd.errors.ParserWarning:
            raise InputError(f"The first row of {data} has more cells than its header has names.") from None
        except (OSError, ValueError, LookupError, EOFError, TypeError, csv.Error, zlib.error) as error:
            reason = str(getattr(error, "strerror", None) or error).strip()
            raise InputError(f"Cannot read {data}: {reason}") from None

    def _table(self, frame: pd.DataFrame, source: object, marks: Marks | None = None) -> Table:
        return Table(
            frame, str(source), marks or Marks(given=self.decimal), day_first=self.day_first, missing=self.missing
        )

    def _read_file(self, path: Path, is_text: IsText) -> Table:
        limits.require_bytes(path, path.stat().st_size)
        name = path.name.lower()
        if path.is_dir() or name.endswith((".parquet", ".pq")):
            from dre_bench.reading.parquet import read_parquet

            return self._table(read_parquet(path), path)
        if name.endswith(".npy"):
            array = np.load(path, mmap_mode="r", allow_pickle=False)
            limits.require_cells(path, rows=len(array), columns=int(np.prod(array.shape[1:])))
            return self._table(as_frame(array, str(path)), path)
        if name.endswith((".xlsx", ".xlsm")):
            from dre_bench.reading.workbook import read_workbook

            table = self._table(read_workbook(path, is_text), path)
        elif name.removesuffix(".gz").endswith(_TEXT):
            table = self._read_text(path, is_text)
        else:
            raise InputError(f"Cannot read {path}: save it as .csv, .tsv, .csv.gz, .xlsx, .parquet or .npy.")
        table.is_typed = True
        return table

    def _read_text(self, path: Path, is_text: IsText) -> Table:
        content = _unpack(path) if path.name.lower().endswith(".gz") else path.read_bytes()
        text = as_text(content, self.encoding, str(path))
        separator = self.separator and _SEPARATOR_NAMES.get(self.separator, self.separator)
        layout = find_layout(text, separator, self.decimal, is_text)
        table = self._table(read_rows(text, layout), path, layout.marks)
        table.converted = [name for index, name in enumerate(layout.names) if name and index not in layout.texts]
        return table


def as_frame(data: Any, source: str) -> pd.DataFrame:
    """Convert to a DataFrame whose column names are strings. An array's columns are named 0, 1, 2, ..."""
    require_unmasked(data, source)
    if isinstance(data, pd.Series):
        data = data.rename(0).to_frame()
    try:
        frame = data if isinstance(data, pd.DataFrame) else pd.DataFrame(np.asarray(data), copy=False)
    except ValueError as error:
        raise InputError(f"{source} is not a table of rows and columns: {error}") from None
    limits.require_cells(source, rows=0, columns=frame.shape[1], most_columns=limits.MOST_FEATURES)
    return frame.rename(columns=str)


def _unpack(path: Path) -> bytes:
    """Decompress a gzip file. Its size is checked first, so that a huge one is refused before it fills the memory."""
    with gzip.open(path) as stream:
        size = stream.seek(limits.MOST_BYTES + 1)
        limits.require_bytes(f"{path}, unpacked,", size)
        stream.seek(0)
        return stream.read()
