"""Limits on a dataset's size, which are checked once, when it is made."""

MOST_NUMBERS = 2**30  # 8 GiB
MOST_DENSE_COLUMNS = 10_000


def require_room(rows: int, columns: int, *, dense: bool = False) -> None:
    """Refuse a dataset whose draw would take too much memory.

    ``rows`` counts both samples, for training and testing. ``dense`` says that a distribution holds a full covariance.
    """
    if rows * columns > MOST_NUMBERS:
        raise ValueError(
            f"a draw would hold {rows:,} rows of {columns:,} columns, and the limit is {MOST_NUMBERS:,} numbers (8 GiB)"
        )
    if dense and columns > MOST_DENSE_COLUMNS:
        raise ValueError(
            f"its covariance would be a dense matrix of {columns:,} columns, and the limit is {MOST_DENSE_COLUMNS:,}"
        )
