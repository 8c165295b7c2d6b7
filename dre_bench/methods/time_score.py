from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from dre_bench.methods.neural.method import Network, TrainedMethod
from dre_bench.methods.neural.settings import Activation, Share, Widths
from dre_bench.methods.shared.designed import TWO_SAMPLES
from dre_bench.protocol import Array, Count, Positive, SearchSpace, later

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True, kw_only=True)
class TimeScore(TrainedMethod):
    """Conditional time score matching on a bridge from denominator to numerator (Yu et al. 2025).

    Time is an angle, t = (1 - cos a) / 2, and the network gives the score per unit of a, which is the
    time score times sqrt(t (1 - t)). That puts draws and quadrature nodes near the ends, where the
    score changes fastest.
    """

    variance: Positive = 2.0  # of the bridge's noise; 2 keeps standardised columns at variance 1 all along
    nodes: Count = 32  # of the integral over time
    hidden: Widths = (128, 128, 128)  # the authors' are 256 wide, for an endless stream of rows
    hidden_activation: Activation | None = later(None, default="silu")  # their ELU stalls on `correlated`
    learning_rate: Positive = 2e-3
    epochs: Count = 500
    patience: Count = 60
    averaging: Share = 0.99

    least_held_out: ClassVar[int] = 1600

    designed_on = TWO_SAMPLES
    cites = ("yu2025density",)
    search_space: ClassVar[SearchSpace] = {
        "hidden": [(512,), (128, 128), (128, 128, 128), (256, 256, 256)],
        "hidden_activation": ["relu", "elu", "silu"],
        "learning_rate": [1e-3, 2e-3, 5e-3],
        "variance": [0.25, 1.0, 2.0],
        "normalize": ["none", "train"],
    }

    def network_ends(self, columns: int) -> tuple[int, int]:
        return columns + 2, columns

    def noise(self, rows: int, columns: int, rng: np.random.Generator) -> np.ndarray:
        clock = _clock(rng.uniform(0, np.pi, rows))
        return np.hstack([rng.standard_normal((rows, columns), np.float32), clock], dtype=np.float32)

    def network_input(self, batch: Tensor, noise: Tensor) -> Tensor:
        import torch

        epsilon, cosine, sine = noise[..., :-2], noise[..., -2:-1], noise[..., -1:]
        point = batch[:, 1].lerp(batch[:, 0], (1 - cosine) / 2) + self.variance**0.5 * sine / 2 * epsilon
        return torch.cat([point, cosine, sine], -1)

    def objective(self, output: Tensor, batch: Tensor, noise: Tensor) -> Tensor:
        epsilon, cosine, sine = noise[..., :-2], noise[..., -2:-1], noise[..., -1:]
        # Both sides are multiplied by sin a, which keeps the target finite at the ends.
        target = cosine * (epsilon**2 - 1) + sine * epsilon * (batch[:, 0] - batch[:, 1]) / self.variance**0.5
        errors: Tensor = (sine * output - target).square() / (1 + cosine.square())
        return errors.mean((1, 2))

    def read_log_ratio(self, network: Network, x: Array) -> Array:
        clocks = _clock((np.arange(self.nodes) + 0.5) * np.pi / self.nodes)
        scores = [network(np.hstack([x, np.tile(clock, (len(x), 1))])).sum(1) for clock in clocks]
        return np.asarray(np.pi * np.mean(scores, 0))


def _clock(angle: Array) -> Array:
    return np.column_stack([np.cos(angle), np.sin(angle)])
