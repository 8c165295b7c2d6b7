"""Four tasks of sbibm (Lueckmann et al. 2021): each a prior, a simulator, and the densities that give its truth."""

from typing import Protocol

import numpy as np
from scipy.special import ndtr

from dre_bench.protocol import Array

_ROOT_2 = np.sqrt(2)


class Model(Protocol):
    def prior(self, rows: int, rng: np.random.Generator) -> Array: ...

    def simulate(self, theta: Array, rng: np.random.Generator) -> Array: ...

    def log_likelihood(self, theta: Array, x: Array) -> Array: ...

    def log_evidence(self, x: Array) -> Array | None:
        """Return log p(x), or None if it has no closed form."""


def _log_normal(offsets: Array, variance: Array | float) -> Array:
    return np.asarray(-(offsets**2 / variance + np.log(2 * np.pi * variance)) / 2)


class TwoMoons:
    """x lies on a half circle of radius about 0.1. Two values of θ give each centre, so the posterior has two modes."""

    radius, spread = 0.1, 0.01

    def prior(self, rows: int, rng: np.random.Generator) -> Array:
        return rng.uniform(-1, 1, (rows, 2))

    def simulate(self, theta: Array, rng: np.random.Generator) -> Array:
        angle = rng.uniform(-np.pi / 2, np.pi / 2, len(theta))
        radius = rng.normal(self.radius, self.spread, (len(theta), 1))
        return np.asarray(self._center(theta) + radius * np.column_stack([np.cos(angle), np.sin(angle)]))

    def log_likelihood(self, theta: Array, x: Array) -> Array:
        offset = x - self._center(theta)
        radius = np.hypot(*offset.T)
        on_circle = _log_normal(radius - self.radius, self.spread**2) - np.log(np.pi * radius)
        return np.where(offset[:, 0] > 0, on_circle, -np.inf)

    def log_evidence(self, x: Array) -> Array:
        """Return log p(x), by integrating over the angle on the half circle.

        Centres are uniform on a triangle of area 2. At each angle, one interval of radii leads from x back into it.
        """
        angle = ((np.arange(2048) + 0.5) / 2048 - 0.5) * np.pi
        cos, sin = np.cos(angle), np.sin(angle)
        across, up = x[:, :1] - 0.25, x[:, 1:]
        low, high = across / cos, np.full((len(x), len(angle)), np.inf)
        for slope, room in ((cos - sin, _ROOT_2 + across - up), (cos + sin, _ROOT_2 + across + up)):
            # One of the two slanted sides: radius · slope ≤ room.
            low = np.where(slope < 0, np.maximum(low, room / slope), low)
            high = np.where(slope > 0, np.minimum(high, room / slope), high)
        chances = ndtr((high - self.radius) / self.spread) - ndtr((low - self.radius) / self.spread)
        return np.asarray(np.log(chances.clip(0).mean(1) / 2))

    def _center(self, theta: Array) -> Array:
        first, second = theta.T
        return np.column_stack([0.25 - np.abs(first + second) / _ROOT_2, (second - first) / _ROOT_2])


class GaussianMixture:
    """x is θ plus normal noise, which is wide or narrow with equal probability."""

    spreads = (1.0, 0.1)

    def prior(self, rows: int, rng: np.random.Generator) -> Array:
        return rng.uniform(-10, 10, (rows, 2))

    def simulate(self, theta: Array, rng: np.random.Generator) -> Array:
        return rng.normal(theta, rng.choice(self.spreads, (len(theta), 1)))

    def log_likelihood(self, theta: Array, x: Array) -> Array:
        wide, narrow = (_log_normal(x - theta, spread**2).sum(1) for spread in self.spreads)
        return np.asarray(np.logaddexp(wide, narrow) - np.log(2))

    def log_evidence(self, x: Array) -> Array:
        inside = [(ndtr((10 - x) / spread) - ndtr((-10 - x) / spread)).prod(1) for spread in self.spreads]
        return np.asarray(np.log(np.mean(inside, 0) / 20**2))


class GaussianLinear:
    """Ten independent normal parameters, each observed once with noise of the same variance as its prior."""

    variance = 0.1

    def prior(self, rows: int, rng: np.random.Generator) -> Array:
        return rng.normal(0, self.variance**0.5, (rows, 10))

    def simulate(self, theta: Array, rng: np.random.Generator) -> Array:
        return rng.normal(theta, self.variance**0.5)

    def log_likelihood(self, theta: Array, x: Array) -> Array:
        return np.asarray(_log_normal(x - theta, self.variance).sum(1))

    def log_evidence(self, x: Array) -> Array:
        return np.asarray(_log_normal(x, 2 * self.variance).sum(1))


class SLCP:
    """A simple likelihood and a complex posterior: four points of a bivariate normal that θ describes."""

    def prior(self, rows: int, rng: np.random.Generator) -> Array:
        return rng.uniform(-3, 3, (rows, 5))

    def simulate(self, theta: Array, rng: np.random.Generator) -> Array:
        variance, slope, rest = self._factors(theta)
        first = rng.normal(0, np.sqrt(variance), (len(theta), 4))
        second = rng.normal(slope * first, np.sqrt(rest))
        return np.asarray((np.stack([first, second], 2) + theta[:, None, :2]).reshape(-1, 8))

    def log_likelihood(self, theta: Array, x: Array) -> Array:
        variance, slope, rest = self._factors(theta)
        first, second = x[:, 0::2] - theta[:, :1], x[:, 1::2] - theta[:, 1:2]
        return np.asarray((_log_normal(first, variance) + _log_normal(second - slope * first, rest)).sum(1))

    def log_evidence(self, x: Array) -> None:
        return None

    def _factors(self, theta: Array) -> tuple[Array, Array, Array]:
        """Return the first coordinate's variance, and the slope and residual variance of the second on the first."""
        first, second = theta[:, 2:3] ** 2, theta[:, 3:4] ** 2
        variance, covariance = first**2 + 1e-6, np.tanh(theta[:, 4:]) * first * second
        return variance, covariance / variance, second**2 + 1e-6 - covariance**2 / variance


MODELS: dict[str, Model] = {
    "two_moons": TwoMoons(),
    "gaussian_mixture": GaussianMixture(),
    "gaussian_linear": GaussianLinear(),
    "slcp": SLCP(),
}
