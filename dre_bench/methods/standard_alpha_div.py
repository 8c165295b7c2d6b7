from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from dre_bench.methods.neural.method import LinkedMethod
from dre_bench.methods.neural.settings import Alpha

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True, kw_only=True)
class StandardAlphaDiv(LinkedMethod):
    """The α-divergence loss on a network that gives the ratio itself (Kitazawa 2024, eq. 7)."""

    alpha: Alpha = 0.5

    def loss(self, numerator: Tensor, denominator: Tensor) -> Tensor:
        alpha, rest = self.alpha, 1 - self.alpha
        return numerator.pow(-alpha).mean(-1) / alpha + denominator.pow(rest).mean(-1) / rest
