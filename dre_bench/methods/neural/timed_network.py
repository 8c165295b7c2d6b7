"""The network that a path method's loss calls: a function of rows and times, with a derivative by time."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

# Step sizes of the finite differences. In float32, these balance the rounding error against the truncation error.
_CENTRAL_STEP = 2**-8
_FORWARD_STEP = 2**-11


@dataclass(frozen=True)
class TimedNetwork:
    """A network of rows and times.

    Each time t enters as cos πt and sin πt. The output is multiplied by π, so that the layers learn a rate per unit of
    the angle πt, and the caller gets a rate per unit of t.
    """

    function: Callable[[Tensor], Tensor]
    by_differences: bool  # finite differences are safe: the network works in float32, and draws no random numbers

    def __call__(self, x: Tensor, *times: Tensor | float) -> Tensor:
        """Run the network.

        Parameters
        ----------
        x : Tensor of shape (trials, rows, columns)
            The points. There may be any number of rows.
        *times : Tensor of shape (trials, rows, 1), or float
            As many times as the method's ``time_inputs``.

        Returns
        -------
        Tensor of shape (trials, rows, outputs)
        """
        return torch.pi * self.function(with_times(x, *times))

    def with_derivative(self, x: Tensor, *times: Tensor | float, detach: bool = False) -> tuple[Tensor, Tensor]:
        """Return the output, and its derivative by the last time with ``x`` held fixed.

        The default perceptron uses a finite difference, which needs only the fused engine's ordinary passes. Any other
        network uses autograd.

        Parameters
        ----------
        x, *times
            As in a plain call.
        detach : bool, default=False
            Whether to stop the gradient from flowing through the derivative, which is cheaper.

        Returns
        -------
        output, derivative : Tensor of shape (trials, rows, outputs)
        """
        earlier = times[:-1]
        time = _per_row(times[-1], x)
        if not self.by_differences:
            tracking = torch.is_grad_enabled()
            with torch.enable_grad():  # a loss may compute its target under no_grad
                time = time.detach().requires_grad_()
                output = self(x, *earlier, time)
                rate = rate_of(output, time, differentiable=tracking and not detach)
            if not tracking:
                output = output.detach()
            return output, rate
        if detach:
            output = self(x, *times)
            with torch.no_grad():
                after = self(x, *earlier, time + _FORWARD_STEP)
                return output, (after - output) / _FORWARD_STEP
        after = self(x, *earlier, time + _CENTRAL_STEP)
        before = self(x, *earlier, time - _CENTRAL_STEP)
        return (after + before) / 2, (after - before) / (2 * _CENTRAL_STEP)


def with_times(x: Tensor, *times: Tensor | float) -> Tensor:
    """Return the network's inputs: the columns, and then cos πt and sin πt for each time."""
    angles = [torch.pi * _per_row(time, x) for time in times]
    encoded = [wave for angle in angles for wave in (angle.cos(), angle.sin())]
    return torch.cat([x, *encoded], -1)


def rate_of(values: Tensor | float, time: Tensor, *, differentiable: bool = False) -> Tensor:
    """Differentiate each row of ``values`` (trials, rows, any) by that row's ``time`` (trials, rows, 1)."""
    if not (isinstance(values, Tensor) and values.requires_grad):
        return torch.zeros_like(time)
    if values.shape[-1] == 1:
        return torch.autograd.grad(values.sum(), time, retain_graph=True, create_graph=differentiable)[0]
    # The double-backward trick: a vector-Jacobian product is linear in its vector, so its gradient by that vector
    # gives the derivative of every column at once.
    start = torch.zeros_like(values, requires_grad=True)
    (mixed,) = torch.autograd.grad(values, time, start, create_graph=True)
    return torch.autograd.grad(mixed.sum(), start, retain_graph=True, create_graph=differentiable)[0]


def _per_row(time: Tensor | float, x: Tensor) -> Tensor:
    shape = (*x.shape[:2], 1)
    return time.expand(shape) if isinstance(time, Tensor) else x.new_full(shape, time)
