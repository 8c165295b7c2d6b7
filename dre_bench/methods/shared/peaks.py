"""Finding a narrow range of one column in which two samples differ.

Greedy trees miss one, because it takes two splits, and the first gains nothing.
"""

from typing import NamedTuple

import numpy as np

from dre_bench.protocol import Array, Sides

_WIDEST_BINS = 30
_LARGEST_SHARE = 0.12  # of the rows; trees find a wider range by themselves


class Peak(NamedTuple):
    z: float  # the difference of the samples' shares in it, in standard errors
    tree: Array  # the nodes of a tree that gives its log ratio inside it, and 0 elsewhere


def strongest_peak(binned: Sides, weights: Sides) -> Peak | None:
    """Scan every narrow range of every column of bins' numbers. Return None if no column has a narrow one."""
    shares = Sides(*(side / side.sum() for side in weights))
    columns = range(binned.numerator.shape[1])
    peaks = (_in_column(column, Sides(*(side[:, column] for side in binned)), shares) for column in columns)
    return max(filter(None, peaks), key=lambda peak: peak.z, default=None)


def _in_column(column: int, bins: Sides, shares: Sides) -> Peak | None:
    numbers = [side.astype(int) for side in bins]
    count = max(side.max() for side in numbers) + 1
    starts = np.arange(count)[:, None]
    stops = np.minimum(starts + np.arange(1, _WIDEST_BINS + 1), count)

    def in_ranges(side: np.ndarray, values: Array) -> Array:
        running = np.r_[0, np.bincount(side, values, count).cumsum()]
        return np.asarray(running[stops] - running[starts])

    inside = Sides(*map(in_ranges, numbers, shares))
    one_row = sum(side @ side for side in shares) / 2  # a typical row's share, which steadies the emptiest ranges
    variance = sum(map(in_ranges, numbers, map(np.square, shares))) + one_row**2
    z = np.abs(inside.numerator - inside.denominator) / np.sqrt(variance)
    z[inside.numerator + inside.denominator > 2 * _LARGEST_SHARE] = 0
    best = np.unravel_index(z.argmax(), z.shape)
    if not z[best] > 0:
        return None
    odds = [(side[best] + one_row) / (1 - side[best]) for side in inside]
    low = best[0] - 0.5 if best[0] > 0 else -np.inf
    high = stops[best] - 0.5 if stops[best] < count else np.inf
    return Peak(float(z[best]), _tree(column, float(low), float(high), float(np.log(odds[0] / odds[1]))))


def _tree(column: int, low: float, high: float, value: float) -> Array:
    """Return nodes as ``Trees`` holds them: whether it is a leaf, its value, column, threshold and two children."""
    outside = [1, 0, 0, 0, 0, 0]
    return np.array(
        [[0, 0, column, low, 1, 2], outside, [0, 0, column, high, 3, 4], [1, value, 0, 0, 0, 0], outside], np.float64
    )
