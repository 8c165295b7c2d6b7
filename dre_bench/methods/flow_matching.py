from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from dre_bench.methods.neural.method import Network, OnePassMethod
from dre_bench.methods.neural.settings import Activation, Share, Widths
from dre_bench.methods.shared.designed import TWO_SAMPLES
from dre_bench.methods.shared.ties import DensityMethod
from dre_bench.protocol import Array, Count, Positive, SearchSpace

if TYPE_CHECKING:
    from torch import Tensor

_MOST_COLUMNS = 100
_NUDGE = 1e-3  # the step of the divergence's finite differences; large, as a network may work in float32


@dataclass(frozen=True, kw_only=True)
class FlowMatching(OnePassMethod, DensityMethod):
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
    tie_readings: ClassVar[int] = 1  # a prediction is costly already

    method_family = "density"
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
        z = rng.standard_normal((rows, columns), np.float32)
        time = rng.random((rows, 1), np.float32)
        return np.hstack([z, time])

    def network_input(self, batch: Tensor, noise: Tensor) -> Tensor:
        import torch

        z = noise[:, None, :, :-1]
        time = noise[:, None, :, -1:]
        side = torch.cat([torch.ones_like(time), torch.zeros_like(time)], 1)
        point = z.lerp(batch, time)
        return torch.cat([point, time.expand_as(side), side], -1).flatten(1, 2)

    def objective(self, output: Tensor, batch: Tensor, noise: Tensor) -> Tensor:
        z = noise[:, None, :, :-1]
        velocity, guessed_z = output.reshape(*batch.shape[:3], -1).chunk(2, -1)
        errors = (velocity - (batch - z)).square() + (guessed_z - z).square()
        return errors.mean((1, 2, 3))

    def read_log_ratio(self, network: Network, x: Array) -> Array:
        """Integrate from t = 1 back to t = 0, where the log ratio is 0 because both flows start from the same noise."""

        def fields(point: Array, time: float, *, in_numerator: bool) -> list[Array]:
            """Return the velocity and the noise."""
            conditions = np.tile([time, in_numerator], (len(point), 1))
            output = network(np.column_stack([point, conditions]))
            return np.hsplit(output, 2)

        def gap_at(point: Array, time: float) -> Array:
            other, _ = fields(point, time, in_numerator=False)
            velocity, _ = fields(point, time, in_numerator=True)
            return other - velocity

        step = 1 / self.steps
        log_ratio = np.zeros(len(x))
        for time in np.arange(self.steps - 0.5, 0, -1) * step:
            first_velocity, _ = fields(x, time + step / 2, in_numerator=True)
            middle = x - step / 2 * first_velocity
            velocity, _ = fields(middle, time, in_numerator=True)
            other, noise = fields(middle, time, in_numerator=False)
            gap = other - velocity
            for column, nudge in enumerate(_NUDGE * np.eye(x.shape[1])):  # the divergence, term by term
                change = gap_at(middle + nudge, time) - gap
                log_ratio += step * change[:, column] / _NUDGE
            log_ratio -= step * np.vecdot(gap, noise) / (1 - time)
            x = x - step * velocity
        return log_ratio
