"""One autoregressive flow for the densities of both samples.

The flow is conditioned on which sample a row is from. The densities share their weights, so their errors tend to cancel
in the ratio.
"""

import copy
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Any, Self

import numpy as np
import torch

from dre_bench.methods.neural.settings import rate_factor
from dre_bench.protocol import Array, Sides

_SIDES = torch.tensor([[1.0], [-1.0]])


def new_flow(columns: int, spline: bool, transforms: int, hidden: tuple[int, ...], seed: int) -> Any:
    """Make a flow that starts as the identity, so that both densities start as the standard normal."""
    flows = import_module("zuko.flows")  # an extra, and without type annotations
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(seed)
        kind = flows.NSF if spline else flows.MAF
        flow = kind(columns, context=1, transforms=transforms, hidden_features=hidden)
    for transform in flow.transform.transforms:
        for parameter in transform.hyper[-1].parameters():
            torch.nn.init.zeros_(parameter)
    return flow


def train(flow: Any, parts: tuple[Sides, Sides], settings: Any, rng: np.random.Generator) -> int:
    """Maximise the likelihood of ``parts[0]``. Keep the epoch that is best on ``parts[1]``, and return its number."""
    rows, sides = _stacked(parts[0])
    held_out = _stacked(parts[1])
    optimizer = torch.optim.Adam(flow.parameters(), settings.learning_rate, fused=True)
    best_loss = _mean_loss(flow, *held_out)
    best_epoch = 0
    best_state = copy.deepcopy(flow.state_dict())
    for epoch in range(1, settings.epochs + 1):
        order = torch.from_numpy(rng.permutation(len(rows)))
        batches = torch.split(order, settings.batch_size)
        for number, batch in enumerate(batches):
            progress = (epoch - 1 + number / len(batches)) / settings.epochs
            optimizer.param_groups[0]["lr"] = settings.learning_rate * rate_factor(settings.schedule, progress)
            optimizer.zero_grad()
            loss = -flow(sides[batch]).log_prob(rows[batch]).mean()
            loss.backward()
            if settings.max_gradient_norm:
                torch.nn.utils.clip_grad_norm_(flow.parameters(), settings.max_gradient_norm)
            optimizer.step()
        held_out_loss = _mean_loss(flow, *held_out)
        if held_out_loss < best_loss:
            best_loss = held_out_loss
            best_epoch = epoch
            best_state = copy.deepcopy(flow.state_dict())
        if epoch - best_epoch >= settings.patience:
            break
    flow.load_state_dict(best_state)
    return best_epoch


@dataclass(frozen=True)
class TrainedFlow:
    """A trained flow. It pickles as the arguments of ``new_flow`` and plain arrays, so any version of zuko loads it."""

    recipe: tuple[Any, ...]
    tensors: dict[str, np.ndarray]

    @classmethod
    def of(cls, flow: Any, recipe: tuple[Any, ...]) -> Self:
        return cls(recipe, {name: tensor.numpy() for name, tensor in flow.state_dict().items()})

    def __call__(self, side: torch.Tensor) -> Any:
        return self._flow(side)

    @cached_property
    def _flow(self) -> Any:
        flow = new_flow(*self.recipe).double()  # so that a row's ratio does not depend on how the rows are batched
        flow.load_state_dict({name: torch.tensor(values) for name, values in self.tensors.items()})
        return flow

    def __getstate__(self) -> dict[str, Any]:
        return {"recipe": self.recipe, "tensors": self.tensors}


@torch.no_grad()
def log_density(flow: Any, side: int, x: Array) -> Array:
    distribution = flow(_SIDES[side].double())
    return np.asarray(distribution.log_prob(torch.from_numpy(x)))


def _stacked(samples: Sides) -> tuple[torch.Tensor, torch.Tensor]:
    counts = torch.tensor([len(side) for side in samples])
    sides = _SIDES.repeat_interleave(counts, dim=0)
    return torch.from_numpy(np.concatenate(samples)).float(), sides


@torch.no_grad()
def _mean_loss(flow: Any, rows: torch.Tensor, sides: torch.Tensor) -> float:
    batches = zip(torch.split(rows, 4096), torch.split(sides, 4096), strict=True)
    log_likelihood = sum(float(flow(side).log_prob(part).sum()) for part, side in batches)
    return -log_likelihood / len(rows)
