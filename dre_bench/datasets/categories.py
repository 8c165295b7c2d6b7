from dataclasses import dataclass

import numpy as np

from dre_bench.datasets.shared.synthetic import Synthetic, one_hot
from dre_bench.protocol import Array

_LEVELS = (2, 3, 3, 4, 5, 6)


@dataclass(frozen=True, kw_only=True)
class Categories(Synthetic):
    """Six dependent categories, as indicators. The ratio has main effects, and interactions of two and of three."""

    def columns(self) -> int:
        return sum(_LEVELS)

    def distributions(self) -> tuple["_Cells", "_Cells"]:
        levels = np.indices(_LEVELS)
        a, b, c, d, e, f = levels
        shared = -0.25 * levels.sum(0) + 0.7 * (b == c) + 0.5 * (d == e)
        main_effects = 0.5 * (c == 1) - 0.7 * (e == 2) + 0.4 * (f == 0)
        pairs = 1.0 * (b == d) - 1.0 * ((a == 0) & (f >= 3)) + 0.8 * (a == d % 2)
        triple = 1.2 * ((a == 1) & (c == 0) & (e < 2))
        return _Cells.in_proportion(shared + main_effects + pairs + triple), _Cells.in_proportion(shared)

    def observe(self, x: Array) -> Array:
        return super().observe(one_hot(x, _LEVELS))


@dataclass(frozen=True)
class _Cells:
    """Rows of levels' numbers, with a chance for every combination of them."""

    chances: Array  # an axis for each category

    @classmethod
    def in_proportion(cls, log_weights: Array) -> "_Cells":
        weights = np.exp(log_weights)
        return cls(weights / weights.sum())

    def sample(self, rows: int, rng: np.random.Generator) -> Array:
        cells = rng.choice(self.chances.size, rows, p=self.chances.ravel())
        return np.column_stack(np.unravel_index(cells, self.chances.shape)).astype(np.float64)

    def log_density(self, x: Array) -> Array:
        return np.asarray(np.log(self.chances[tuple(x.astype(int).T)]))
