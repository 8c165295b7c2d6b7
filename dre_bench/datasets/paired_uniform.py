from dataclasses import dataclass

import numpy as np

from dre_bench.datasets.shared.paired import Paired
from dre_bench.protocol import Array, Positive


@dataclass(frozen=True, kw_only=True)
class PairedUniform(Paired):
    """X ~ U(0, 1) and Y = X + U(-noise, noise), over the same rows with Y shuffled. The ratio is 0 off that band."""

    noise: Positive = 0.1

    cites = ("czyz2023beyond",)

    def sample(self, rows: int, rng: np.random.Generator) -> Array:
        x = rng.random(rows)
        return np.column_stack([x, x + rng.uniform(-self.noise, self.noise, rows)])

    def log_ratio(self, x: Array, y: Array) -> Array:
        # Given Y, X is uniform on what is left of (0, 1).
        length = np.minimum(1, y + self.noise) - np.maximum(0, y - self.noise)
        return np.where(np.abs(y - x) <= self.noise, -np.log(length), -np.inf)[:, 0]

    def information(self) -> float:
        return self.noise - float(np.log(2 * self.noise)) if self.noise < 0.5 else 1 / (4 * self.noise)
