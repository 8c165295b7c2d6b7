from __future__ import annotations

from dataclasses import dataclass
from math import log
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from dre_bench.methods.neural.method import Network, OnePassMethod
from dre_bench.methods.neural.settings import Share, Widths
from dre_bench.methods.shared.designed import POSTERIORS
from dre_bench.protocol import Array, Count, Positive, SearchSpace

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True, kw_only=True)
class Contrastive(OnePassMethod):
    """NRE-C: which of several candidates, if any, is the true partner? For paired data (Miller et al. 2022)."""

    candidates: Count = 5  # the paper's K
    gamma: Positive = 1.0  # the odds that the true one is among them
    hidden: Widths = (64, 64, 64)
    batch_size: Count = 256
    learning_rate: Positive = 8e-3
    epochs: Count = 120
    patience: Count = 15
    averaging: Share = 0.98

    designed_on = POSTERIORS
    method_family = "log-ratio network"
    cites = ("miller2022contrastive",)
    search_space: ClassVar[SearchSpace] = {
        **OnePassMethod.search_space,
        "candidates": [2, 5, 10],
        "gamma": [0.3, 1.0, 10.0],
    }

    def declines(self, numerator: Array, denominator: Array, *, split: int | None) -> str | None:
        return None if split else "It needs paired data, with a split that says where the first variable ends."

    def pairings(self, order: np.ndarray, other: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """Return the true pairs, and then K sets of false ones, which take their first variable from other rows."""
        parts = self.candidates + 1
        first = [np.roll(order, step) for step in range(parts)]
        return first, [order] * parts

    def objective(self, output: Tensor, batch: Tensor, noise: Tensor) -> Tensor:
        """Return -[log(K/S) without the true pair + γ log(γ eˢ/S) with it] / (1 + γ), where S = K + γ Σ eˢ."""
        from torch.nn.functional import softplus

        # log(γ eˢ / K). The two sets share all but one of their candidates.
        logits = output.reshape(len(output), self.candidates + 1, -1) + log(self.gamma / self.candidates)
        without_true = softplus(logits[:, 1:].logsumexp(1))
        with_true = softplus(logits[:, :-1].logsumexp(1)) - logits[:, 0]
        loss: Tensor = (without_true + self.gamma * with_true).mean(-1) / (1 + self.gamma)
        return loss

    def read_log_ratio(self, network: Network, x: Array) -> Array:
        return network(x)[:, 0]
