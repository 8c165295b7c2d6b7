from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, ClassVar

from annotated_types import Ge

from dre_bench.methods.neural.method import NeuralMethod
from dre_bench.methods.neural.settings import Share, Widths
from dre_bench.methods.shared.designed import POSTERIORS
from dre_bench.protocol import Count, Positive, SearchSpace

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True, kw_only=True)
class BNRE(NeuralMethod):
    """The logistic loss, with a penalty that makes posteriors err on the wide side (Delaunoy et al. 2022)."""

    strength: Annotated[float, Ge(0)] = 100.0  # the paper's λ
    hidden: Widths = (64, 64, 64)
    batch_size: Count = 512  # the penalty of a small batch is mostly noise
    learning_rate: Positive = 1e-2
    epochs: Count = 300
    patience: Count = 40
    averaging: Share = 0.98

    designed_on = POSTERIORS
    cites = ("delaunoy2022balanced",)
    search_space: ClassVar[SearchSpace] = {**NeuralMethod.search_space, "strength": [1.0, 10.0, 100.0]}

    def loss(self, numerator: Tensor, denominator: Tensor) -> Tensor:
        from torch.nn.functional import softplus

        logistic = (softplus(-numerator).mean(-1) + softplus(denominator).mean(-1)) / 2
        imbalance = numerator.sigmoid().mean(-1) + denominator.sigmoid().mean(-1) - 1
        return logistic + self.strength * imbalance.square()
