from dataclasses import dataclass
from math import lgamma

import numpy as np

from dre_bench.datasets.shared.distributions import log_gamma
from dre_bench.datasets.shared.synthetic import Synthetic
from dre_bench.protocol import Array

_MEANS = np.array([0.5, 1, 2, 4, 8, 16])
_NUMERATOR_FACTORS = np.array([1.8, 0.6, 1.6, 1.0, 1.3, 0.9])


@dataclass(frozen=True, kw_only=True)
class Counts(Synthetic):
    """Six overdispersed counts that rise and fall together. The numerator has other means, and varies less."""

    def columns(self) -> int:
        return len(_MEANS)

    def distributions(self) -> tuple["_GammaPoisson", "_GammaPoisson"]:
        return _GammaPoisson(_MEANS * _NUMERATOR_FACTORS, shape=5), _GammaPoisson(_MEANS, shape=2)


@dataclass(frozen=True)
class _GammaPoisson:
    """Poisson counts whose rates share a gamma factor of mean 1. This is the negative multinomial distribution."""

    means: Array
    shape: float  # of the factor

    def sample(self, rows: int, rng: np.random.Generator) -> Array:
        factor = rng.gamma(self.shape, 1 / self.shape, (rows, 1))
        return rng.poisson(factor * self.means).astype(np.float64)

    def log_density(self, x: Array) -> Array:
        scale = self.shape + self.means.sum()
        arrangements = log_gamma(self.shape + x.sum(1)) - lgamma(self.shape) - log_gamma(x + 1).sum(1)
        return np.asarray(arrangements + self.shape * np.log(self.shape / scale) + x @ np.log(self.means / scale))
