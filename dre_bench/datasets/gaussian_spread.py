from dataclasses import dataclass

import numpy as np

from dre_bench.datasets.shared.distributions import Normal
from dre_bench.datasets.shared.synthetic import Synthetic
from dre_bench.protocol import Count, Positive


@dataclass(frozen=True, kw_only=True)
class GaussianSpread(Synthetic):
    """N(1.5, 4² I) over N(-1.5, σ² I). The KL divergence grows as σ falls."""

    dim: Count = 3
    sigma: Positive = 2.0

    def distributions(self) -> tuple[Normal, Normal]:
        return Normal(np.full(self.dim, 1.5), 4.0), Normal(np.full(self.dim, -1.5), self.sigma)
