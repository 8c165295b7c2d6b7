"""A dataset from two distributions, optionally behind an invertible map."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from dre_bench.common.sampling import trial_rng
from dre_bench.datasets.shared.distributions import Distribution, exact_kl
from dre_bench.datasets.shared.limits import require_room
from dre_bench.protocol import Array, Count, Draw, Sides


@dataclass(frozen=True, kw_only=True)
class Synthetic(ABC):
    """A dataset with a known ratio. A subclass gives the two distributions."""

    rows: Count = 2000  # training rows a side
    test_rows: Count = 1000
    warp: bool = False

    dense: ClassVar[bool] = False  # whether a distribution holds a columns × columns matrix

    def __post_init__(self) -> None:
        require_room(self.drawn_rows(), self.columns(), dense=self.dense)

    @abstractmethod
    def distributions(self) -> tuple[Distribution, Distribution]:
        """Return the numerator's distribution and the denominator's."""

    def columns(self) -> int:
        return getattr(self, "dim", 1)

    def drawn_rows(self) -> int:
        return 2 * (self.rows + self.test_rows)

    def samples(
        self, numerator: Distribution, denominator: Distribution, rng: np.random.Generator
    ) -> tuple[Sides, Sides]:
        """Draw the training rows and the test rows."""
        train, test = (
            Sides(numerator.sample(rows, rng), denominator.sample(rows, rng)) for rows in (self.rows, self.test_rows)
        )
        return train, test

    def observe(self, x: Array) -> Array:
        """Map drawn rows to those that a method sees. The map must be one-to-one, to keep the true ratio."""
        return warp(x) if self.warp else x

    def labels(self, test: Sides, rng: np.random.Generator) -> Sides | None:
        """Return labels for the test rows, or None. The rows have not yet passed through ``observe``."""
        return None

    def draw(self, *, seed: int, trial: int) -> Draw:
        numerator, denominator = self.distributions()
        rng = trial_rng(seed, trial)
        train, test = self.samples(numerator, denominator, rng)
        labels = self.labels(test, rng)
        truth = Sides(*(numerator.log_density(side) - denominator.log_density(side) for side in test))
        train, test = Sides(*map(self.observe, train)), Sides(*map(self.observe, test))
        return Draw(train, test, truth, labels, exact_kl(numerator, denominator))


def warp(x: Array) -> Array:
    """Apply a fixed, invertible, non-linear map. Its Jacobian cancels in the ratio, so the true ratio is unchanged."""
    bent = x + 0.8 * np.sin(x)  # strictly increasing
    bent[:, 1:] += 1.5 * np.cos(1.5 * x[:, :-1])  # triangular: each column can be undone from the one before
    bent[:, :-1] += np.tanh(bent[:, 1:])  # and again from the other end
    return bent


def one_hot(codes: Array, levels: Sequence[int]) -> Array:
    """Replace each column of levels' numbers by an indicator for each of its levels."""
    indicators = [column[:, None] == np.arange(count) for column, count in zip(codes.T, levels, strict=True)]
    return np.hstack(indicators, dtype=np.float64)


def first_axis(dim: int, length: float) -> Array:
    """Return a vector of this length along the first of ``dim`` axes."""
    return np.pad([float(length)], (0, dim - 1))
