"""Ranks of a column in the pooled sample, with ties broken at random.

Each value has an interval of ranks, as wide as the weight of its rows. Both samples' rows are spread over it in the
same way, so the ratio anywhere in the interval is the ratio at the value.
"""

from typing import NamedTuple

import numpy as np

from dre_bench.protocol import Array, Sides

_NEAR = 0.01  # of the gap to the next value; a new value that is nearer than this may be the old one, rounded otherwise


class Ranks(NamedTuple):
    """Ranks run from 0 to the rows' total weight. A new row's is interpolated between the knots."""

    of_rows: Sides
    knot_values: Array
    knot_ranks: Array  # (places, values)


def pooled_ranks(column: Sides, weights: Array, knot_places: Array, rng: np.random.Generator) -> Ranks:
    """Rank one column of both samples. ``weights`` has the numerator's rows first.

    The knots put a fitted value at each of ``knot_places``, which run from 0 at its first tied row to 1 at its last.
    """
    values, codes, counts = np.unique(np.concatenate(column), return_inverse=True, return_counts=True)
    widths = np.asarray(np.bincount(codes, weights), np.float64)
    starts = widths.cumsum() - widths
    ends_of_sides = [len(column.numerator)]
    of_rows = []
    for own_codes, own_weights in zip(np.split(codes, ends_of_sides), np.split(weights, ends_of_sides), strict=True):
        places = _places_among_ties(own_codes, own_weights, rng)
        of_rows.append(starts[own_codes] + places * widths[own_codes])
    return Ranks(Sides(*of_rows), *_knots(values, starts, widths, counts, knot_places))


def _places_among_ties(codes: np.ndarray, weights: Array, rng: np.random.Generator) -> Array:
    """Lay the rows of each value end to end over (0, 1), in random order. Independent draws would add more noise."""
    order = np.lexsort((rng.random(len(codes)), codes))
    middles = np.empty(len(codes))
    middles[order] = weights[order].cumsum() - weights[order] / 2
    totals = np.bincount(codes, weights)
    starts = totals.cumsum() - totals
    places = (middles - starts[codes]) / totals[codes]
    return np.asarray(places.clip(0, 1))  # rounding can swamp a tiny weight


def _knots(values: Array, starts: Array, widths: Array, counts: np.ndarray, places: Array) -> tuple[Array, Array]:
    """Return rising values and their ranks.

    A new value lies between the last row of the value below it and the first of the one above, so that a small amount
    is not taken for the 0 of a column that is mostly 0.
    """
    margins = _NEAR * np.diff(values)
    half_row = widths / counts / 2
    first = starts + half_row
    last = starts + widths - half_row
    is_repeated = counts > 1
    just_above = (values[:-1] + margins)[is_repeated[:-1]]
    just_below = (values[1:] - margins)[is_repeated[1:]]
    knot_values = np.concatenate([values, just_above, just_below])
    own_ranks = first + places[:, None] * (last - first)
    edge_ranks = np.concatenate([last[:-1][is_repeated[:-1]], first[1:][is_repeated[1:]]])
    knot_ranks = np.hstack([own_ranks, np.tile(edge_ranks, (len(places), 1))])
    # Where values are too close for a margin, this keeps the fitted value's own knot.
    rising, kept = np.unique(knot_values, return_index=True)
    return rising, knot_ranks[:, kept]
