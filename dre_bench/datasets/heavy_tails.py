from dataclasses import dataclass

import numpy as np

from dre_bench.datasets.shared.distributions import StudentT
from dre_bench.datasets.shared.synthetic import Synthetic, first_axis
from dre_bench.protocol import Count, Positive


@dataclass(frozen=True, kw_only=True)
class HeavyTails(Synthetic):
    """Student's t, moved along the first axis, over the same at the origin."""

    dim: Count = 5
    freedom: Positive = 3.0
    shift: float = 1.5

    def distributions(self) -> tuple[StudentT, StudentT]:
        return StudentT(first_axis(self.dim, self.shift), self.freedom), StudentT(np.zeros(self.dim), self.freedom)
