from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from dre_bench.methods.neural.method import Network, OnePassMethod
from dre_bench.methods.neural.settings import Activation, Share, Widths
from dre_bench.methods.shared.designed import TWO_SAMPLES
from dre_bench.protocol import Array, Count, Positive, SearchSpace

if TYPE_CHECKING:
    from torch import Tensor

_MOST_COLUMNS = 100
_NUDGE = 1e-3  # the step of the divergence's finite differences; large, as a network may work in float32


@dataclass(frozen=True, kw_only=True)
class FlowMatching(OnePassMethod):
    """Flows from noise to each sample, with the log ratio integrated along the numerator's (Antipov et al. 2026).

    On xₜ = (1 - t) z + t x, one network that is told t and the sample learns the velocity v, from x - z, and the
    noise, from z. The score g is minus that noise over 1 - t. For u = v_de - v_nu, d log r/dt = div u + u·g_de.
    """

    steps: Count = 12  # of the midpoint rule, at prediction
    hidden: Widths = (128, 128)
    hidden_activation: Activation | None = "silu"  # the divergence needs a smooth field
    learning_rate: Positive = 3e-3
    epochs: Count = 200
    patience: Count = 30
    averaging: Share = 0.99

    least_held_out: ClassVar[int] = 1600
    predicts_row_by_row: ClassVar[bool] = True  # the divergence nudges all rows at once

    designed_on = TWO_SAMPLES
    cites = ("antipov2026flow",)
    search_space: ClassVar[SearchSpace] = {
        "hidden": [(64, 64), (128, 128), (256, 256, 256)],
        "learning_rate": [1e-3, 3e-3, 1e-2],
        "weight_decay": [0.0, 1e-4, 1e-3],
        "normalize": ["none", "train"],
    }

    def declines(self, numerator: Array, denominator: Array, *, split: int | None) -> str | None:
        if numerator.shape[1] > _MOST_COLUMNS:
            return f"Its divergence costs a pass of the network for each column, so it takes at most {_MOST_COLUMNS}."
        return None

    def network_ends(self, columns: int) -> tuple[int, int]:
        return columns + 2, 2 * columns

    def draw_noise(self, rows: int, columns: int, rng: np.random.Generator) -> np.ndarray:
        """Draw z, and t as a last column. Both samples use the same draws, so that their errors tend to cancel."""
        return np.hstack([rng.standard_normal((rows, columns), np.float32), rng.random((rows, 1), np.float32)])

    def network_input(self, batch: Tensor, noise: Tensor) -> Tensor:
        import torch

        z, time = noise[:, None, :, :-1], noise[:, None, :, -1:]
        side = torch.cat([torch.ones_like(time), torch.zeros_like(time)], 1)
        return torch.cat([z.lerp(batch, time), time.expand_as(side), side], -1).flatten(1, 2)

    def objective(self, output: Tensor, batch: Tensor, noise: Tensor) -> Tensor:
        z = noise[:, None, :, :-1]
        velocity, guessed_z = output.reshape(*batch.shape[:3], -1).chunk(2, -1)
        return ((velocity - (batch - z)).square() + (guessed_z - z).square()).mean((1, 2, 3))

    def read_log_ratio(self, network: Network, x: Array) -> Array:
        """Integrate from t = 1 back to t = 0, where the log ratio is 0 because both flows start from the same noise."""

        def fields(point: Array, time: float, in_numerator: bool) -> list[Array]:
            return np.hsplit(network(np.column_stack([point, np.tile([time, in_numerator], (len(point), 1))])), 2)

        def gap(point: Array, time: float) -> Array:
            return fields(point, time, False)[0] - fields(point, time, True)[0]

        step, log_ratio = 1 / self.steps, np.zeros(len(x))
        for time in np.arange(self.steps - 0.5, 0, -1) * step:
            middle = x - step / 2 * fields(x, time + step / 2, True)[0]
            (velocity, _), (other, noise) = fields(middle, time, True), fields(middle, time, False)
            for column, nudge in enumerate(_NUDGE * np.eye(x.shape[1])):
                log_ratio += step * (gap(middle + nudge, time) - (other - velocity))[:, column] / _NUDGE
            log_ratio -= step * np.vecdot(other - velocity, noise) / (1 - time)
            x = x - step * velocity
        return log_ratio
