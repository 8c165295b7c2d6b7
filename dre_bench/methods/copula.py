from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

import numpy as np

from dre_bench.common.classifiers import row_weights
from dre_bench.common.holdout import mean_and_error
from dre_bench.common.sampling import Sampling
from dre_bench.methods.blend.normal_scores import NormalScores
from dre_bench.methods.gaussian import Gaussian
from dre_bench.methods.shared.base import LogRatio, draw_seed
from dre_bench.methods.shared.ranks import pooled_ranks
from dre_bench.protocol import Array, Sides

_MIDDLE = np.array([0.5])  # the place among its ties at which a value is predicted
_RESOLUTION = 0.01  # of a new row's score; it keeps a fitted model's size from growing with the rows


@dataclass(frozen=True, kw_only=True)
class Copula(Gaussian):
    """Two fitted Gaussians on each column's normal scores, which suits skewed, bounded and discrete columns."""

    requires: ClassVar[tuple[str, ...]] = ("scipy.special",)

    def fit_sampled(self, samples: Sides, seed: int, sampling: Sampling) -> LogRatio:
        rng = np.random.default_rng(seed)
        # A stream of its own. If the rows were drawn with the fit's seed, its numbers would depend on them.
        tie_breaks = np.random.default_rng(draw_seed(rng))
        scores, scaler = normal_scores(samples, sampling.weights, tie_breaks)
        on_scores = self.fit_scaled(scores, rng, sampling)
        on_values = replace(on_scores, scaler=scaler)
        # The middles of ties vary less than the spread rows, which favours the narrower Gaussian in every tied column.
        offset = _mean_log_ratio(on_scores, scores, sampling) - _mean_log_ratio(on_values, samples, sampling)
        return replace(on_values, function=partial(_shifted, on_scores.function, offset))


def _mean_log_ratio(model: LogRatio, samples: Sides, sampling: Sampling) -> float:
    """Average the log ratio over the rows, with equal weight on each sample."""
    mean, _ = mean_and_error(Sides(*map(model.log_ratio, samples)), sampling)
    return mean


def _shifted(function: Callable[[Array], Array], offset: float, x: Array) -> Array:
    return function(x) + offset


def normal_scores(samples: Sides, weights: Sides | None, rng: np.random.Generator) -> tuple[Sides, NormalScores]:
    """Return the samples' scores, with ties broken at random, and the map that gives new rows theirs."""
    stacked_weights = row_weights(weights)
    if stacked_weights is None:
        stacked_weights = np.ones(sum(map(len, samples)))
    scores = Sides(*(np.zeros(side.shape) for side in samples))
    knots = []
    for index, column in enumerate(map(Sides, samples.numerator.T, samples.denominator.T)):
        ranks = pooled_ranks(column, stacked_weights, _MIDDLE, rng)
        if len(ranks.knot_values) > 1:  # spreading a constant would only add noise
            for side, own_ranks in zip(scores, ranks.of_rows, strict=True):
                side[:, index] = _score_of(own_ranks, stacked_weights)
        knots.append(_thinned(ranks.knot_values, _score_of(ranks.knot_ranks[0], stacked_weights)))
    return scores, NormalScores(knots=tuple(knots))


def _score_of(ranks: Array, weights: Array) -> Array:
    """Return the ranks' normal quantiles. A light row's is no more extreme than it could be without weights."""
    from scipy.special import ndtri

    half_row = 0.5 / len(weights)
    shares = ranks / weights.sum()
    return np.asarray(ndtri(shares.clip(half_row, 1 - half_row)))


def _thinned(values: Array, scores: Array) -> tuple[Array, Array]:
    """Keep the first and the last knot in each small step of the score."""
    steps = np.floor(scores / _RESOLUTION)
    is_first = np.diff(steps, prepend=-np.inf) != 0
    is_last = np.diff(steps, append=np.inf) != 0
    kept = is_first | is_last
    return values[kept], scores[kept]
