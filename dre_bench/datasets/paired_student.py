from dataclasses import dataclass
from math import lgamma
from typing import Annotated

import numpy as np
from annotated_types import Ge

from dre_bench.datasets.shared.distributions import StudentT
from dre_bench.datasets.shared.paired import Paired
from dre_bench.protocol import Array, Count


@dataclass(frozen=True, kw_only=True)
class PairedStudent(Paired):
    """X and Y from one Student's t, which share nothing but its scale, over the same rows with Y shuffled."""

    dim: Count = 2  # of X, and of Y
    freedom: Annotated[float, Ge(0.5)] = 2.0  # with less, rows grow past what float32 holds

    cites = ("czyz2023beyond",)

    def sample(self, rows: int, rng: np.random.Generator) -> Array:
        return StudentT(np.zeros(2 * self.dim), self.freedom).sample(rows, rng)

    def log_ratio(self, x: Array, y: Array) -> Array:
        joint, marginal = (StudentT(np.zeros(dim), self.freedom) for dim in (2 * self.dim, self.dim))
        return joint.log_density(np.hstack([x, y])) - marginal.log_density(x) - marginal.log_density(y)

    def information(self) -> float:
        """Return H(X) + H(Y) - H(X, Y), leaving out the terms that cancel."""
        from scipy.special import digamma

        def term(dim: int) -> float:
            half = (self.freedom + dim) / 2
            return lgamma(half) - half * float(digamma(half))

        return term(0) + term(2 * self.dim) - 2 * term(self.dim)
