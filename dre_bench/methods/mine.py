from __future__ import annotations

from dataclasses import dataclass
from math import inf, log
from typing import TYPE_CHECKING, ClassVar

from dre_bench.methods.neural.method import NeuralMethod, Normalization
from dre_bench.methods.neural.settings import Share, Step
from dre_bench.protocol import SearchSpace

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True, kw_only=True)
class MINE(NeuralMethod):
    """The Donsker-Varadhan loss, with a moving average in its gradient (Belghazi et al. 2018)."""

    decay: Share = 0.99  # of the moving average; 0 gives the plain Donsker-Varadhan gradient
    normalize: Normalization = "train"  # the loss leaves the log ratio's level free

    cites = ("belghazi2018mutual",)
    search_space: ClassVar[SearchSpace] = {**NeuralMethod.search_space, "decay": [0.0, 0.9, 0.99]}

    def loss(self, numerator: Tensor, denominator: Tensor) -> Tensor:
        return _log_mean_exp(denominator) - numerator.mean(-1)

    def initial_state(self) -> dict[str, float]:
        """Keep the moving average as a weighted sum and a total weight, so that it is unbiased from the first step."""
        return {"log_sum": -inf, "weight": 0.0}

    def training_loss(self, numerator: Tensor, denominator: Tensor, step: Step) -> Tensor:
        state = step.state
        log_mean = _log_mean_exp(denominator)
        log_decay = log(self.decay) if self.decay else -inf
        state["log_sum"] = log_mean.detach().logaddexp(state["log_sum"] + log_decay)
        state["weight"] = self.decay * state["weight"] + 1
        corrected = (log_mean - state["log_sum"] + state["weight"].log()).exp()
        # The value is the plain loss's, and the gradient the corrected one's.
        return log_mean.detach() + corrected - corrected.detach() - numerator.mean(-1)


def _log_mean_exp(values: Tensor) -> Tensor:
    return values.logsumexp(-1) - log(values.shape[-1])
