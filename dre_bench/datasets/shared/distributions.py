"""Distributions with exact log densities. Plain NumPy keeps them quick to import in every worker."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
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

    @cached_property
    def factor(self) -> Array:
        """The covariance's Cholesky factor. It is a dense matrix, so it is used only if there is a ``shape``."""
        unit = np.eye(len(self.mean)) if self.shape is None else np.linalg.cholesky(self.shape)
        return np.asarray(self.scale * unit, np.float64)

    @property
    def log_volume(self) -> float:
        """Half the log determinant of the covariance."""
        diagonal = np.full(len(self.mean), self.scale) if self.shape is None else self.factor.diagonal()
        return float(np.log(diagonal).sum())

    def whiten(self, centered: Array) -> Array:
        return centered / self.scale if self.shape is None else centered @ np.linalg.inv(self.factor).T

    def sample(self, rows: int, rng: np.random.Generator) -> Array:
        noise = rng.standard_normal((rows, len(self.mean)))
        return self.mean + (self.scale * noise if self.shape is None else noise @ self.factor.T)

    def log_density(self, x: Array) -> Array:
        white = self.whiten(x - self.mean)
        return np.asarray(-(np.vecdot(white, white) + len(self.mean) * np.log(2 * np.pi)) / 2 - self.log_volume)

    def kl(self, other: "Normal") -> float:
        dim = len(self.mean)
        if self.shape is None and other.shape is None:
            spread = dim * (self.scale / other.scale) ** 2
        else:
            spread = np.square(other.whiten(self.factor.T)).sum()
        distance = np.square(other.whiten(self.mean - other.mean)).sum()
        return float((spread - dim + distance) / 2 + (other.log_volume - self.log_volume))


@dataclass(frozen=True)
class Mixture:
    components: Sequence[Distribution]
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
    """A multivariate Student's t distribution, with the identity as its scale matrix."""

    mean: Array
    freedom: float

    def sample(self, rows: int, rng: np.random.Generator) -> Array:
        spread = np.sqrt(self.freedom / rng.chisquare(self.freedom, (rows, 1)))
        return self.mean + spread * rng.standard_normal((rows, len(self.mean)))

    def log_density(self, x: Array) -> Array:
        dim, power = len(self.mean), (self.freedom + len(self.mean)) / 2
        constant = lgamma(power) - lgamma(self.freedom / 2) - dim / 2 * np.log(self.freedom * np.pi)
        return np.asarray(constant - power * np.log1p(np.square(x - self.mean).sum(1) / self.freedom))


@dataclass(frozen=True)
class Gamma:
    """Independent gamma columns."""

    shape: Array
    scale: Array

    def sample(self, rows: int, rng: np.random.Generator) -> Array:
        return rng.gamma(self.shape, self.scale, (rows, len(self.shape)))

    def log_density(self, x: Array) -> Array:
        constant = log_gamma(self.shape) + self.shape * np.log(self.scale)
        return np.asarray(np.log(x) @ (self.shape - 1) - x @ (1 / self.scale) - constant.sum())


@dataclass(frozen=True)
class GaussianField:
    """A stationary field on a square torus, as flat rows. Its covariance is diagonal in the Fourier basis."""

    spectrum: Array  # (size, size), in the order of np.fft

    def sample(self, rows: int, rng: np.random.Generator) -> Array:
        noise = np.fft.fft2(rng.standard_normal((rows, *self.spectrum.shape)))
        return np.ascontiguousarray(np.fft.ifft2(noise * np.sqrt(self.spectrum)).real).reshape(rows, -1)

    def log_density(self, x: Array) -> Array:
        power = np.abs(np.fft.fft2(x.reshape(-1, *self.spectrum.shape), norm="ortho")) ** 2
        return np.asarray(-(power / self.spectrum + np.log(2 * np.pi * self.spectrum)).sum((1, 2)) / 2)

    def kl(self, other: "GaussianField") -> float:
        relative = self.spectrum / other.spectrum
        return float((relative - 1 - np.log(relative)).sum() / 2)


def log_gamma(x: Array) -> Array:
    return np.asarray(np.vectorize(lgamma, otypes=[np.float64])(x))


def exact_kl(numerator: Distribution, denominator: Distribution) -> float | None:
    """Return the KL divergence if it has a closed form, and None otherwise."""
    if isinstance(numerator, Normal) and isinstance(denominator, Normal):
        return numerator.kl(denominator)
    if isinstance(numerator, GaussianField) and isinstance(denominator, GaussianField):
        return numerator.kl(denominator)
    return None
