from dataclasses import dataclass

import numpy as np

from dre_bench.methods.shared.base import LogRatio
from dre_bench.protocol import Array, Sides


@dataclass(frozen=True)
class Constant:
    """The ratio 1 everywhere: the baseline that a method must beat."""

    def fit(self, numerator: Array, denominator: Array, *, seed: int, sample_weights: Sides | None = None) -> LogRatio:
        return LogRatio(_zeros)


def _zeros(x: Array) -> Array:
    return np.zeros(len(x))
