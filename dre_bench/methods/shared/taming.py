"""Taming: a one-to-one map of each column, linear near its median and logarithmic in its tails. It keeps the ratio."""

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
    """Maps each column to asinh((x - median) / scale), so that extreme values do not dominate it.

    Up to five isolated outliers at each end, those beyond ``low`` and ``high``, are pulled in further. A mistyped value
    would otherwise lie so far out that its weight alone could move the column's mean.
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
            low = -_last_before_strays(-rising[::-1])
            high = _last_before_strays(rising)
            found.append([median, scale, low, high])
        return cls(*np.transpose(found))

    @staticmethod
    def _counted(column: Array) -> Array:
        """Return the values among which outliers are sought: all rows, so that a common value is never one."""
        return column

    def __call__(self, x: Array) -> Array:
        tame = super().__call__(x)
        np.arcsinh(tame, out=tame)
        is_stray = (tame < self.low) | (tame > self.high)
        for index in np.flatnonzero(is_stray.any(0)):
            inner = tame[:, index].clip(np.take(self.low, index), np.take(self.high, index))
            tame[:, index] = inner + _STRAY_SLOPE * (tame[:, index] - inner)
        return tame


def _last_before_strays(rising: Array) -> float:
    """Return the tamed value above which a sorted column holds only isolated outliers.

    Outliers lie beyond a gap of more than 1 between tamed values. That is three standard deviations of a normal column,
    or a factor of e in a tail.
    """
    most_strays = min(_MOST_STRAYS, (len(rising) - 1) // 3)
    end = np.arcsinh(rising[-1 - most_strays :])
    gaps = np.flatnonzero(np.diff(end) > 1)
    return float(end[gaps[0]] if len(gaps) else end[-1] + 1)
