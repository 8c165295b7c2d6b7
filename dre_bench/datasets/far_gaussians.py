from dataclasses import dataclass

import numpy as np

from dre_bench.datasets.shared.distributions import Normal
from dre_bench.datasets.shared.synthetic import Synthetic
from dre_bench.protocol import Count


@dataclass(frozen=True, kw_only=True)
class FarGaussians(Synthetic):
    """N(0, I) moved by 4 in every column, over N(0, I). The KL divergence is 8 · dim."""

    dim: Count = 2

    cites = ("choi2022density",)

    def distributions(self) -> tuple[Normal, Normal]:
        return Normal(np.full(self.dim, 4.0)), Normal(np.zeros(self.dim))
