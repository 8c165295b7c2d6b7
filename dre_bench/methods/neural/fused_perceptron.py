"""A stack of ReLU perceptrons, one per trial, with the backward pass written out.

Weights are (trials, outputs, inputs + 1) and activations (trials, units + 1, rows). The last row of
every activation is 1, so a layer's bias and its gradient ride along in the matrix products.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor

from dre_bench.methods.neural.arithmetic import product
from dre_bench.methods.neural.engine import FlatWeights
from dre_bench.protocol import Array


def initial_layers(sizes: Sequence[int], rng: np.random.Generator) -> list[np.ndarray]:
    """One trial's weights, with the distribution that ``torch.nn.Linear`` gives them."""
    return [
        (rng.uniform(-1, 1, (outputs, inputs + 1)) / inputs**0.5).astype(np.float32)
        for inputs, outputs in pairwise(sizes)
    ]


def evaluate(layers: Sequence[Tensor], x: Tensor) -> Tensor:
    """Map (trials, rows, inputs) to (trials, rows, outputs)."""
    for depth, layer in enumerate(layers):
        x = torch.baddbmm(layer[:, None, :, -1], x.relu_() if depth else x, layer[:, :, :-1].mT)
    return x


def predict(layers: Sequence[np.ndarray], x: Array) -> Array:
    """Map one trial's (rows, inputs) to (rows, outputs), in float64 so that no row depends on its neighbours."""
    return evaluate([torch.from_numpy(layer).double()[None] for layer in layers], torch.from_numpy(x)[None])[0].numpy()


class FusedEngine:
    def __init__(self, layers: Sequence[Tensor], *, rounded: bool) -> None:
        self.weights = FlatWeights(layers)
        self.buffers: list[Tensor] = []
        self._rounded = rounded  # in bfloat16 the products use a rounded copy, and Adam still works in float32
        self._bind()

    def forward(self, inputs: Tensor) -> Tensor:
        if (width := inputs.shape[1]) not in self._by_width:
            self._by_width[width] = Passes(self._working, self._working_gradients, width)
        self._passes = self._by_width[width]
        self._passes.inputs.copy_(inputs)
        if self._rounded:
            self._working.flat.copy_(self.weights.flat)
        self._passes.forward()
        self._output = self._passes.outputs.mT.float().detach().requires_grad_()
        self._tracked: list[Tensor] = []
        return self._output

    def forward_again(self, inputs: Tensor) -> Tensor:
        self._tracked = self._tracked or [layer.detach().requires_grad_() for layer in self.weights.layers]
        return evaluate(self._tracked, inputs)

    def gradient(self, loss: Tensor) -> Tensor:
        by_output, *by_layer = torch.autograd.grad(
            loss, [self._output, *self._tracked], materialize_grads=bool(self._tracked)
        )
        self._passes.output_gradient.copy_(by_output.mT)
        self._passes.backward()
        if self._rounded:
            self._gradients.flat.copy_(self._working_gradients.flat)
        for total, further in zip(self._gradients.layers, by_layer, strict=False):
            total += further
        return self._gradients.flat

    def evaluate(self, weights: FlatWeights, inputs: Tensor) -> Tensor:
        return evaluate(weights.layers, inputs)

    def keep(self, trials: Tensor) -> None:
        self.weights = self.weights.select(trials)
        self._bind()

    def export(self, trial: int, tensors: list[np.ndarray]) -> Callable[[Array], Array]:
        return partial(predict, tensors)

    def _bind(self) -> None:
        self._by_width: dict[int, Passes] = {}
        self._gradients = self.weights.zeros()
        self._working = self.weights.zeros(torch.bfloat16) if self._rounded else self.weights
        self._working_gradients = self.weights.zeros(torch.bfloat16) if self._rounded else self._gradients


class Passes:
    """The forward and backward pass for one number of rows, bound once to preallocated buffers."""

    def __init__(self, weights: FlatWeights, gradients: FlatWeights, rows: int) -> None:
        layers = weights.layers
        trials, outputs, _ = layers[-1].shape
        activations = [layer.new_ones(trials, layer.shape[2], rows) for layer in layers]
        self.inputs = activations[0][:, :-1].mT
        self.outputs = layers[-1].new_empty(trials, outputs, rows)
        self.output_gradient = torch.empty_like(self.outputs)

        self._forward: list[Callable[[], object]] = []
        for layer, (below, above) in zip(layers, pairwise(activations), strict=False):
            self._forward += [product(layer, below, above[:, :-1]), above.relu_]
        self._forward.append(product(layers[-1], activations[-1], self.outputs))

        self._backward: list[Callable[[], object]] = []
        delta = self.output_gradient
        scratch = delta.new_empty(trials * max(layer.shape[2] for layer in layers) * rows)
        for depth in reversed(range(len(layers))):
            self._backward.append(product(delta, activations[depth].mT, gradients.layers[depth]))
            if depth:
                units = activations[depth][:, :-1]
                unmasked = scratch[: units.numel()].view(units.shape)
                self._backward.append(product(layers[depth][:, :, :-1].mT, delta, unmasked))
                # The activations are spent, so their gradient overwrites them: less to keep in the cache.
                mask = torch.ops.aten.threshold_backward.grad_input
                self._backward.append(partial(mask, unmasked, units, 0, grad_input=units))
                delta = units

    def forward(self) -> None:
        for operation in self._forward:
            operation()

    def backward(self) -> None:
        for operation in self._backward:
            operation()
