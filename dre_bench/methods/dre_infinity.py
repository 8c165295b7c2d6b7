from __future__ import annotations

from dataclasses import dataclass
from math import pi
from typing import TYPE_CHECKING, Any, Literal

from dre_bench.methods.neural.path import PathBatch, PathMethod
from dre_bench.methods.shared.designed import TWO_SAMPLES
from dre_bench.protocol import Array

if TYPE_CHECKING:
    from torch import Tensor

    from dre_bench.methods.neural.timed_network import TimedNetwork

_MOST_COLUMNS = 1000


@dataclass(frozen=True, kw_only=True)
class DREInfinity(PathMethod):
    """DRE-∞: time score matching by integration by parts, on a path without noise (Choi et al. 2022).

    The defaults are oracle-tuned, and differ from the authors'.
    """

    clock: Literal["angle", "linear"] = "angle"  # linear, the authors', has b = t; angle has b = sin(πt / 2)

    revision = 1
    designed_on = TWO_SAMPLES
    cites = ("choi2022density",)

    def declines(self, numerator: Array, denominator: Array, *, split: int | None) -> str | None:
        if numerator.shape[1] > _MOST_COLUMNS:
            return f"Training would take minutes on rows this wide, so it takes at most {_MOST_COLUMNS:,} columns."
        return None

    def path(self, t: Tensor) -> tuple[Tensor, Tensor, Any]:
        if self.clock == "linear":
            return (1 - t**2).sqrt(), t, 0
        return (pi / 2 * t).cos(), (pi / 2 * t).sin(), 0

    def weight(self, t: Tensor) -> Tensor:
        """Return w(t), the weight on the squared error of the time score."""
        _, b, _ = self.path(t)
        return 1 - b.square()

    def loss(self, network: TimedNetwork, batch: PathBatch) -> Tensor:
        """Return w(0) s(x₀, 0) - w(1) s(x₁, 1) + w ∂s/∂t + w' s + w s² / 2, for the score s and the weight w."""
        t = batch.time
        score, slope = network.with_derivative(self.point(batch, t), t)
        weight_rate = self.derivative(self.weight, t)
        loss: Tensor = self.weight(t) * (slope + score.square() / 2) + weight_rate * score
        for end, sign in ((0.0, 1), (1.0, -1)):
            # The weight is computed on the CPU, to avoid waiting for a GPU.
            weight = float(self.weight(t.new_full((), end, device="cpu")))
            if weight > 1e-9:  # an end without weight needs no pass
                point = self.point(batch, t.new_full((), end))
                loss = loss + sign * weight * network(point, end)
        return loss
