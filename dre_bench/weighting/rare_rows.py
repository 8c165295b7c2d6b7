"""Test whether rare rows, such as those in a tail or with a new label, are more common in one sample.

Rank tests barely notice a few rows, however extreme. These tests count them, and are Fisher's exact test. Under
sampling weights or groups they take effective counts: the counts divided by a design effect, as Rao and Scott's do.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import stats

from dre_bench.common.sampling import Sampling, effective_size
from dre_bench.protocol import Array, Sides

RARE = 0.1  # the largest share of both samples' rows that counts as rare
_SHORTEST_TAIL = 4  # rows; each further tail is twice as long
_LEAST_REPEATS = 10  # a single value is tested if this many rows have it,
_LEAST_REPEATED_SHARE = 0.001  # and this share of them
_NEIGHBOURS = 4  # rows, on each side
_DOUBT = 0.1  # a set of rows counts as fully clustered, unless its groups have well over 1 + this many rows


@dataclass(frozen=True)
class Design:
    """How one sample was drawn."""

    shares: Array  # each row's, summing to 1
    groups: np.ndarray  # each row's, numbered from 0
    masses: Array  # each group's share
    rows: float  # the effective number
    group_size: float  # effective rows for each effective group

    def correlation(self, chosen: np.ndarray) -> float:
        """Estimate the intraclass correlation of being among the ``chosen`` rows. Groups of one row cannot show it."""
        shares = self.shares[chosen]
        share = shares.sum()
        if self.group_size == 1 or not 0 < len(chosen) < len(self.shares):
            return 1.0
        by_group = np.bincount(self.groups[chosen], weights=shares, minlength=len(self.masses))
        with_groups = np.square(by_group - share * self.masses).sum()
        without_groups = (1 - 2 * share) * (shares @ shares) + share**2 / self.rows
        excess = max(with_groups / without_groups - 1, 0)
        return float(min((excess + _DOUBT) / (self.group_size - 1 + _DOUBT), 1))

    def typical_share(self, chosen: np.ndarray) -> float:
        """Return the share of one of these rows, if they are drawn in proportion to their shares."""
        shares = self.shares[chosen]
        return float(shares @ shares / shares.sum()) if len(shares) else 0.0


Designs = tuple[Design, Design]


class _Chosen(NamedTuple):
    """The positions of some rows in one sample."""

    rows: np.ndarray
    with_neighbours: np.ndarray  # those, and the rows whose values are nearest to theirs


class _Counts(NamedTuple):
    """Effective counts of some rows and of all rows, in the sample where they are more common and in the other."""

    more: int
    more_total: int
    fewer: int
    fewer_total: int


def designs_of(samples: Sides, sampling: Sampling) -> Designs:
    shares = sampling.shares(samples)
    groups = sampling.groups or [np.arange(len(side)) for side in samples]
    return _design(shares[0], groups[0]), _design(shares[1], groups[1])


def _design(shares: Array, groups: np.ndarray) -> Design:
    _, numbers = np.unique(groups, return_inverse=True)
    masses = np.asarray(np.bincount(numbers, weights=shares), np.float64)
    rows = effective_size(shares)
    group_size = max(rows / effective_size(masses), 1) if len(masses) < len(shares) else 1
    return Design(shares=shares, groups=numbers, masses=masses, rows=rows, group_size=group_size)


class _Ordered:
    """One sample's values of a column, in rising order."""

    def __init__(self, values: Array) -> None:
        self.order = np.argsort(values)
        self.rising = values[self.order]

    def between(self, low: float, high: float) -> _Chosen:
        """Choose the rows from ``low`` to ``high``, both included."""
        start = int(self.rising.searchsorted(low, "left"))
        stop = int(self.rising.searchsorted(high, "right"))
        wider = slice(max(start - _NEIGHBOURS, 0), stop + _NEIGHBOURS)
        return _Chosen(rows=self.order[start:stop], with_neighbours=self.order[wider])


def value_p_value(values: Sides, value: float, designs: Designs) -> float:
    """Test the share of the rows that have this value, in a column without an order."""
    by_side = [np.flatnonzero(side == value) for side in values]
    chosen = [_Chosen(rows=rows, with_neighbours=rows) for rows in by_side]
    return _fisher([_counts(chosen, designs)])[0]


def repeated_value_p_values(values: Sides, designs: Designs) -> list[float]:
    """Test the share of each value that many rows have, such as a code or a default."""
    distinct, repeats = np.unique(np.concatenate(values), return_counts=True)
    rows = repeats.sum()
    least = max(_LEAST_REPEATS, _LEAST_REPEATED_SHARE * rows)
    tested = distinct[(least <= repeats) & (repeats <= RARE * rows)]
    return _range_p_values(values, [(value, value) for value in tested], designs)


def tail_p_values(values: Sides, designs: Designs) -> list[float]:
    """Test the shares of the lowest and of the highest 4, 8, 16, ... rows of both samples together."""
    joined = np.concatenate(values)
    lower = [(-np.inf, end) for end in _ends_of_lower_tails(joined)]
    upper = [(-end, np.inf) for end in _ends_of_lower_tails(-joined)]
    return _range_p_values(values, lower + upper, designs)


def _ends_of_lower_tails(values: Array) -> Array:
    rising = np.sort(values)
    longest = RARE * len(rising)
    lengths = _SHORTEST_TAIL * 2 ** np.arange(int(np.log2(len(rising))))
    ends = np.unique(rising[lengths[lengths <= longest] - 1])
    # A tail takes in every row that ties with its last, and may then be too long.
    return ends[rising.searchsorted(ends, "right") <= longest]


def _range_p_values(values: Sides, ranges: list[tuple[float, float]], designs: Designs) -> list[float]:
    if not ranges:
        return []
    sides = [_Ordered(side) for side in values]
    tables = [_counts([side.between(low, high) for side in sides], designs) for low, high in ranges]
    return _fisher(tables)


def _counts(chosen: list[_Chosen], designs: Designs) -> _Counts:
    """Count the chosen rows of each sample, as if all rows were independent and of equal weight."""
    shares = [design.shares[side.rows].sum() for design, side in zip(designs, chosen, strict=True)]
    more = int(shares[1] > shares[0])
    # The sample with fewer such rows may have too few to show that they cluster.
    correlation = designs[more].correlation(chosen[more].rows)
    counts = []
    for side in (more, 1 - more):
        design = designs[side]
        # A sample may lack such rows only because it was drawn thinly there, which the neighbours' weights show.
        row_share = max(1 / design.rows, design.typical_share(chosen[side].with_neighbours))
        design_effect = 1 + correlation * (design.group_size - 1)
        total = max(round(1 / (row_share * design_effect)), 1)
        counts += [round(shares[side] * total), total]
    return _Counts(*counts)


def _fisher(tables: list[_Counts]) -> list[float]:
    """Return the two-sided p-value of each table: twice the one-sided one."""
    more, more_total, fewer, fewer_total = np.transpose(tables)
    one_sided = stats.hypergeom.sf(more - 1, more_total + fewer_total, more + fewer, more_total)
    return [min(1.0, 2 * float(p_value)) for p_value in one_sided]
