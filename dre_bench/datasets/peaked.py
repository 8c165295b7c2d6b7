from dataclasses import dataclass

import numpy as np

from dre_bench.datasets.shared.distributions import Normal
from dre_bench.datasets.shared.synthetic import Synthetic


@dataclass(frozen=True, kw_only=True)
class Peaked(Synthetic):
    """N(0, 0.001²) over N(0, 1), in one dimension. The KL divergence is 6.41."""

    def distributions(self) -> tuple[Normal, Normal]:
        return Normal(np.zeros(1), 1e-3), Normal(np.zeros(1))
