from dataclasses import dataclass

import numpy as np

from dre_bench.datasets.shared.distributions import Mixture, Normal
from dre_bench.datasets.shared.synthetic import Synthetic
from dre_bench.protocol import Count, Positive


@dataclass(frozen=True, kw_only=True)
class FarMixtures(Synthetic):
    """Two Gaussians around -2 in every column, over two around 2. Each column has unit variance."""

    dim: Count = 20
    gap: Positive = 1.0  # between a sample's two modes, in each column, in their standard deviations

    cites = ("yu2025density",)

    def distributions(self) -> tuple[Mixture, Mixture]:
        scale = 2 / np.sqrt(4 + self.gap**2)

        def around(center: float) -> Mixture:
            modes = center + np.array([-0.5, 0.5]) * self.gap * scale
            return Mixture([Normal(np.full(self.dim, mode), scale) for mode in modes], np.full(2, 0.5))

        return around(-2), around(2)
