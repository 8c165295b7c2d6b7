"""Spreading ties: the step that lets a method which assumes a density fit columns whose values repeat.

Each value of such a column gets an interval of its own, as wide as its share of the pooled rows. Both samples' rows are
spread over it in the same way, so the ratio anywhere in the interval is the ratio at the value.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from dre_bench.methods.shared.base import ScaledMethod, Scaler, draw_seed
from dre_bench.protocol import Array, Sides, later

# A column has many ties if one value fills this many rows of a sample, and this share of them.
_LEAST_ROWS = 5
_LEAST_SHARE = 0.02
_NEAR = 0.01  # of the gap to the next value; a new value that is nearer than this may be the old one, rounded otherwise
_GRID = np.linspace(-7, 7, 1401)  # in standard deviations

Knots = tuple[Array, Array]  # rising values, and their scores


def tied_columns(samples: Sides) -> list[int]:
    """Return the columns that have many ties. If there are none, spreading ties changes nothing.

    Ties are counted within each sample, because paired data has every value in both. A constant column is left out.
    """
    tied = []
    for index, sides in enumerate(zip(samples.numerator.T, samples.denominator.T, strict=True)):
        if any(map(_has_many_ties, sides)) and np.ptp(np.concatenate(sides)) > 0:
            tied.append(index)
    return tied


def _has_many_ties(column: Array) -> bool:
    _, counts = np.unique(column, return_counts=True)
    return bool(counts.max() >= max(_LEAST_ROWS, _LEAST_SHARE * len(column)))


@dataclass(frozen=True)
class TieScaler(Scaler):
    """Puts each value of a tied column at the middle of its interval, and then scales all columns."""

    knots: Mapping[int, Knots] = field(default_factory=dict)  # by column

    def __call__(self, x: Array) -> Array:
        scores = x.astype(np.float64)
        for index, (values, their_scores) in self.knots.items():
            scores[:, index] = np.interp(x[:, index], values, their_scores)
        return super().__call__(scores)


@dataclass(frozen=True, kw_only=True)
class DensityMethod(ScaledMethod):
    """A method that assumes that both samples have a density, and so has their ties spread before it sees them."""

    spread_ties: bool = later(old=False, default=True)

    def scaled(self, samples: Sides, rng: np.random.Generator) -> tuple[Sides, Scaler]:
        columns = tied_columns(samples) if self.spread_ties else []
        if not columns:
            return super().scaled(samples, rng)
        spread = Sides(*(side.astype(np.float64) for side in samples))
        # A stream of its own. If the rows were drawn with the fit's seed, its numbers would depend on them.
        own_rng = np.random.default_rng(draw_seed(rng))
        knots = {}
        for index in columns:
            column = Sides(*(side[:, index] for side in spread))
            scores, knots[index] = _spread(column, own_rng)
            spread.numerator[:, index] = scores.numerator
            spread.denominator[:, index] = scores.denominator
        scaled, scaler = super().scaled(spread, rng)
        return scaled, TieScaler(center=scaler.center, scale=scaler.scale, knots=knots)


def _spread(column: Sides, rng: np.random.Generator) -> tuple[Sides, Knots]:
    """Return a score for each row of one column, with ties broken at random, and the knots that map new rows."""
    pooled = np.concatenate(column)
    values, codes, counts = np.unique(pooled, return_inverse=True, return_counts=True)
    starts = counts.cumsum() - counts
    score_of_rank = _score_of_rank(column)
    scores = []
    for own_codes in np.split(codes, [len(column.numerator)]):
        places = _places_among_ties(own_codes, rng)
        ranks = starts[own_codes] + places * counts[own_codes]
        scores.append(score_of_rank(ranks))
    knot_values, knot_ranks = _knots(values, starts, counts)
    return Sides(*scores), (knot_values, score_of_rank(knot_ranks))


def _places_among_ties(codes: np.ndarray, rng: np.random.Generator) -> Array:
    """Space the rows of each value evenly over (0, 1), in random order. Independent draws would add more noise."""
    order = np.lexsort((rng.random(len(codes)), codes))
    counts = np.bincount(codes)
    starts = counts.cumsum() - counts
    positions = np.argsort(order) - starts[codes]
    return np.asarray((positions + 0.5) / counts[codes])


def _score_of_rank(column: Sides) -> Callable[[Array], Array]:
    """Return the map from pooled ranks to the quantiles of a mixture of two normals, one at each sample's mean.

    For samples that overlap these are close to normal scores. Those would erase the distance between samples that do not.
    """
    from scipy.special import ndtr

    means = [side.mean() for side in column]
    spreads = _spreads(column)
    normals = list(zip(means, spreads, strict=True))
    scores = np.sort(np.concatenate([mean + spread * _GRID for mean, spread in normals]))
    ranks = np.zeros(len(scores))
    for side, (mean, spread) in zip(column, normals, strict=True):
        ranks += len(side) * ndtr((scores - mean) / spread)
    return partial(np.interp, xp=ranks, fp=scores)


def _spreads(column: Sides) -> list[float]:
    step = np.diff(np.unique(np.concatenate(column))).min()
    variances = [side.var() + step**2 / 12 for side in column]
    return [np.sqrt(np.mean(variances))] * 2


def _knots(values: Array, starts: np.ndarray, counts: np.ndarray) -> tuple[Array, Array]:
    """Return values and ranks, between which the ranks of new values are interpolated.

    A fitted value has the middle rank of its ties. A new value lies between the last row of the value below it and the
    first of the one above, so that a small amount is not taken for the 0 of a column that is mostly 0.
    """
    margins = _NEAR * np.diff(values)
    is_repeated = counts > 1
    just_above = (values[:-1] + margins)[is_repeated[:-1]]
    last_ranks = (starts + counts - 0.5)[:-1][is_repeated[:-1]]
    just_below = (values[1:] - margins)[is_repeated[1:]]
    first_ranks = (starts + 0.5)[1:][is_repeated[1:]]
    knot_values = np.concatenate([values, just_above, just_below])
    knot_ranks = np.concatenate([starts + counts / 2, last_ranks, first_ranks])
    # Where values are too close for a margin, this keeps the fitted value's own knot.
    rising, kept = np.unique(knot_values, return_index=True)
    return rising, knot_ranks[kept]
