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
    """ISA-DRE: u(x, l, t) learns the mean time score over [l, t], so few evaluations suffice (Chen et al. 2025)."""

    nodes: Count = 8  # equal intervals of time
    epochs: Count = 150
    max_gradient_norm: Positive | None = 1.0

    time_inputs = 2
    per_column = True
    designed_on = TWO_SAMPLES
    cites = ("chen2025secant",)

    def loss(self, network: TimedNetwork, batch: PathBatch) -> Tensor:
        """(u + (t - l) ∂u/∂t - y)² / V, where y is the time score given the pair of rows, and V its variance."""
        start, t, z = batch.times[0].clone(), batch.time, batch.noise
        start[:, ::2] = t[:, ::2]  # half of the rows learn the time score itself
        u, slope = network.with_derivative(self.point(batch, t), start, t, detach=True)
        _, rate, sigma_rate = self.derivative(self.path, t)
        difference = batch.numerator - batch.denominator
        # y is multiplied by σ, and V by σ², which keeps them finite at the ends.
        target = sigma_rate * (z**2 - 1) + rate * z * difference
        # Over the batch: a weight that depended on the row's own pair would bias the regression.
        variance = 2 * sigma_rate**2 + rate**2 * difference.square().mean((1, 2), keepdim=True) + _LEAST_VARIANCE
        loss: Tensor = (self.path(t)[2] * (u + (t - start) * slope) - target).square() / variance
        return loss

    def read_out(self, network: Callable[..., Array], x: Array) -> Array:
        intervals = pairwise(np.linspace(0, 1, self.nodes + 1))
        return np.asarray(np.mean([network(x, start, end).sum(1) for start, end in intervals], 0))
