from dataclasses import dataclass

import numpy as np

from dre_bench.datasets.shared.distributions import Normal
from dre_bench.datasets.shared.synthetic import Synthetic
from dre_bench.protocol import later


@dataclass(frozen=True, kw_only=True)
class Chasm(Synthetic):
    """N(-1, 0.08²) over N(2, 0.15²), in one dimension. The KL divergence is 200.27."""

    numerator_mean: float = later(-1.0)

    cites = ("srivastava2023estimating",)

    def distributions(self) -> tuple[Normal, Normal]:
        return Normal(np.array([self.numerator_mean]), 0.08), Normal(np.array([2.0]), 0.15)
