"""A dataset from two distributions, optionally behind an invertible map."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from dre_bench.datasets.shared.distributions import Distribution, Normal
from dre_bench.protocol import Array, Count, Draw, Sides


@dataclass(frozen=True, kw_only=True)
class Synthetic(ABC):
    rows: Count = 2000  # training rows a side
    test_rows: Count = 1000
    warp: bool = False

    @abstractmethod
    def distributions(self) -> tuple[Distribution, Distribution]:
        """The numerator and the denominator."""

    def draw(self, *, seed: int, trial: int) -> Draw:
        rng = np.random.default_rng(seed)
        numerator, denominator = self.distributions()
        train, test = (
            Sides(numerator.sample(rows, rng), denominator.sample(rows, rng)) for rows in (self.rows, self.test_rows)
        )
        truth = Sides(*(numerator.log_density(side) - denominator.log_density(side) for side in test))
        if self.warp:
            train, test = Sides(*map(warp, train)), Sides(*map(warp, test))
        if isinstance(numerator, Normal) and isinstance(denominator, Normal):
            return Draw(train, test, truth, true_kl=numerator.kl(denominator))
        return Draw(train, test, truth)


def warp(x: Array) -> Array:
    """A fixed, invertible, non-linear map. Its Jacobian cancels in the ratio, so the truth carries over."""
    bent = x + 0.8 * np.sin(x)  # strictly increasing
    bent[:, 1:] += 1.5 * np.cos(1.5 * x[:, :-1])  # triangular: each column can be undone from the one before
    bent[:, :-1] += np.tanh(bent[:, 1:])  # and again from the other end
    return bent


def first_axis(dim: int, length: float) -> Array:
    return np.pad([float(length)], (0, dim - 1))
