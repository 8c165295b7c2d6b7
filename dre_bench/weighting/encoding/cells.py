"""Expand a table of counts, such as a census table, into rows."""

from collections.abc import Iterable
from math import prod

import numpy as np

from dre_bench.protocol import Array, InputError
from dre_bench.reading.limits import LEAST_ROWS
from dre_bench.reading.table import Remarks, Table

_ENOUGH_ROWS = 20_000
_MOST_ROWS = 200_000
_ROWS_A_CELL = 10
_MOST_IN_GRID = 1000  # rows


def are_shares(counts: Array) -> bool:
    """Return whether some count is not a whole number, by more than the error of floating point."""
    return not np.allclose(counts, counts.round(), rtol=1e-12, atol=0)


def units_counted(counts: Array, total: float, source: str, remarks: Remarks) -> float:
    """Return the size of the sample that a table counts, which is infinite if it holds a population's shares."""
    if are_shares(counts):
        return np.inf
    if abs(total - 100) <= 2:  # rounded percentages need not add up exactly
        found = f"The counts in {source} add up to {total:.0f}, and are taken as a sample of that size."
        remarks.note(f"{found} If they are a population's percentages, divide them by 100.")
    return total


def copies_of(counts: Array, exact: bool, source: str) -> tuple[np.ndarray, Array]:
    """Return how many copies to make of each cell, and the sampling weight of each copy.

    A large population is scaled down, and shares are scaled to the same size. If ``exact``, the weights correct for
    rounding the copies to whole numbers. Otherwise all weights are 1, and the cumulative count is rounded so that
    errors do not add up.
    """
    total = counts.sum()
    most = np.clip(_ROWS_A_CELL * len(counts), _ENOUGH_ROWS, max(_MOST_ROWS, len(counts)))
    is_scaled = are_shares(counts) or total > most
    sizes = counts * (most / total) if is_scaled else counts.round()
    if sizes.sum() < LEAST_ROWS:
        raise InputError(f"The counts in {source} add up to {total:.3g}, and at least {LEAST_ROWS} are needed.")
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
