"""A one-to-one map of each column, linear in its body and logarithmic in its tails. It leaves the ratio as it is."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from dre_bench.methods.shared.base import Scaler
from dre_bench.protocol import Array, Sides

_BODY = 4  # typical distances from the median


@dataclass(frozen=True)
class Tamer(Scaler):
    """asinh((x - median) / scale), so that one far value cannot flatten the rest of its column."""

    @classmethod
    def of(cls, samples: Sides) -> Self:
        medians, scales = [], []
        for sides in zip(samples.numerator.T, samples.denominator.T, strict=True):
            column = np.concatenate(sides)
            medians.append(np.median(column))
            distances = np.abs(column - medians[-1])
            scales.append(_BODY * np.median(distances[distances > 0]) if distances.any() else 1.0)
        return cls(np.array(medians), np.array(scales))

    def __call__(self, x: Array) -> Array:
        scaled = super().__call__(x)
        return np.arcsinh(scaled, out=scaled)
