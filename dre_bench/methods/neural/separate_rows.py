"""Keeps a network's rows from affecting each other, for methods that differentiate it row by row.

Such a method needs one function of a single row. BatchNorm becomes one when every pass of a step uses the same
statistics. A network that mixes its rows in any other way is refused.
"""

import copy
from collections.abc import Callable, Sequence
from contextlib import nullcontext
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from dre_bench.methods.neural.modules import Blueprint, seeded
from dre_bench.protocol import InputError

_PROBE_BITS = 4  # the probe has 2⁴ rows
_ROUNDING = 1e-4  # a smaller change, as a share of the largest output, may be rounding


class Moments(NamedTuple):
    """The statistics of one call of BatchNorm, with a value for each channel."""

    mean: Tensor
    variance: Tensor

    @classmethod
    def stacked(cls, by_trial: Sequence["Moments"]) -> "Moments":
        means, variances = zip(*by_trial, strict=True)
        return cls(torch.stack(means), torch.stack(variances))


class SharedStatistics(TorchFunctionMode):
    """Normalises each call of BatchNorm in one training pass by the ``given`` moments, in their order.

    With none given, it measures the pass's own, and updates the running statistics as usual. The moments stay
    differentiable by the weights, so that a step accounts for how it moves them.
    """

    def __init__(self, given: Sequence[Moments] = ()) -> None:
        super().__init__()
        self.given = given
        self.used: list[Moments] = []

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is nn.functional.batch_norm:
            func = self._batch_norm
        return func(*args, **(kwargs or {}))

    def _batch_norm(
        self,
        x: Tensor,
        running_mean: Tensor | None,
        running_var: Tensor | None,
        weight: Tensor | None = None,
        bias: Tensor | None = None,
        training: bool = False,
        momentum: float = 0.1,
        eps: float = 1e-5,
    ) -> Tensor:
        arguments = (x, running_mean, running_var, weight, bias, training, momentum, eps)
        if not training:
            return nn.functional.batch_norm(*arguments)
        if self.given:
            if len(self.used) == len(self.given):
                raise InputError("A path method's network must call BatchNorm equally often in every pass.")
            moments = self.given[len(self.used)]
        elif x.numel() == x.shape[1] and running_mean is not None and running_var is not None:
            moments = Moments(running_mean.clone(), running_var.clone())  # an epoch's last batch may be a single row
        else:
            variance, mean = torch.var_mean(x, [0, *range(2, x.ndim)], correction=0)
            self.used.append(Moments(mean, variance))
            return nn.functional.batch_norm(*arguments)
        self.used.append(moments)
        return _normalized(x, moments, weight, bias, eps)


def _normalized(x: Tensor, moments: Moments, weight: Tensor | None, bias: Tensor | None, eps: float) -> Tensor:
    scale = (moments.variance + eps).rsqrt()
    if weight is not None:
        scale = scale * weight
    channels_last = (x.movedim(1, -1) - moments.mean) * scale
    if bias is not None:
        channels_last = channels_last + bias
    return channels_last.movedim(-1, 1)


def uses_batch_norm(blueprint: Blueprint) -> bool:
    """Return whether the network calls BatchNorm on a batch's own statistics in training."""
    return bool(_Probe(blueprint, training=True).moments)


def require_separate_rows(blueprint: Blueprint, *, training: bool) -> None:
    """Raise ``InputError`` if, in this mode, a row's output depends on the other rows of its batch."""
    probe = _Probe(blueprint, training=training)
    if _mixes_rows(probe.run, probe.rows, probe.other_rows):
        raise InputError(
            f"The network {blueprint.name} lets the rows of a batch affect each other in "
            f"{'training' if training else 'evaluation'} mode, and this method needs a function of each row alone. "
            "Normalise with nn.LayerNorm, or with nn.BatchNorm1d and its running statistics. Give attention the shape "
            "(rows, tokens, width), with batch_first=True."
        )


class _Probe:
    """A throwaway copy of a network, whose passes all start from the same state and the same random numbers."""

    def __init__(self, blueprint: Blueprint, *, training: bool) -> None:
        self.training = training
        self.module = blueprint.build(0).train(training)
        for part in self.module.modules():
            if isinstance(part, nn.RReLU):
                part.eval()  # it draws only for negative values, so one row would shift the draws of the next
        with torch.no_grad(), seeded(0):
            self.rows, self.other_rows = torch.randn(2, 2**_PROBE_BITS, blueprint.inputs)
            for parameter in self.module.parameters():
                if parameter.requires_grad:  # a weight that starts at 0 would hide what it multiplies
                    inputs = parameter.shape[1:].numel()
                    parameter.add_(0.1 * torch.randn_like(parameter) / inputs**0.5)
        measuring = SharedStatistics()
        self._run(self.rows, measuring)
        self.moments = measuring.used

    def run(self, rows: Tensor) -> Tensor:
        return self._run(rows, SharedStatistics(self.moments))

    def _run(self, rows: Tensor, statistics: SharedStatistics) -> Tensor:
        # A pass may change the module's buffers, but not its parameters, which may be large.
        uncopied = {id(parameter): parameter for parameter in self.module.parameters()}
        module = copy.deepcopy(self.module, uncopied)
        with torch.no_grad(), seeded(0), statistics if self.training else nullcontext():
            output: Tensor = module(rows.clone())
        return output


def _mixes_rows(network: Callable[[Tensor], Tensor], rows: Tensor, other_rows: Tensor) -> bool:
    """Return whether replacing some rows changes the outputs of the rest.

    This compares values, because a gradient would miss statistics that are detached.
    """
    before = network(rows)
    tolerance = _ROUNDING * before.nan_to_num(0, 0, 0).abs().max()
    # Any two row numbers differ in some bit, so each row is replaced at least once while each other one is kept.
    for bit in range(_PROBE_BITS):
        has_bit = (torch.arange(len(rows)) & 2**bit) > 0
        for kept in (has_bit, ~has_bit):
            after = network(rows.where(kept[:, None], other_rows))
            if ((after - before)[kept].abs() > tolerance).any():
                return True
    return False
