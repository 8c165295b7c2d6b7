"""Spreading ties: the step that lets a method which assumes a density fit columns whose values repeat."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import ClassVar, NamedTuple

import numpy as np

from dre_bench.methods.shared.base import ScaledMethod, Scaler, draw_seed
from dre_bench.methods.shared.ranks import pooled_ranks
from dre_bench.protocol import Array, Sides, later

# A column has many ties if one value fills this many rows of a sample, and this share of them.
_LEAST_ROWS = 5
_LEAST_SHARE = 0.02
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
    ranks = pooled_ranks(column, np.ones(sum(map(len, column))), reading_places, rng)
    smallest_step = np.diff(np.unique(np.concatenate(column))).min()
    score_of_rank = _score_of_rank(column, smallest_step)
    scores = Sides(*map(score_of_rank, ranks.of_rows))
    return scores, Knots(ranks.knot_values, score_of_rank(ranks.knot_ranks))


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
