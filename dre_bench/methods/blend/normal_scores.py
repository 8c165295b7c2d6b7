"""A monotone map of each column that makes its pooled distribution standard normal."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dre_bench.methods.shared.base import Scaler
from dre_bench.protocol import Array, Sides

_KNOTS = 33  # more would follow the noise of single rows


@dataclass(frozen=True)
class NormalScores(Scaler):
    """Interpolates linearly between quantiles. It is constant beyond the outermost, so no score is extreme."""

    knots: tuple[tuple[Array, Array], ...] = ()  # for each column, values and their scores

    @classmethod
    def of(cls, samples: Sides) -> Self:
        from scipy.special import ndtr, ndtri

        rows = sum(map(len, samples))
        scores = np.linspace(-1, 1, _KNOTS) * ndtri(1 - 1 / (rows + 1))
        weights = np.exp(-(scores**2) / 2)
        knots = []
        for columns in zip(samples.numerator.T, samples.denominator.T, strict=True):
            quantiles = np.quantile(np.concatenate(columns), ndtr(scores))
            values, tie = np.unique(quantiles, return_inverse=True)
            # Tied rows get the mean of the scores that they span.
            mean_scores = np.bincount(tie, weights * scores) / np.bincount(tie, weights)
            knots.append((values, mean_scores))
        return cls(knots=tuple(knots))

    def __call__(self, x: Array) -> Array:
        return np.column_stack([np.interp(column, *knots) for column, knots in zip(x.T, self.knots, strict=True)])
