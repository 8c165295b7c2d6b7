from dataclasses import dataclass

import numpy as np

from dre_bench.datasets.shared.distributions import Distribution, Gamma
from dre_bench.datasets.shared.synthetic import Synthetic
from dre_bench.protocol import Count, Sides


@dataclass(frozen=True, kw_only=True)
class Lopsided(Synthetic):
    """Samples of very unequal sizes, in four gamma columns. One grows, one shrinks, one narrows, and one is alike."""

    rows: Count = 60  # training rows of the numerator
    denominator_rows: Count = 4000

    def columns(self) -> int:
        return 4

    def drawn_rows(self) -> int:
        return self.rows + self.denominator_rows + 2 * self.test_rows

    def distributions(self) -> tuple[Gamma, Gamma]:
        numerator = Gamma(shape=np.array([5.0, 3, 6, 3]), scale=np.array([1, 0.6, 0.5, 1]))
        return numerator, Gamma(shape=np.full(4, 3.0), scale=np.ones(4))

    def samples(
        self, numerator: Distribution, denominator: Distribution, rng: np.random.Generator
    ) -> tuple[Sides, Sides]:
        train = Sides(numerator.sample(self.rows, rng), denominator.sample(self.denominator_rows, rng))
        test = Sides(numerator.sample(self.test_rows, rng), denominator.sample(self.test_rows, rng))
        return train, test
