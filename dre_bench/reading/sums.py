"""Measure how well rows agree with the sums or means of blocks of other rows."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from dre_bench.protocol import Array

_MOST_PATTERNS = 20  # of filled and blank keys, which keeps a long table quick
_MOST_DECIMALS = 12
_SLACK = 1e-3  # the share by which a sum may be off, since its terms may have been rounded or suppressed
_FAR_BEYOND = 10  # times the largest number of the data
_BLANK, _SHARED, _SPANNED = range(3)  # what a suspect's key says of its block


class Key(NamedTuple):
    """A column of labels."""

    codes: np.ndarray  # -1 where it is blank
    spans: np.ndarray  # marks the rows whose label, such as "Total", stands for all the others


class _Blocks(NamedTuple):
    of_data: np.ndarray  # the block that each row of data belongs to, or -1 for none
    of_suspects: np.ndarray  # the block that each suspect may summarise, or -1 for none


def chances(
    numbers: Sequence[Array], keys: Mapping[str, Key], suspects: np.ndarray, *, means: bool = True, loose: bool = False
) -> Array:
    """Return, for each row, the rough chance that a row of data would agree with a block as well as it does.

    A row agrees if at least half of its numbers are the block's sums or means. The result is infinite for a row that
    agrees with no block. Only the ``suspects`` are judged, and the other rows make up the blocks.
    ``loose`` allows any sum to be slightly off, as those of published tables are.
    """
    best = np.full(len(suspects), np.inf)
    if suspects.all() or not suspects.any():
        return best
    columns = [_Column(values, suspects) for values in numbers]
    for blocks in _blocks(keys, suspects):
        by_column = np.empty((len(columns), suspects.sum()))
        for index, column in enumerate(columns):
            by_column[index] = column.chances(blocks, means=means, loose=loose)
        is_right = np.isfinite(by_column)
        right = is_right.sum(0)
        wrong = np.isinf(by_column).sum(0)
        joint = by_column.prod(0, where=is_right) * (1 + wrong)
        agrees = right >= np.maximum(wrong, 1)
        best[suspects] = np.minimum(best[suspects], np.where(agrees, joint, np.inf))
    return best


def _blocks(keys: Mapping[str, Key], suspects: np.ndarray) -> Iterator[_Blocks]:
    """Yield what a suspect may summarise: all rows, the run above or below it, and the rows that share its keys."""
    data = ~suspects
    yield _Blocks(np.zeros(data.sum(), int), np.zeros(suspects.sum(), int))

    starts_run = data & np.append(True, suspects[:-1])
    runs = np.cumsum(starts_run) - 1
    yield _Blocks(runs[data], runs[suspects])
    yield _Blocks(runs[data], runs[suspects] + 1)

    if not keys:
        return
    codes = np.column_stack([key.codes for key in keys.values()])
    spans = np.column_stack([key.spans for key in keys.values()])
    roles = np.where(codes[suspects] >= 0, _SHARED, _BLANK)
    roles[spans[suspects]] = _SPANNED
    patterns = _groups(roles)
    for pattern in np.argsort(-np.bincount(patterns))[:_MOST_PATTERNS]:
        has_pattern = patterns == pattern
        role = roles[has_pattern.argmax()]
        groups = _groups(codes[:, role == _SHARED])
        is_spanned = (codes[:, role == _SPANNED] >= 0).all(1)
        yield _Blocks(np.where(is_spanned, groups, -1)[data], np.where(has_pattern, groups[suspects], -1))


def _groups(codes: np.ndarray) -> np.ndarray:
    """Give equal rows of a matrix of codes one number, counting from 0."""
    groups = np.zeros(len(codes), np.int64)
    for column in codes.T:
        groups, _ = pd.factorize(groups * (column.max() + 2) + column)
    return groups


class _Column:
    """One column's numbers, split into the suspects' cells and the data."""

    def __init__(self, values: Array, suspects: np.ndarray) -> None:
        precision = 1e-6 if values.dtype == np.float32 else 1e-12
        values = np.where(np.isfinite(values), values, np.nan).astype(np.float64)
        self.cells = values[suspects]
        self.data = values[~suspects]
        self.unit = np.maximum(_last_place(self.cells), precision * np.abs(self.cells))
        self.largest = np.nanmax(np.abs(self.data), initial=0)
        ordered = np.sort(self.data)
        alike = np.searchsorted(ordered, self.cells, side="right") - np.searchsorted(ordered, self.cells)
        self.share_alike = alike / len(self.data)
        distinct = np.unique(ordered[~np.isnan(ordered)])
        tail = (len(distinct) + 5) // 10
        self.usual_width = distinct[-1 - tail] - distinct[tail] if len(distinct) else 0.0

    @np.errstate(all="ignore")
    def chances(self, blocks: _Blocks, *, means: bool, loose: bool) -> Array:
        """Return each cell's chance of agreeing so well: infinite if it disagrees, and NaN if there is no telling."""
        is_known = (blocks.of_data >= 0) & ~np.isnan(self.data)
        terms = self.data[is_known]
        length = max(blocks.of_data.max(), blocks.of_suspects.max()) + 2  # the last block, at -1, is empty

        def block_sum(values: np.ndarray | None) -> np.ndarray:
            sums = np.bincount(blocks.of_data[is_known], weights=values, minlength=length)
            return np.asarray(sums[blocks.of_suspects])

        count = block_sum(None)
        total = block_sum(terms)
        mean = total / count
        spread = np.sqrt(np.maximum(block_sum(terms**2) / count - mean**2, 0))
        spread = np.minimum(spread, self.usual_width)  # an outlier must not make a rounded mean look precise

        size = np.abs(self.cells)
        error = np.abs(self.cells - total)
        slack = _SLACK * np.abs(total)
        if not loose:  # the largest firm can be about as large as the rest, so it may be off only by rounding
            rounding = np.minimum(slack, self.unit * np.sqrt(count))
            slack = np.where(size > _FAR_BEYOND * self.largest, slack, rounding)
        is_sum = error <= self.unit / 2 + slack
        # A sum is more telling the further it exceeds the data, and the sum of one number tells nothing.
        closeness = np.maximum(2 * error, self.unit) / np.maximum(size, spread)
        sum_chance = closeness * np.minimum(self.largest / size, 1) ** 2
        sum_chance = np.where(block_sum(terms != 0) > 1, sum_chance, 1)

        is_mean = np.abs(self.cells - mean) <= 0.6 * self.unit
        mean_chance = np.where(spread > 1e-6 * size, self.unit / spread, 1)

        chance = np.where(is_sum, sum_chance, mean_chance)
        chance = np.fmin(np.maximum(chance, self.share_alike), 1)
        chance = np.where(is_sum | (is_mean & means), chance, np.inf)
        return np.where(np.isnan(self.cells) | (count == 0), np.nan, chance)


@np.errstate(over="ignore", invalid="ignore")
def _last_place(cells: Array) -> Array:
    """Return the value of each cell's last decimal place, such as 0.01 for 3.25."""
    unit = np.full(len(cells), 10.0**-_MOST_DECIMALS)
    is_open = ~np.isnan(cells)
    for places in range(_MOST_DECIMALS):
        ends_here = is_open & (np.abs(cells.round(places) - cells) <= 1e-14 * np.abs(cells))
        unit[ends_here] = 10.0**-places
        is_open &= ~ends_here
        if not is_open.any():
            break
    return unit
