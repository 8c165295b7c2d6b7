"""Distributions with exact log densities. Plain NumPy keeps them quick to import in every worker."""

from dataclasses import dataclass
from math import lgamma
from typing import Protocol

import numpy as np

from dre_bench.protocol import Array


class Distribution(Protocol):
    def sample(self, rows: int, rng: np.random.Generator) -> Array: ...

    def log_density(self, x: Array) -> Array: ...


@dataclass(frozen=True)
class Normal:
    mean: Array
    scale: float = 1.0
    shape: Array | None = None  # the covariance is scale² · shape; None is the identity

    @property
    def factor(self) -> Array:
        """The covariance's Cholesky factor."""
        unit = np.eye(len(self.mean)) if self.shape is None else np.linalg.cholesky(self.shape)
        return np.asarray(self.scale * unit, np.float64)

    def sample(self, rows: int, rng: np.random.Generator) -> Array:
        noise = rng.standard_normal((rows, len(self.mean)))
        return self.mean + (self.scale * noise if self.shape is None else noise @ self.factor.T)

    def log_density(self, x: Array) -> Array:
        factor, centered = self.factor, x - self.mean
        white = centered / self.scale if self.shape is None else centered @ np.linalg.inv(factor).T
        return np.asarray(-np.vecdot(white, white) / 2 - np.log(np.sqrt(2 * np.pi) * factor.diagonal()).sum())

    def kl(self, other: "Normal") -> float:
        relative = np.linalg.solve(other.factor, np.column_stack([self.factor, self.mean - other.mean]))
        return float((np.square(relative).sum() - len(self.mean)) / 2 - np.log(relative.diagonal()).sum())


@dataclass(frozen=True)
class Mixture:
    components: list[Normal]
    shares: Array

    def sample(self, rows: int, rng: np.random.Generator) -> Array:
        counts = rng.multinomial(rows, self.shares)
        parts = [part.sample(count, rng) for part, count in zip(self.components, counts, strict=True)]
        return rng.permutation(np.concatenate(parts))

    def log_density(self, x: Array) -> Array:
        parts = np.column_stack([part.log_density(x) for part in self.components])
        return np.asarray(np.logaddexp.reduce(parts + np.log(self.shares), axis=1))


@dataclass(frozen=True)
class StudentT:
    """Multivariate, with the identity as its scale matrix."""

    mean: Array
    freedom: float

    def sample(self, rows: int, rng: np.random.Generator) -> Array:
        spread = np.sqrt(self.freedom / rng.chisquare(self.freedom, (rows, 1)))
        return self.mean + spread * rng.standard_normal((rows, len(self.mean)))

    def log_density(self, x: Array) -> Array:
        dim, power = len(self.mean), (self.freedom + len(self.mean)) / 2
        constant = lgamma(power) - lgamma(self.freedom / 2) - dim / 2 * np.log(self.freedom * np.pi)
        return np.asarray(constant - power * np.log1p(np.square(x - self.mean).sum(1) / self.freedom))
