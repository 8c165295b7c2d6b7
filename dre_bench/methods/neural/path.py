"""The base class of methods that learn along a path from the denominator to the numerator."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from dre_bench.methods.neural.method import Network, TrainedMethod
from dre_bench.methods.neural.settings import Activation, Share, Step, Widths
from dre_bench.protocol import Array, Count, Positive, SearchSpace, later

if TYPE_CHECKING:
    from torch import Tensor

    from dre_bench.methods.neural.timed_network import TimedNetwork

_MARGIN = 1e-6  # times stay this far inside (0, 1), because a path's rate may be infinite at its ends


class PathBatch(NamedTuple):
    """What a path method's loss sees. Rows are (trials, rows, columns), and each time is (trials, rows, 1)."""

    denominator: Tensor
    numerator: Tensor
    noise: Tensor  # standard normal
    times: tuple[Tensor, ...]  # uniform on (0, 1), in rising order
    progress: float  # the share of all epochs that is done. It is 1 on held-out rows, so that their losses compare

    @property
    def time(self) -> Tensor:
        """The last of the times."""
        return self.times[-1]


@dataclass(frozen=True, kw_only=True)
class PathMethod(TrainedMethod):
    """The base class of a method that learns along a path from the denominator, at time 0, to the numerator, at time 1.

    Subclass it as a frozen dataclass, and write ``path`` and ``loss``. By default the network learns the time score,
    ∂ log pₜ(x) / ∂t, whose integral over time is the log ratio. Override ``read_out`` if yours learns something else.
    It takes every parameter of ``NeuralMethod``, some with other defaults, and these.

    Parameters
    ----------
    nodes : int, default=32
        How many times the network is evaluated on each row at prediction.
    draws : int, default=1
        How many times, each with its own noise, a step draws for each pair of rows.
    epoch_size : int or None, default=5120
        The pairs of rows in an epoch, whatever the samples' sizes. None makes an epoch one pass over the samples.

    Attributes
    ----------
    time_inputs : int
        How many times the network takes, and so how many a batch holds for each row. It is 1 unless you set it.
    per_column : bool
        Set it to give the network an output for each column. The read-out sums them.
    """

    nodes: Count = 32
    draws: Count = later(1)
    epoch_size: Count | None = later(None, default=5120)
    hidden: Widths = (128, 128, 128)
    hidden_activation: Activation | None = later(None, default="silu")
    learning_rate: Positive = 2e-3
    batch_size: Count = 256
    epochs: Count = 100
    patience: Count = 25
    averaging: Share = 0.99

    time_inputs: ClassVar[int] = 1
    per_column: ClassVar[bool] = False
    least_held_out: ClassVar[int] = 1600
    search_space: ClassVar[SearchSpace] = {
        "hidden": [(64, 64, 64), (128, 128), (128, 128, 128), (256, 256, 256)],
        "hidden_activation": ["elu", "silu"],
        "learning_rate": [1e-3, 2e-3, 5e-3],
        "weight_decay": [0.0, 1e-3],
        "normalize": ["none", "train"],
    }

    @abstractmethod
    def path(self, t: Tensor) -> tuple[Any, Any, Any]:
        """Return a, b and σ of the path xₜ = a · denominator + b · numerator + σ · noise, as tensors or numbers."""

    @abstractmethod
    def loss(self, network: TimedNetwork, batch: PathBatch) -> Tensor:
        """Return losses with the trials on the first axis. The other axes are averaged.

        Call ``network(x, *times)`` as often as you need, or ``network.with_derivative(x, *times)``.
        """

    def read_out(self, network: Callable[..., Array], x: Array) -> Array:
        """Return the log ratio of rows (rows, columns). Here ``network(x, *times)`` takes an array and numbers."""
        return np.asarray(np.mean([network(x, (node + 0.5) / self.nodes).sum(1) for node in range(self.nodes)], 0))

    def point(self, batch: PathBatch, t: Tensor) -> Tensor:
        """Return xₜ for each of a batch's pairs of rows."""
        a, b, sigma = self.path(t)
        point: Tensor = a * batch.denominator + b * batch.numerator + sigma * batch.noise
        return point

    @staticmethod
    def derivative(function: Callable[[Tensor], Any], t: Tensor) -> Any:
        """Return the derivative at ``t`` of a formula of time, such as a weight or ``path``, by autograd."""
        from dre_bench.methods.neural.timed_network import rate_of

        t = t.detach().requires_grad_()
        values = function(t)
        return tuple(rate_of(value, t) for value in values) if isinstance(values, tuple) else rate_of(values, t)

    def epoch_length(self) -> int | None:
        return self.epoch_size

    def network_ends(self, columns: int) -> tuple[int, int]:
        return columns + 2 * self.time_inputs, columns if self.per_column else 1

    def noise(self, rows: int, columns: int, rng: np.random.Generator) -> np.ndarray:
        times = np.sort(rng.random((rows, self.draws, self.time_inputs))).clip(_MARGIN, 1 - _MARGIN)
        normal = rng.standard_normal((rows, self.draws, columns), np.float32)
        return np.concatenate([normal, times], -1, dtype=np.float32)

    def held_out_loss(self, network: Callable[[Tensor], Tensor], batch: Tensor, noise: Tensor) -> Tensor:
        return self._mean_loss(network, batch, noise, 1.0)

    def step_record(
        self, network: Callable[[Tensor], Tensor], batch: Tensor, noise: Tensor, step: Step
    ) -> dict[str, Tensor]:
        return {"loss": self._mean_loss(network, batch, noise, step.progress)}

    def _mean_loss(self, network: Callable[[Tensor], Tensor], batch: Tensor, noise: Tensor, progress: float) -> Tensor:
        from dre_bench.methods.neural.timed_network import TimedNetwork

        numerator, denominator = (batch.repeat_interleave(self.draws, 2) if self.draws > 1 else batch).unbind(1)
        normal, *times = noise.flatten(1, 2).split_with_sizes([batch.shape[-1], *[1] * self.time_inputs], -1)
        timed = TimedNetwork(network, is_plain=self.is_fused and self.precision == "float32")
        losses = self.loss(timed, PathBatch(denominator, numerator, normal, tuple(times), progress))
        if losses.shape[:1] != batch.shape[:1]:
            raise ValueError("loss must keep the trials on its first axis: do not reduce it with .mean()")
        return losses.reshape(len(losses), -1).mean(1)

    def read_log_ratio(self, network: Network, x: Array) -> Array:
        def timed(rows: Array, *times: float) -> Array:
            clocks = [hand(np.pi * time) for time in times for hand in (np.cos, np.sin)]
            return np.pi * network(np.hstack([rows, np.tile(clocks, (len(rows), 1))]))

        return self.read_out(timed, x)
