from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from annotated_types import Ge, MultipleOf

from dre_bench.datasets.shared.distributions import Normal
from dre_bench.datasets.shared.synthetic import Synthetic
from dre_bench.protocol import Array, later

_MOST_NATS_A_COLUMN = 5  # beyond this, the correlation is too near 1 for the truth to be exact


@dataclass(frozen=True, kw_only=True)
class Correlated(Synthetic):
    """Pairs of correlated columns over independent ones. By default the KL divergence is dim / 4."""

    dim: Annotated[int, Ge(2), MultipleOf(2)] = 40
    information: Annotated[float, Ge(0)] | None = later(None)  # of all pairs together, in nats; None is dim / 4
    numerator_mean: float = later(0.0)  # of every column
    denominator_mean: float = later(0.0)
    cube: bool = later(old=False)  # the second column of each pair

    dense: ClassVar[bool] = True

    cites = ("rhodes2020telescoping", "song2020understanding")

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.information or 0) > _MOST_NATS_A_COLUMN * self.dim:
            raise ValueError(f"information can be at most {_MOST_NATS_A_COLUMN} nats for each column")

    def distributions(self) -> tuple[Normal, Normal]:
        unexplained = 1 / np.e if self.information is None else np.exp(-4 * self.information / self.dim)
        rho = np.sqrt(1 - unexplained)
        blocks = np.kron(np.eye(self.dim // 2), [[1, rho], [rho, 1]]).astype(np.float64)
        ones = np.ones(self.dim)
        return Normal(self.numerator_mean * ones, shape=blocks), Normal(self.denominator_mean * ones)

    def observe(self, x: Array) -> Array:
        return super().observe(x ** np.tile([1, 3], self.dim // 2) if self.cube else x)
