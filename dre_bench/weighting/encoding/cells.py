"""Expand a table of counts, such as a census table, into rows."""

from collections.abc import Iterable
from math import prod

import numpy as np

from dre_bench.protocol import Array, InputError
from dre_bench.reading.limits import LEAST_ROWS
from dre_bench.reading.table import Table

_ENOUGH_ROWS = 20_000
_MOST_ROWS = 200_000
_ROWS_A_CELL = 10
_MOST_IN_GRID = 1000  # rows


def copies_of(counts: Array, exact: bool, source: str) -> tuple[np.ndarray, Array]:
    """Return how many copies to make of each cell, and the sampling weight of each copy.

    A large population is scaled down. If ``exact``, the weights correct for rounding the copies to whole numbers.
    Otherwise all weights are 1, and the cumulative count is rounded so that errors do not add up.
    """
    if counts.sum() < LEAST_ROWS:
        found = f"The counts in {source} add up to {counts.sum():.3g}, and at least {LEAST_ROWS} are needed."
        raise InputError(f"{found} If they are shares, multiply them by the size of the population.")
    most = np.clip(_ROWS_A_CELL * len(counts), _ENOUGH_ROWS, max(_MOST_ROWS, len(counts)))
    sizes = counts * min(1, most / counts.sum())
    if not exact:
        rounded = np.diff(sizes.cumsum().round(), prepend=0)
        return rounded.astype(int), np.ones(len(counts))
    copies = np.ceil(sizes)
    return copies.astype(int), sizes / copies.clip(min=1)


def cell_order(table: Table, names: Iterable[str], *numbers: Array) -> np.ndarray:
    """Return the positions of the cells, sorted by their values, so that a file's order cannot change the weights."""
    labels = [table.labels(name) for name in names]
    return np.lexsort([*numbers, *reversed(labels)])


def is_grid(table: Table, names: Iterable[str]) -> bool:
    """Return whether the table looks like one of counts: small, with one row for most combinations of its values."""
    names = list(names)
    combinations = prod(table[name].nunique(dropna=False) for name in names)
    if combinations > 2 * len(table) or len(table) > _MOST_IN_GRID:
        return False
    distinct = set(zip(*(table.labels(name) for name in names), strict=True))
    return len(distinct) == len(table)
