from dataclasses import dataclass

from dre_bench.datasets.shared.distributions import Normal
from dre_bench.datasets.shared.synthetic import Synthetic, first_axis
from dre_bench.protocol import Count


@dataclass(frozen=True, kw_only=True)
class GaussianShift(Synthetic):
    """N(shift · e₁, I) over N(0, I). With shift=0 the two are equal."""

    dim: Count = 10
    shift: float = 1.0
    origin: float = 0.0  # moves both along the first axis

    def distributions(self) -> tuple[Normal, Normal]:
        start = first_axis(self.dim, self.origin)
        return Normal(start + first_axis(self.dim, self.shift)), Normal(start)
