from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from dre_bench.methods.neural.method import Link, LinkedMethod

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True, kw_only=True)
class GAN(LinkedMethod):
    """The GAN (logistic) loss on a single network."""

    link: Link = "exp"  # the output is the discriminator's logit

    cites = ("goodfellow2014generative",)

    def ratio_loss(self, numerator: Tensor, denominator: Tensor) -> Tensor:
        return (numerator.log1p() - numerator.log()).mean(-1) + denominator.log1p().mean(-1)

    def loss(self, numerator: Tensor, denominator: Tensor) -> Tensor:
        from torch.nn.functional import softplus

        return softplus(-numerator).mean(-1) + softplus(denominator).mean(-1)
