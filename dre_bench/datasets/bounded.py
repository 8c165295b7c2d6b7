from dataclasses import dataclass

import numpy as np

from dre_bench.datasets.shared.distributions import log_gamma
from dre_bench.datasets.shared.synthetic import Synthetic
from dre_bench.protocol import Array, Count


@dataclass(frozen=True, kw_only=True)
class Bounded(Synthetic):
    """Few rows of three beta columns, over uniform ones. One leans to an edge, one to the middle, and one is alike."""

    rows: Count = 80

    def columns(self) -> int:
        return 3

    def distributions(self) -> tuple["_Beta", "_Beta"]:
        return _Beta(np.array([3, 2.5, 1]), np.array([1, 2.5, 1])), _Beta(np.ones(3), np.ones(3))


@dataclass(frozen=True)
class _Beta:
    a: Array
    b: Array

    def sample(self, rows: int, rng: np.random.Generator) -> Array:
        return rng.beta(self.a, self.b, (rows, len(self.a)))

    def log_density(self, x: Array) -> Array:
        log_beta = log_gamma(self.a) + log_gamma(self.b) - log_gamma(self.a + self.b)
        return np.asarray(np.log(x) @ (self.a - 1) + np.log1p(-x) @ (self.b - 1) - log_beta.sum())
