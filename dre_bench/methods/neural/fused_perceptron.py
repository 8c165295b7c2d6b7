"""A stack of perceptrons, one per trial, with the backward pass written out.

Weights are (trials, outputs, inputs + 1) and activations (trials, units + 1, rows). The last row of
every activation is 1, so the matrix products also add a layer's bias and compute its gradient.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from dre_bench.methods.neural.activations import Operation, bind
from dre_bench.methods.neural.arithmetic import product
from dre_bench.methods.neural.engine import FlatWeights
from dre_bench.protocol import Array


def initial_layers(sizes: Sequence[int], rng: np.random.Generator) -> list[np.ndarray]:
    """Draw one trial's weights, from the distribution that ``torch.nn.Linear`` gives them."""
    return [
        (rng.uniform(-1, 1, (outputs, inputs + 1)) / inputs**0.5).astype(np.float32)
        for inputs, outputs in pairwise(sizes)
    ]


def layers_of(module: nn.Module) -> list[np.ndarray]:
    """Return the weights of a perceptron that was made as a torch module."""
    linear = [part for part in module.modules() if isinstance(part, nn.Linear)]
    return [torch.column_stack([part.weight, part.bias]).detach().numpy() for part in linear]


def evaluate(layers: Sequence[Tensor], x: Tensor, activation: str) -> Tensor:
    """Map (trials, rows, inputs) to (trials, rows, outputs)."""
    activate = torch.relu_ if activation == "relu" else getattr(nn.functional, activation)
    for depth, layer in enumerate(layers):
        if depth:
            x = activate(x)
        bias = layer[:, None, :, -1]
        weight = layer[:, :, :-1]
        x = torch.baddbmm(bias, x, weight.mT)
    return x


def predict(layers: Sequence[np.ndarray], x: Array, activation: str = "relu") -> Array:
    """Map one trial's (rows, inputs) to (rows, outputs), in float64 so that no row depends on its neighbours."""
    stacked = [torch.from_numpy(layer).double()[None] for layer in layers]
    parts = torch.split(torch.from_numpy(x)[None], 512, 1)  # to stay in the cache
    outputs = [evaluate(stacked, part, activation) for part in parts]
    return torch.cat(outputs, 1)[0].numpy()


class FusedEngine:
    """The ``Engine`` for perceptrons. Each pass of a step has its own buffers, and their gradients are summed."""

    needs_statistics = False

    def __init__(self, layers: Sequence[Tensor], activation: str = "relu", *, rounded: bool) -> None:
        self.weights = FlatWeights(layers)
        self.activation = activation
        self.buffers: list[Tensor] = []
        self._rounded = rounded  # in bfloat16 the products use a rounded copy, and Adam still works in float32
        self._made: list[tuple[Passes, Tensor]] = []  # this step's passes, each with its output
        self._tracked: list[Tensor] = []  # the weights as autograd sees them, if this step used `forward_again`
        self._bind()

    def share_statistics(self, inputs: Tensor) -> None:
        """Do nothing, as a perceptron has no BatchNorm."""

    def forward(self, inputs: Tensor) -> Tensor:
        if inputs.requires_grad:
            return self.forward_again(inputs)
        rows = inputs.shape[1]
        place = (len(self._made), rows)
        if place not in self._passes:
            self._passes[place] = Passes(self._working, self.activation, rows)
        passes = self._passes[place]
        passes.inputs.copy_(inputs)
        if self._rounded:
            self._working.flat.copy_(self.weights.flat)
        passes.forward()
        output = passes.outputs.mT.float().detach()
        output.requires_grad_(torch.is_grad_enabled())
        self._made.append((passes, output))
        return output

    def forward_again(self, inputs: Tensor) -> Tensor:
        if not self._tracked:
            self._tracked = [layer.detach().requires_grad_() for layer in self.weights.layers]
        return evaluate(self._tracked, inputs, self.activation)

    def gradient(self, loss: Tensor) -> FlatWeights:
        made = [(passes, output) for passes, output in self._made if output.requires_grad]
        tracked = self._tracked
        self._made = []
        self._tracked = []
        outputs = [output for _, output in made]
        sources = [*outputs, *tracked]
        found = torch.autograd.grad(loss, sources, materialize_grads=len(sources) > 1)
        by_outputs, by_weights = found[: len(made)], found[len(made) :]
        parts = [passes.backward(by_output) for (passes, _), by_output in zip(made, by_outputs, strict=True)]
        if tracked:
            parts.append(FlatWeights(by_weights))
        total, *others = parts
        if self._rounded:
            total = FlatWeights([layer.float() for layer in total.layers])
        for other in others:
            total.flat.add_(other.flat)
        return total

    def evaluate(self, weights: FlatWeights, inputs: Tensor) -> Tensor:
        return evaluate(weights.layers, inputs, self.activation)

    def keep(self, trials: Tensor) -> None:
        self.weights = self.weights.select(trials)
        self._bind()

    def export(self, trial: int, tensors: list[np.ndarray]) -> Callable[[Array], Array]:
        return partial(predict, tensors, activation=self.activation)

    def _bind(self) -> None:
        self._passes: dict[tuple[int, int], Passes] = {}  # by place in the step, and number of rows
        self._working = self.weights.zeros(torch.bfloat16) if self._rounded else self.weights


class Passes:
    """The forward and backward pass for one number of rows, bound once to preallocated buffers."""

    def __init__(self, weights: FlatWeights, activation: str, rows: int) -> None:
        layers = weights.layers
        trials, outputs, _ = layers[-1].shape
        activations = [layer.new_ones(trials, layer.shape[2], rows) for layer in layers]
        self.inputs = activations[0][:, :-1].mT
        self.outputs = layers[-1].new_empty(trials, outputs, rows)
        self._output_gradient = torch.empty_like(self.outputs)
        self._gradients = weights.zeros(weights.flat.dtype)
        widest = max(layer.shape[2] for layer in layers)
        scratch = self.outputs.new_empty(trials * widest * rows)

        # Both lists are built from the output down, so the forward one grows at its start.
        self._forward: list[Operation] = [product(layers[-1], activations[-1], self.outputs)]
        self._backward: list[Operation] = []
        delta = self._output_gradient
        for depth in reversed(range(len(layers))):
            self._backward.append(product(delta, activations[depth].mT, self._gradients.layers[depth]))
            if depth:
                units = activations[depth][:, :-1]
                by_units = scratch[: units.numel()].view(units.shape)
                bound = bind(activation, units, by_units)
                to_units = product(layers[depth - 1], activations[depth - 1], out=bound.before)
                self._forward = [to_units, *bound.forward, *self._forward]
                without_bias = layers[depth][:, :, :-1]
                back_to_units = product(without_bias.mT, delta, out=by_units)
                self._backward += [back_to_units, *bound.backward]
                delta = units

    def forward(self) -> None:
        for operation in self._forward:
            operation()

    def backward(self, by_output: Tensor) -> FlatWeights:
        """Return the gradient by the weights, given that by the outputs, (trials, rows, outputs)."""
        self._output_gradient.copy_(by_output.mT)
        for operation in self._backward:
            operation()
        return self._gradients
