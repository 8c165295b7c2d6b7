"""Spreading ties: the step that lets a method which assumes a density fit columns whose values repeat.

Each value of such a column gets an interval of its own, as wide as its share of the pooled rows. Both samples' rows are
spread over it in the same way, so the ratio anywhere in the interval is the ratio at the value.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

import numpy as np

from dre_bench.methods.shared.base import ScaledMethod, Scaler, draw_seed
from dre_bench.protocol import Array, Sides, later

# A column has many ties if one value fills this many rows of a sample, and this share of them.
_LEAST_ROWS = 5
_LEAST_SHARE = 0.02
_NEAR = 0.01  # of the gap to the next value; a new value that is nearer than this may be the old one, rounded otherwise
_GRID = np.linspace(-7, 7, 1401)  # in standard deviations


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


class Knots(NamedTuple):
    """The points between which one column's map is linear."""

    values: Array  # rising
    scores: Array  # (readings, values)


@dataclass(frozen=True)
class TieScaler(Scaler):
    """Puts each value of a tied column at a fixed place in its interval, and then scales all columns.

    Each reading has other places. A model's log ratio is its mean over the readings.
    """

    knots: Mapping[int, Knots] = field(default_factory=dict)  # by column
    readings: int = 1

    def __call__(self, x: Array, reading: int = 0) -> Array:
        placed = x.astype(np.float64)
        for index, knots in self.knots.items():
            placed[:, index] = np.interp(x[:, index], knots.values, knots.scores[reading])
        return super().__call__(placed)

    def read(self, function: Callable[[Array], Array], x: Array) -> Array:
        log_ratios = [function(self(x, reading)) for reading in range(self.readings)]
        return np.asarray(np.mean(log_ratios, axis=0))


@dataclass(frozen=True, kw_only=True)
class DensityMethod(ScaledMethod):
    """A method that assumes that both samples have a density, and so has their ties spread before it sees them."""

    spread_ties: bool = later(old=False, default=True)

    # The places in a value's interval that a prediction averages. One is the middle, and a row that is in the middle in
    # many columns is unlike any that the method was fitted to.
    tie_readings: ClassVar[int] = 4

    def scaled(self, samples: Sides, rng: np.random.Generator) -> tuple[Sides, Scaler]:
        columns = tied_columns(samples) if self.spread_ties else []
        if not columns:
            return super().scaled(samples, rng)
        # A stream of its own. If the rows were drawn with the fit's seed, its numbers would depend on them.
        own_rng = np.random.default_rng(draw_seed(rng))
        spread = Sides(*(side.astype(np.float64) for side in samples))
        even_places = (np.arange(self.tie_readings) + 0.5) / self.tie_readings
        knots = {}
        for index in columns:
            column = Sides(*(side[:, index] for side in spread))
            reading_places = own_rng.permutation(even_places)
            scores, knots[index] = _spread(column, reading_places, own_rng)
            spread.numerator[:, index] = scores.numerator
            spread.denominator[:, index] = scores.denominator
        scaled, scaler = super().scaled(spread, rng)
        return scaled, TieScaler(center=scaler.center, scale=scaler.scale, knots=knots, readings=self.tie_readings)


def _spread(column: Sides, reading_places: Array, rng: np.random.Generator) -> tuple[Sides, Knots]:
    """Return a score for each row of one column, with ties broken at random, and the knots that map new rows."""
    values, codes, counts = np.unique(np.concatenate(column), return_inverse=True, return_counts=True)
    starts = counts.cumsum() - counts
    score_of_rank = _score_of_rank(column, step=np.diff(values).min())
    scores = []
    for own_codes in np.split(codes, [len(column.numerator)]):
        places = _places_among_ties(own_codes, rng)
        ranks = starts[own_codes] + places * counts[own_codes]
        scores.append(score_of_rank(ranks))
    knot_values, knot_ranks = _knots(values, counts, reading_places)
    return Sides(*scores), Knots(knot_values, score_of_rank(knot_ranks))


def _places_among_ties(codes: np.ndarray, rng: np.random.Generator) -> Array:
    """Space the rows of each value evenly over (0, 1), in random order. Independent draws would add more noise."""
    order = np.lexsort((rng.random(len(codes)), codes))
    counts = np.bincount(codes)
    starts = counts.cumsum() - counts
    positions = np.argsort(order) - starts[codes]
    return np.asarray((positions + 0.5) / counts[codes])


def _score_of_rank(column: Sides, step: float) -> Callable[[Array], Array]:
    """Return the map from pooled ranks to the quantiles of a mixture of two normals, one at each sample's mean.

    For samples that overlap these are close to normal scores. Those would erase the distance between any that do not.
    """
    from scipy.special import ndtr

    rounding_variance = step**2 / 12  # which gives a width to samples that are constant
    spread = np.sqrt(np.mean([side.var() for side in column]) + rounding_variance)
    scores = np.sort(np.concatenate([side.mean() + spread * _GRID for side in column]))
    ranks = np.zeros(len(scores))
    for side in column:
        ranks += len(side) * ndtr((scores - side.mean()) / spread)
    return lambda rank: np.asarray(np.interp(rank, ranks, scores))


def _knots(values: Array, counts: np.ndarray, places: Array) -> tuple[Array, Array]:
    """Return rising values, and their ranks (places, values), between which the ranks of new values are interpolated.

    A fitted value's ranks are at these places among its ties. A new value lies between the last row of the value below
    it and the first of the one above, so that a small amount is not taken for the 0 of a column that is mostly 0.
    """
    last = counts.cumsum() - 0.5
    first = last - (counts - 1)
    own_ranks = first + places[:, None] * (last - first)
    margins = _NEAR * np.diff(values)
    is_repeated = counts > 1
    just_above = (values[:-1] + margins)[is_repeated[:-1]]
    just_below = (values[1:] - margins)[is_repeated[1:]]
    edge_ranks = np.concatenate([last[:-1][is_repeated[:-1]], first[1:][is_repeated[1:]]])
    ranks = np.hstack([own_ranks, np.tile(edge_ranks, (len(places), 1))])
    # Where values are too close for a margin, this keeps the fitted value's own knot.
    rising, kept = np.unique(np.concatenate([values, just_above, just_below]), return_index=True)
    return rising, ranks[:, kept]
