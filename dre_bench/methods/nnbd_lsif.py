from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

from dre_bench.methods.neural.method import Link, LinkedMethod
from dre_bench.protocol import Positive, SearchSpace

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True, kw_only=True)
class NnBDLSIF(LinkedMethod):
    """Least squares with a non-negative correction, D3RE (Kato and Teshima 2021)."""

    upper_bound: Positive = 10.0  # on the true ratio; the formula's C is its reciprocal
    ascend: bool = True  # gradient ascent on the clipped term while it is negative, as the authors train
    link: Link = "identity"

    cites = ("kato2021nonnegative",)
    search_space: ClassVar[SearchSpace] = {
        **LinkedMethod.search_space,
        "link": ["softplus", "identity", "exp"],
        "upper_bound": [2.0, 5.0, 10.0, 50.0],
        "ascend": [True, False],
    }

    def ratio_loss(self, numerator: Tensor, denominator: Tensor) -> Tensor:
        correction = numerator.square().mean(-1) / (2 * self.upper_bound)
        clipped = denominator.square().mean(-1) / 2 - correction
        loss = correction - numerator.mean(-1) + clipped.relu()
        if not self.ascend:
            return loss
        # Only the gradient changes, so that held-out losses stay comparable.
        return loss.where(clipped >= 0, loss.detach() + clipped.detach() - clipped)
