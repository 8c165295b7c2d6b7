"""Tasks that ask for weights on the denominator's training rows, as the kernel papers do."""

from dataclasses import dataclass

import numpy as np

from dre_bench.datasets.shared.distributions import Distribution
from dre_bench.datasets.shared.synthetic import Synthetic
from dre_bench.protocol import Count, Sides


@dataclass(frozen=True, kw_only=True)
class InSample(Synthetic):
    """A dataset whose denominator is scored on its own training rows.

    ``rows`` and ``test_rows`` count the numerator's rows only.
    """

    rows: Count = 1000
    denominator_rows: Count = 100

    def drawn_rows(self) -> int:
        return self.rows + self.test_rows + 2 * self.denominator_rows

    def samples(
        self, numerator: Distribution, denominator: Distribution, rng: np.random.Generator
    ) -> tuple[Sides, Sides]:
        train = Sides(numerator.sample(self.rows, rng), denominator.sample(self.denominator_rows, rng))
        return train, Sides(numerator.sample(self.test_rows, rng), train.denominator.copy())
