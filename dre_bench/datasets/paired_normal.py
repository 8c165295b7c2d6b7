from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from annotated_types import Interval

from dre_bench.datasets.shared.distributions import Normal
from dre_bench.datasets.shared.paired import Paired
from dre_bench.protocol import Array, Count


@dataclass(frozen=True, kw_only=True)
class PairedNormal(Paired):
    """Jointly normal X and Y, over the same rows with Y shuffled."""

    dim: Count = 1  # of X, and of Y
    correlation: Annotated[float, Interval(ge=0, lt=1)] = 0.75
    pairs: Count | None = None  # how many Xᵢ are correlated, each with its Yᵢ alone; None correlates all columns

    normal: ClassVar[bool] = True

    cites = ("czyz2023beyond",)

    def __post_init__(self) -> None:
        super().__post_init__()
        if (self.pairs or 0) > self.dim:
            raise ValueError("pairs can be at most dim")

    def sample(self, rows: int, rng: np.random.Generator) -> Array:
        return self._laws()[0].sample(rows, rng)

    def log_ratio(self, x: Array, y: Array) -> Array:
        joint, marginal = self._laws()
        return joint.log_density(np.hstack([x, y])) - marginal.log_density(x) - marginal.log_density(y)

    def information(self) -> float:
        joint, marginal = self._laws()
        return 2 * marginal.log_volume - joint.log_volume

    def _laws(self) -> tuple[Normal, Normal]:
        """Return the joint distribution, and the marginal one, which X and Y share."""
        linked = np.ones((self.dim, self.dim)) if self.pairs is None else np.diag(np.arange(self.dim) < self.pairs)
        covariance = np.where(np.tile(linked, (2, 2)), self.correlation, 0.0)
        np.fill_diagonal(covariance, 1)
        own = covariance[: self.dim, : self.dim]
        return Normal(np.zeros(2 * self.dim), shape=covariance), Normal(np.zeros(self.dim), shape=own)
