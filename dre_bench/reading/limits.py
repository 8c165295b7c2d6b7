"""Limits on the size of a table."""

from collections.abc import Iterator
from contextlib import contextmanager

from dre_bench.protocol import InputError

LEAST_ROWS = 10
MOST_BYTES = 2 * 1024**3
MOST_COLUMNS = 2_000  # of a file
MOST_FEATURES = 10_000  # columns of a table in memory
MOST_CELLS = 100_000_000


def require_bytes(source: object, size: int) -> None:
    if size > MOST_BYTES:
        raise InputError(f"{source} is over the limit of {MOST_BYTES // 1024**3} GiB. Take a sample of its rows.")


def require_cells(source: object, rows: int, columns: int, most_columns: int | None = None) -> None:
    most_columns = most_columns or MOST_COLUMNS
    if columns > most_columns or rows * columns > MOST_CELLS:
        raise InputError(f"{source} is over the limit of {most_columns:,} columns or {MOST_CELLS:,} cells.")


@contextmanager
def within_memory() -> Iterator[None]:
    """Turn a MemoryError into an InputError that says what to do."""
    try:
        yield
    except MemoryError:
        raise InputError("These tables do not fit in the memory that is free. Take fewer rows or columns.") from None
