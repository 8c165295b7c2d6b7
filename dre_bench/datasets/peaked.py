from dataclasses import dataclass

import numpy as np

from dre_bench.datasets.shared.distributions import Normal
from dre_bench.datasets.shared.synthetic import Synthetic
from dre_bench.protocol import Positive, later


@dataclass(frozen=True, kw_only=True)
class Peaked(Synthetic):
    """N(0, σ²) over N(0, 1), in one dimension. At σ = 0.001 the KL divergence is 6.41."""

    sigma: Positive = later(1e-3)

    cites = ("rhodes2020telescoping",)

    def distributions(self) -> tuple[Normal, Normal]:
        return Normal(np.zeros(1), self.sigma), Normal(np.zeros(1))
