"""How large a table may be."""

from dre_bench.protocol import InputError

LEAST_ROWS = 10
MOST_BYTES = 2 * 1024**3
MOST_COLUMNS = 2_000
MOST_CELLS = 100_000_000


def require_bytes(source: object, size: int) -> None:
    if size > MOST_BYTES:
        raise InputError(f"{source} is over the limit of {MOST_BYTES // 1024**3} GiB. Take a sample of its rows.")


def require_cells(source: object, rows: int, columns: int) -> None:
    if columns > MOST_COLUMNS or rows * columns > MOST_CELLS:
        raise InputError(f"{source} is over the limit of {MOST_COLUMNS:,} columns or {MOST_CELLS:,} cells.")
