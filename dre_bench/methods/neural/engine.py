"""What the training loop asks of a stack of networks, and how their weights are held."""

from collections.abc import Callable, Sequence
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from dre_bench.protocol import Array


class FlatWeights:
    """Every layer of every trial as views of one flat tensor, so that Adam is a single operation."""

    def __init__(self, layers: Sequence[Tensor]) -> None:
        self.flat = torch.cat([layer.flatten() for layer in layers])
        parts = torch.split(self.flat, [layer.numel() for layer in layers])
        self.layers = [part.view(layer.shape) for part, layer in zip(parts, layers, strict=True)]

    def zeros(self, dtype: torch.dtype = torch.float32) -> "FlatWeights":
        return FlatWeights([torch.zeros_like(layer, dtype=dtype) for layer in self.layers])

    def select(self, trials: Tensor) -> "FlatWeights":
        return FlatWeights([layer[trials] for layer in self.layers])


class Engine(Protocol):
    """One network for each trial. Inputs are (trials, rows, inputs), and outputs (trials, rows, outputs)."""

    weights: FlatWeights
    buffers: list[Tensor]  # what the networks hold but do not train, such as BatchNorm's statistics

    def forward(self, inputs: Tensor) -> Tensor:
        """Make one of a step's passes, in training mode."""

    def forward_again(self, inputs: Tensor) -> Tensor:
        """Make a pass that autograd can differentiate twice, and by its inputs."""

    def gradient(self, loss: Tensor) -> FlatWeights:
        """Differentiate a scalar that came of this step's passes, which ends the step."""

    def evaluate(self, weights: FlatWeights, inputs: Tensor) -> Tensor:
        """Make a pass outside training, with these weights."""

    def keep(self, trials: Tensor) -> None:
        """Drop all trials but those at these positions."""

    def export(self, trial: int, tensors: list[np.ndarray]) -> Callable[[Array], Array]:
        """Make a network for the CPU of a trial's weights and then its buffers. ``trial`` is its first position."""
