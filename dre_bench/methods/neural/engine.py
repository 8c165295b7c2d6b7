"""The interface between the training loop and a stack of networks, and the container for their weights."""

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
    needs_statistics: bool  # whether every step must start with `share_statistics`

    def share_statistics(self, inputs: Tensor) -> None:
        """Measure BatchNorm's statistics on these inputs, and use them in every later pass of this step."""

    def forward(self, inputs: Tensor) -> Tensor:
        """Run the networks in training mode. A step may do so several times."""

    def forward_again(self, inputs: Tensor) -> Tensor:
        """Like ``forward``, but autograd can differentiate the result twice, and by the inputs too."""

    def gradient(self, loss: Tensor) -> FlatWeights:
        """Return the gradient of a scalar that was computed from this step's passes. This ends the step."""

    def evaluate(self, weights: FlatWeights, inputs: Tensor) -> Tensor:
        """Run the networks in evaluation mode, with these weights."""

    def keep(self, trials: Tensor) -> None:
        """Drop all trials but those at these positions."""

    def export(self, trial: int, tensors: list[np.ndarray]) -> Callable[[Array], Array]:
        """Make a CPU network from a trial's weights and buffers. ``trial`` is its position in the initial stack."""
