"""The activations of the fused perceptron, with their derivatives, bound to buffers so that a step allocates none."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor, nn

MODULES: dict[str, type[nn.Module]] = {
    "relu": nn.ReLU,
    "leaky_relu": nn.LeakyReLU,
    "elu": nn.ELU,
    "gelu": nn.GELU,
    "silu": nn.SiLU,
    "tanh": nn.Tanh,
    "softplus": nn.Softplus,
}
_aten = torch.ops.aten
Operation = Callable[[], object]


class Bound(NamedTuple):
    before: Tensor  # where the layer's product must go
    forward: list[Operation]  # from there to the units
    backward: list[Operation]  # from the units' gradient to that of the product


def bind(name: str, units: Tensor, gradient: Tensor) -> Bound:
    """Bind an activation to its buffers. The backward pass overwrites the spent units, so less stays in the cache."""
    if name == "relu":
        return Bound(
            units, [units.relu_], [partial(_aten.threshold_backward.grad_input, gradient, units, 0, grad_input=units)]
        )
    kept = units.new_empty(units.shape)
    if name == "silu":
        # With s = sigmoid(z) and a = z s, the derivative is a + s (1 - a), which needs no second exponential.
        forward: list[Operation] = [partial(torch.sigmoid, units, out=kept), partial(units.mul_, kept)]
        return Bound(units, forward, [partial(units.lerp_, units.new_ones(()), kept), partial(units.mul_, gradient)])
    # What each of torch's own backward kernels takes after the gradient.
    arguments = {
        "leaky_relu": (kept, 0.01, False),
        "elu": (1, 1, 1, True, units),
        "gelu": (kept,),
        "tanh": (units,),
        "softplus": (kept, 1, 20),
    }
    backward = partial(getattr(_aten, f"{name}_backward").grad_input, gradient, *arguments[name], grad_input=units)
    return Bound(kept, [partial(getattr(_aten, name).out, kept, out=units)], [backward])
