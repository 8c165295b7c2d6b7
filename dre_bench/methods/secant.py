from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from dre_bench.methods.diffusion_bridge import DiffusionBridge
from dre_bench.methods.neural.path import PathBatch
from dre_bench.methods.shared.designed import TWO_SAMPLES
from dre_bench.protocol import Array, Count, Positive

if TYPE_CHECKING:
    from torch import Tensor

    from dre_bench.methods.neural.timed_network import TimedNetwork

_LEAST_VARIANCE = 1e-6


@dataclass(frozen=True, kw_only=True)
class Secant(DiffusionBridge):
    """ISA-DRE: u(x, l, t) learns the mean time score over [l, t], so few evaluations suffice (Chen et al. 2025).

    The defaults are oracle-tuned, and differ from the authors'.
    """

    nodes: Count = 8  # equal intervals of time
    epochs: Count = 150
    max_gradient_norm: Positive | None = 1.0

    time_inputs = 2
    per_column = True
    designed_on = TWO_SAMPLES
    cites = ("chen2025secant",)

    def loss(self, network: TimedNetwork, batch: PathBatch) -> Tensor:
        """Return (u + (t - l) ∂u/∂t - y)² / V, for the time score y given the pair of rows, and its variance V."""
        t, z = batch.time, batch.noise
        start = batch.times[0].clone()
        start[:, ::2] = t[:, ::2]  # half of the rows learn the time score itself
        u, slope = network.with_derivative(self.point(batch, t), start, t, detach=True)
        _, rate, sigma_rate = self.derivative(self.path, t)
        difference = batch.numerator - batch.denominator
        # y is multiplied by σ, and V by σ², which keeps them finite at the ends.
        target = sigma_rate * (z**2 - 1) + rate * z * difference
        # V is averaged over the batch, because a weight that depended on the row's own pair would bias the regression.
        mean_square = difference.square().mean((1, 2), keepdim=True)
        variance = 2 * sigma_rate**2 + rate**2 * mean_square + _LEAST_VARIANCE
        _, _, sigma = self.path(t)
        score = u + (t - start) * slope
        loss: Tensor = (sigma * score - target).square() / variance
        return loss

    def read_out(self, network: Callable[..., Array], x: Array) -> Array:
        """Sum (t - l) u(x, l, t) over equal intervals that cover [0, 1]."""
        intervals = pairwise(np.linspace(0, 1, self.nodes + 1))
        secants = [network(x, start, end).sum(1) for start, end in intervals]
        return np.asarray(np.mean(secants, 0))
