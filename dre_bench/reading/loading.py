"""A file, array or frame as a table, within stated limits."""

import csv
import gzip
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict, cast

import numpy as np
import pandas as pd

from dre_bench.protocol import InputError
from dre_bench.reading import limits
from dre_bench.reading.delimited import as_text, find_layout, read_rows
from dre_bench.reading.numerals import Marks
from dre_bench.reading.table import Table

_TEXT = (".csv", ".tsv", ".tab", ".txt")
_SPELLED = {"tab": "\t", "\\t": "\t", "space": " "}


class SpellingOptions(TypedDict, total=False):
    """The fields of ``Spelling``, as mypy needs them for ``**``."""

    encoding: str | None
    decimal: str | None
    separator: str | None
    day_first: bool | None


@dataclass(frozen=True, kw_only=True)
class Spelling:
    """What a file may leave open."""

    encoding: str | None = None
    decimal: str | None = None
    separator: str | None = None
    day_first: bool | None = None

    def __post_init__(self) -> None:
        if self.decimal not in (None, ".", ","):
            raise InputError(f"The decimal mark must be . or , and not {self.decimal!r}.")
        if self.separator is not None and len(_SPELLED.get(self.separator, self.separator)) != 1:
            raise InputError(f"The separator must be one character, `tab` or `space`, and not {self.separator!r}.")

    def given(self) -> SpellingOptions:
        values = {name: getattr(self, name) for name in SpellingOptions.__annotations__}
        return cast(SpellingOptions, {name: value for name, value in values.items() if value is not None})

    def load(self, data: Any, role: str, is_text: Callable[[str], bool] = lambda name: False) -> Table:
        """In a file, columns for which ``is_text`` holds keep their spelling, leading zeros included."""
        if not isinstance(data, str | Path):
            return Table(as_frame(data, role), role, Marks(self.decimal), self.day_first)
        try:
            frame, marks = self._read_file(Path(data), is_text)
        except InputError:
            raise
        except UnicodeError:
            raise InputError(
                f"{data} is not {self.encoding or 'UTF-8'} text. Name its encoding, such as --encoding cp1250."
            ) from None
        except pd.errors.ParserWarning:
            raise InputError(f"The first row of {data} has more cells than its header has names.") from None
        except (OSError, ValueError, LookupError, EOFError, TypeError, csv.Error, zlib.error) as error:
            raise InputError(f"Cannot read {data}: {str(getattr(error, 'strerror', None) or error).strip()}") from None
        return Table(frame, str(data), marks, self.day_first)

    def _read_file(self, path: Path, is_text: Callable[[str], bool]) -> tuple[pd.DataFrame, Marks]:
        limits.require_bytes(path, path.stat().st_size)
        name, marks = path.name.lower(), Marks(self.decimal)
        if path.is_dir() or name.endswith((".parquet", ".pq")):
            return _read_parquet(path), marks
        if name.endswith(".npy"):
            array = np.load(path, mmap_mode="r", allow_pickle=False)
            limits.require_cells(path, len(array), int(np.prod(array.shape[1:])))
            return as_frame(array, str(path)), marks
        if name.endswith((".xlsx", ".xlsm")):
            from dre_bench.reading.workbook import read_workbook

            return _without_blank_rows(read_workbook(path, is_text)), marks
        if not name.removesuffix(".gz").endswith(_TEXT):
            raise InputError(f"Cannot read {path}: save it as .csv, .tsv, .csv.gz, .xlsx, .parquet or .npy.")
        text = as_text(_unpack(path) if name.endswith(".gz") else path.read_bytes(), self.encoding, str(path))
        layout = find_layout(text, self.separator and _SPELLED.get(self.separator, self.separator), self.decimal)
        limits.require_cells(path, 0, len(layout.names))
        frame = read_rows(text, layout, limits.MOST_CELLS // len(layout.names) + 1, is_text)
        limits.require_cells(path, *frame.shape)
        return _without_blank_rows(frame), layout.marks


def as_frame(data: Any, source: str) -> pd.DataFrame:
    """An array's columns are named 0, 1, 2, ..."""
    if isinstance(data, pd.Series):
        data = data.rename(0).to_frame()
    try:
        frame = data if isinstance(data, pd.DataFrame) else pd.DataFrame(np.asarray(data), copy=False)
    except ValueError as error:
        raise InputError(f"{source} is not a table of rows and columns: {error}") from None
    return frame.rename(columns=str)


def _unpack(path: Path) -> bytes:
    """It is measured first, so that a small archive of a huge file takes no memory."""
    with gzip.open(path) as stream:
        limits.require_bytes(f"{path}, unpacked,", stream.seek(limits.MOST_BYTES + 1))
        stream.seek(0)
        return stream.read()


def _read_parquet(path: Path) -> pd.DataFrame:
    from pyarrow import default_memory_pool
    from pyarrow.dataset import dataset

    files = dataset(path, format="parquet", partitioning="hive")
    if not files.files:
        raise InputError(f"{path} is a folder with no Parquet files in it.")
    limits.require_cells(path, files.count_rows(), len(files.schema))
    frame = files.to_table().to_pandas(split_blocks=True, self_destruct=True)
    default_memory_pool().release_unused()  # its buffers are as large as the table again
    # Unnamed whole numbers are only what is left of the positions of rows.
    if any(frame.index.names) or frame.index.dtype.kind not in "iu":
        levels = [name or "" for name in frame.index.names]
        frame = frame if set(levels) <= set(frame.columns) else frame.reset_index(names=levels)
    return as_frame(frame.reset_index(drop=True), str(path))


def _without_blank_rows(frame: pd.DataFrame) -> pd.DataFrame:
    filled = frame.notna().any(axis=1)
    if frame.shape[1] == 1:  # here a blank line amid the data may be an empty cell, so it stays
        filled = filled.cummax() & filled[::-1].cummax()
    return frame if filled.all() else frame[filled].reset_index(drop=True)
