"""A table of cells with counts, such as a census, as the rows that it stands for."""

from collections.abc import Iterable
from math import prod

import numpy as np

from dre_bench.protocol import Array, InputError
from dre_bench.reading.limits import LEAST_ROWS
from dre_bench.reading.table import Table

_ENOUGH_ROWS, _MOST_ROWS, _ROWS_A_CELL = 20_000, 200_000, 10


def copies_of(counts: Array, exact: bool, source: str) -> tuple[np.ndarray, Array]:
    """How many rows each cell gets, and their sampling weight. A large population is scaled down.

    Unless the weights may make that ``exact``, they are all 1, and the running total is rounded.
    """
    if counts.sum() < LEAST_ROWS:
        raise InputError(
            f"The counts in {source} add up to {counts.sum():.3g}, and at least {LEAST_ROWS} are needed. "
            "If they are shares, multiply them by the size of the population."
        )
    most = np.clip(_ROWS_A_CELL * len(counts), _ENOUGH_ROWS, max(_MOST_ROWS, len(counts)))
    sizes = counts * min(1, most / counts.sum())
    if not exact:
        return np.diff(sizes.cumsum().round(), prepend=0).astype(int), np.ones(len(counts))
    copies = np.ceil(sizes)
    return copies.astype(int), sizes / copies.clip(min=1)


def is_grid(table: Table, names: Iterable[str]) -> bool:
    """Whether it has one row for each of most combinations of its columns' values, as a table of cells does."""
    names = list(names)
    if prod(table[name].nunique(dropna=False) for name in names) > 2 * len(table):
        return False
    return len(set(zip(*(table.labels(name) for name in names), strict=True))) == len(table) <= _ENOUGH_ROWS // 20
