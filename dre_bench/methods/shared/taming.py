"""A one-to-one map of each column, linear in its body and logarithmic in its tails. It leaves the ratio as it is."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dre_bench.methods.shared.base import Scaler
from dre_bench.protocol import Array, Sides

_BODY = 4  # typical distances from the median
_MOST_STRAYS = 5  # at each end
_STRAY_SLOPE = 0.02


@dataclass(frozen=True)
class Tamer(Scaler):
    """asinh((x - median) / scale), so that far values cannot flatten the rest of their column.

    Beyond ``low`` and ``high`` lie only strays, and there it rises slower still. A typo would otherwise stand
    so far out that its own weight could move the column's mean.
    """

    low: Array | float = -np.inf
    high: Array | float = np.inf

    @classmethod
    def of(cls, samples: Sides) -> Self:
        found = []
        for sides in zip(samples.numerator.T, samples.denominator.T, strict=True):
            column = np.sort(np.concatenate(sides))
            median = np.median(column)
            distances = np.abs(column - median)
            scale = _BODY * np.median(distances[distances > 0]) if distances.any() else 1.0
            rising = (cls._counted(column) - median) / scale
            found.append([median, scale, -_last_before_strays(-rising[::-1]), _last_before_strays(rising)])
        return cls(*np.transpose(found))

    @staticmethod
    def _counted(column: Array) -> Array:
        """Every row, since a far value that many hold can be balanced."""
        return column

    def __call__(self, x: Array) -> Array:
        tame = super().__call__(x)
        np.arcsinh(tame, out=tame)
        for index in np.flatnonzero(((tame < self.low) | (tame > self.high)).any(0)):
            inner = tame[:, index].clip(np.take(self.low, index), np.take(self.high, index))
            tame[:, index] = inner + _STRAY_SLOPE * (tame[:, index] - inner)
        return tame


def _last_before_strays(rising: Array) -> float:
    """Strays follow a gap of 1, which is three standard deviations of a normal column, or a factor of e in a tail."""
    end = np.arcsinh(rising[-1 - min(_MOST_STRAYS, (len(rising) - 1) // 3) :])
    gaps = np.flatnonzero(np.diff(end) > 1)
    return float(end[gaps[0]] if len(gaps) else end[-1] + 1)
