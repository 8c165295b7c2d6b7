"""A network of a row and of times, as a path method's loss calls it, with its derivative by time."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

# Steps of time at which, in float32, rounding and curvature cost about the same.
_CENTRAL_STEP, _FORWARD_STEP = 2**-8, 2**-11


@dataclass(frozen=True)
class TimedNetwork:
    """Each time enters as the cosine and the sine of the angle πt. The raw output is per unit of that angle."""

    function: Callable[[Tensor], Tensor]
    is_plain: bool  # it works in float32 and draws no random numbers, so two passes differ by their inputs alone

    def __call__(self, x: Tensor, *times: Tensor | float) -> Tensor:
        """Map rows (trials, rows, columns) and times (trials, rows, 1), or numbers, to (trials, rows, outputs)."""
        angles = [torch.pi * _per_row(time, x) for time in times]
        clocks = [hand for angle in angles for hand in (angle.cos(), angle.sin())]
        return torch.pi * self.function(torch.cat([x, *clocks], -1))

    def with_derivative(self, x: Tensor, *times: Tensor, detach: bool = False) -> tuple[Tensor, Tensor]:
        """Return the output, and its derivative by the last time at fixed ``x``. ``detach`` keeps gradients out of it.

        A difference quotient needs only ordinary passes, which the fused engine makes twice as fast as autograd.
        """
        *earlier, time = times
        if not self.is_plain:
            time = time.detach().requires_grad_()
            output = self(x, *earlier, time)
            return output, rate_of(output, time, differentiable=not detach)
        if detach:
            output = self(x, *times)
            with torch.no_grad():
                return output, (self(x, *earlier, time + _FORWARD_STEP) - output) / _FORWARD_STEP
        after, before = (self(x, *earlier, time + step) for step in (_CENTRAL_STEP, -_CENTRAL_STEP))
        return (after + before) / 2, (after - before) / (2 * _CENTRAL_STEP)


def rate_of(values: Tensor | float, time: Tensor, *, differentiable: bool = False) -> Tensor:
    """Differentiate values (trials, rows, any), each by its own row's time (trials, rows, 1), with autograd."""
    if not (isinstance(values, Tensor) and values.requires_grad):
        return torch.zeros_like(time)
    if values.shape[-1] == 1:
        return torch.autograd.grad(values.sum(), time, retain_graph=True, create_graph=differentiable)[0]
    # A backward pass is linear in what it starts from, so a second one through it gives every column at once.
    start = torch.zeros_like(values, requires_grad=True)
    (mixed,) = torch.autograd.grad(values, time, start, create_graph=True)
    return torch.autograd.grad(mixed.sum(), start, retain_graph=True, create_graph=differentiable)[0]


def _per_row(time: Tensor | float, x: Tensor) -> Tensor:
    return time if isinstance(time, Tensor) else x.new_full((*x.shape[:2], 1), time)
