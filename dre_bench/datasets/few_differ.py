from dataclasses import dataclass
from typing import Annotated

import numpy as np
from annotated_types import Ge

from dre_bench.datasets.shared.synthetic import Synthetic
from dre_bench.protocol import Array, Count


@dataclass(frozen=True, kw_only=True)
class FewDiffer(Synthetic):
    """Few rows of many Laplace columns, of which two move and one narrows."""

    rows: Count = 200
    dim: Annotated[int, Ge(3)] = 100

    def distributions(self) -> tuple["_Laplace", "_Laplace"]:
        alike = (0, self.dim - 3)
        center = np.pad([1.2, -1.2, 0], alike)
        scale = np.pad([1, 1, 0.5], alike, constant_values=1)
        return _Laplace(center, scale), _Laplace(np.zeros(self.dim), np.ones(self.dim))


@dataclass(frozen=True)
class _Laplace:
    center: Array
    scale: Array

    def sample(self, rows: int, rng: np.random.Generator) -> Array:
        return rng.laplace(self.center, self.scale, (rows, len(self.center)))

    def log_density(self, x: Array) -> Array:
        return np.asarray(-(np.abs(x - self.center) / self.scale + np.log(2 * self.scale)).sum(1))
