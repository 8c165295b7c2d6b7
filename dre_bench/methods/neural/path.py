"""The base class of methods that learn along a path from the denominator to the numerator."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from dre_bench.methods.neural.method import Network, TrainedMethod
from dre_bench.methods.neural.settings import Activation, Share, Step, Widths
from dre_bench.methods.shared.ties import DensityMethod
from dre_bench.protocol import Array, Count, Positive, SearchSpace, later

if TYPE_CHECKING:
    from torch import Tensor

    from dre_bench.methods.neural.timed_network import TimedNetwork

_MARGIN = 1e-6  # times stay this far inside (0, 1), because a path's rate may be infinite at its ends


class PathBatch(NamedTuple):
    """The batch that ``PathMethod.loss`` is given.

    Attributes
    ----------
    denominator, numerator : Tensor of shape (trials, rows, columns)
        Rows of the two samples, paired at random, and scaled as the network sees them.
    noise : Tensor of shape (trials, rows, columns)
        Standard normal noise. That of the held-out rows is the same in every epoch, and so are their times.
    times : tuple of Tensor of shape (trials, rows, 1)
        ``time_inputs`` uniform draws from (0, 1) for each row, sorted in rising order.
    progress : float
        The share of all ``epochs`` that is done. On held-out rows it is always 1, so that epochs can be compared.
    """

    denominator: Tensor
    numerator: Tensor
    noise: Tensor
    times: tuple[Tensor, ...]
    progress: float

    @property
    def time(self) -> Tensor:
        """The last of ``times``, which for most methods is the only one."""
        return self.times[-1]


@dataclass(frozen=True, kw_only=True)
class PathMethod(TrainedMethod, DensityMethod):
    """The base class of a method that learns along a path from the denominator, at time 0, to the numerator, at time 1.

    Subclass it as a frozen dataclass, and write ``path`` and ``loss``. By default the network learns the time score,
    ∂ log pₜ(x) / ∂t, whose integral over time is the log ratio. Override ``read_out`` if yours learns something else.

    Besides the parameters below, it takes all those of ``NeuralMethod``. These have other defaults:
    ``hidden=(128, 128, 128)``, ``hidden_activation="silu"``, ``learning_rate=0.002``, ``batch_size=256``,
    ``epochs=100``, ``patience=25`` and ``averaging=0.99``. They are oracle-tuned: they were chosen by the error against
    the true ratio, on other seeds than the suites'.

    Parameters
    ----------
    nodes : int, default=32
        The number of network evaluations for each row at prediction. Where ties are spread, it is four times that.
    draws : int, default=1
        The number of points on the path that a step draws for each pair of rows. Each has its own time and noise.
    epoch_size : int or None, default=5120
        The pairs of rows in an epoch, whatever the samples' sizes. None makes an epoch one pass over the samples.
    spread_ties : bool, default=True
        Whether columns with many repeated values are made continuous for the fit, in a way that keeps the ratio.
        Turn it off for a method that is made for discrete data.

    Attributes
    ----------
    time_inputs : int
        The number of time arguments that the network takes, and so the length of ``batch.times``. The default is 1.
    per_column : bool
        Whether the network has an output for each column, which the read-out sums. By default it has one output.

    Examples
    --------
    ``python -m dre_bench new path NAME`` writes a complete path method to start from.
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
    trains_row_by_row: ClassVar[bool] = True
    predicts_row_by_row: ClassVar[bool] = True
    method_family: ClassVar[str] = "bridge"
    search_space: ClassVar[SearchSpace] = {
        "hidden": [(64, 64, 64), (128, 128), (128, 128, 128), (256, 256, 256)],
        "hidden_activation": ["elu", "silu"],
        "learning_rate": [1e-3, 2e-3, 5e-3],
        "weight_decay": [0.0, 1e-3],
        "normalize": ["none", "train"],
    }

    @abstractmethod
    def path(self, t: Tensor) -> tuple[Any, Any, Any]:
        """Return the coefficients of the path xₜ = a · denominator + b · numerator + σ · noise.

        Parameters
        ----------
        t : Tensor of shape (trials, rows, 1)
            Times from 0, where xₜ should be the denominator's row, to 1, where it should be the numerator's.

        Returns
        -------
        a, b, sigma : Tensor of the shape of t, or float
        """

    @abstractmethod
    def loss(self, network: TimedNetwork, batch: PathBatch) -> Tensor:
        """Return the loss of a batch. It is used for training, and on held-out rows for early stopping.

        Parameters
        ----------
        network : TimedNetwork
            Call ``network(x, *times)`` or ``network.with_derivative(x, *times)``, as often as you need.
        batch : PathBatch
            The pairs of rows, with their noise and times.

        Returns
        -------
        Tensor of shape (trials, ...)
            Losses, which the trainer averages over every axis but the first.
        """

    def read_out(self, network: Callable[..., Array], x: Array) -> Array:
        """Return the log ratios of rows. By default, integrate the network over time by the midpoint rule.

        Parameters
        ----------
        network : callable
            The trained network. ``network(x, *times)`` takes an array and numbers, and returns (rows, outputs).
        x : ndarray of shape (rows, columns)
            The rows, scaled as in training.

        Returns
        -------
        ndarray of shape (rows,)
        """
        midpoints = [(node + 0.5) / self.nodes for node in range(self.nodes)]
        scores = [network(x, time).sum(1) for time in midpoints]
        return np.asarray(np.mean(scores, 0))

    def point(self, batch: PathBatch, t: Tensor) -> Tensor:
        """Return the point xₜ on the path between each of a batch's pairs of rows.

        Parameters
        ----------
        batch : PathBatch
            The pairs of rows, and their noise.
        t : Tensor of shape (trials, rows, 1)
            The time for each pair, usually ``batch.time``.

        Returns
        -------
        Tensor of shape (trials, rows, columns)
        """
        a, b, sigma = self.path(t)
        point: Tensor = a * batch.denominator + b * batch.numerator + sigma * batch.noise
        return point

    @staticmethod
    def derivative(function: Callable[[Tensor], Any], t: Tensor) -> Any:
        """Differentiate a function of time, such as a weight or ``path``. Nest two calls for a second derivative.

        Parameters
        ----------
        function : callable
            Maps times to a tensor or a number, or to a tuple of them. Each row's value depends on its own time alone.
        t : Tensor of shape (trials, rows, 1)
            The times at which to differentiate.

        Returns
        -------
        Tensor, or tuple of Tensor
            The derivative of each value that ``function`` returns.
        """
        import torch

        from dre_bench.methods.neural.timed_network import rate_of

        nested = t.requires_grad
        with torch.enable_grad():  # a loss may compute its target under no_grad
            if not nested:
                t = t.detach().requires_grad_()
            values = function(t)
            if isinstance(values, Sequence):
                return tuple(rate_of(value, t, differentiable=nested) for value in values)
            return rate_of(values, t, differentiable=nested)

    def epoch_length(self) -> int | None:
        return self.epoch_size

    def network_ends(self, columns: int) -> tuple[int, int]:
        inputs = columns + 2 * self.time_inputs
        outputs = columns if self.per_column else 1
        return inputs, outputs

    def draw_noise(self, rows: int, columns: int, rng: np.random.Generator) -> np.ndarray:
        uniform = rng.random((rows, self.draws, self.time_inputs))
        times = np.sort(uniform).clip(_MARGIN, 1 - _MARGIN)
        normal = rng.standard_normal((rows, self.draws, columns), np.float32)
        return np.concatenate([normal, times], -1, dtype=np.float32)

    def typical_inputs(self, batch: Tensor, noise: Tensor) -> Tensor:
        """Return points from all along the path. Statistics of a single time would normalise the time away."""
        from dre_bench.methods.neural.timed_network import with_times

        pairs = self._path_batch(batch, noise, progress=0.0)
        return with_times(self.point(pairs, pairs.time), *pairs.times)

    def held_out_loss(self, network: Callable[[Tensor], Tensor], batch: Tensor, noise: Tensor) -> Tensor:
        return self._mean_loss(network, batch, noise, progress=1.0)

    def step_record(
        self, network: Callable[[Tensor], Tensor], batch: Tensor, noise: Tensor, step: Step
    ) -> dict[str, Tensor]:
        return {"loss": self._mean_loss(network, batch, noise, step.progress)}

    def _path_batch(self, batch: Tensor, noise: Tensor, progress: float) -> PathBatch:
        if self.draws > 1:
            batch = batch.repeat_interleave(self.draws, 2)
        numerator, denominator = batch.unbind(1)
        widths = [batch.shape[-1]] + [1] * self.time_inputs
        normal, *times = noise.flatten(1, 2).split_with_sizes(widths, -1)
        return PathBatch(denominator, numerator, normal, tuple(times), progress)

    def _mean_loss(self, network: Callable[[Tensor], Tensor], batch: Tensor, noise: Tensor, progress: float) -> Tensor:
        from dre_bench.methods.neural.timed_network import TimedNetwork

        timed = TimedNetwork(network, by_differences=self.is_fused and self.precision == "float32")
        losses = self.loss(timed, self._path_batch(batch, noise, progress))
        if losses.shape[:1] != batch.shape[:1]:
            raise ValueError("loss must keep the trials on its first axis: do not reduce it with .mean()")
        return losses.reshape(len(losses), -1).mean(1)

    def read_log_ratio(self, network: Network, x: Array) -> Array:
        def timed(rows: Array, *times: float) -> Array:
            encoded = [wave(np.pi * time) for time in times for wave in (np.cos, np.sin)]  # as in TimedNetwork
            inputs = np.hstack([rows, np.tile(encoded, (len(rows), 1))])
            return np.pi * network(inputs)

        return self.read_out(timed, x)
