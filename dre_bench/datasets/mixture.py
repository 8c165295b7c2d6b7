from dataclasses import dataclass
from typing import Annotated

import numpy as np
from annotated_types import Ge

from dre_bench.datasets.shared.distributions import Mixture, Normal
from dre_bench.datasets.shared.synthetic import Synthetic


@dataclass(frozen=True, kw_only=True)
class GaussianMixture(Synthetic):
    """Four Gaussians around a circle; the numerator turns, narrows and reweights them."""

    dim: Annotated[int, Ge(2)] = 4

    def distributions(self) -> tuple[Mixture, Mixture]:
        def ring(turn: float, scale: float) -> list[Normal]:
            angles = turn + np.arange(4) * np.pi / 2
            return [Normal(np.pad([2.5 * np.cos(a), 2.5 * np.sin(a)], (0, self.dim - 2)), scale) for a in angles]

        return Mixture(ring(0.35, 0.8), np.array([0.4, 0.1, 0.35, 0.15])), Mixture(ring(0, 1), np.full(4, 0.25))
