"""The fused perceptron's activations and their derivatives. They work in fixed buffers, so a step allocates nothing."""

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
    """An activation that is bound to one layer's buffers."""

    before: Tensor  # the buffer for the layer's matrix product, which is the activation's input
    forward: list[Operation]  # these compute the units from `before`
    backward: list[Operation]  # these compute the gradient by `before` from the gradient by the units


def bind(name: str, units: Tensor, gradient: Tensor) -> Bound:
    """Bind an activation to the buffers of a layer's units and of their gradient.

    The backward pass writes its result over the units, which are no longer needed, so that a step touches less memory.
    """
    if name == "relu":
        mask = partial(_aten.threshold_backward.grad_input, gradient, units, 0, grad_input=units)
        return Bound(before=units, forward=[units.relu_], backward=[mask])
    kept = units.new_empty(units.shape)
    if name == "silu":
        # With s = sigmoid(z) and a = z s, the derivative is a + s (1 - a), which needs no second exponential.
        forward: list[Operation] = [partial(torch.sigmoid, units, out=kept), partial(units.mul_, kept)]
        derivative = partial(units.lerp_, units.new_ones(()), kept)
        return Bound(before=units, forward=forward, backward=[derivative, partial(units.mul_, gradient)])
    # The arguments that each of torch's own backward kernels takes after the gradient.
    arguments = {
        "leaky_relu": (kept, 0.01, False),  # input, negative slope, whether that input is the result
        "elu": (1, 1, 1, True, units),  # alpha, scale, input scale, whether the result is given, result
        "gelu": (kept,),
        "tanh": (units,),
        "softplus": (kept, 1, 20),  # input, beta, threshold
    }
    backward_kernel = getattr(_aten, f"{name}_backward").grad_input
    backward = partial(backward_kernel, gradient, *arguments[name], grad_input=units)
    if name == "gelu":
        # On a CPU, torch's GELU fills a strided output wrongly. The gradient's buffer is contiguous, and still unused.
        forward = [partial(_aten.gelu.out, kept, out=gradient), partial(units.copy_, gradient)]
    else:
        forward = [partial(getattr(_aten, name).out, kept, out=units)]
    return Bound(before=kept, forward=forward, backward=[backward])
