from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from dre_bench.common.holdout import logistic_losses
from dre_bench.common.sampling import Sampling
from dre_bench.methods.density.waymarks import QuadraticHeads, power_for, shares_of, shortened, waymarks
from dre_bench.methods.neural.method import Network, OnePassMethod, Trial
from dre_bench.methods.neural.settings import Share
from dre_bench.methods.shared.base import LogRatio
from dre_bench.methods.shared.designed import TWO_SAMPLES
from dre_bench.methods.shared.ties import DensityMethod
from dre_bench.plugins.registry import BuiltIn
from dre_bench.protocol import Array, Count, Positive, SearchSpace, Sides, Traits, later

if TYPE_CHECKING:
    from torch import Tensor

    from dre_bench.methods.neural.random_choices import RandomChoices
    from dre_bench.methods.neural.trainer import TrainedNetwork

_MOST_COLUMNS_FOR_QUADRATICS = 100  # their cost grows with the square of the columns


@dataclass(frozen=True, kw_only=True)
class Telescoping(OnePassMethod, DensityMethod):
    """TRE: a sum of logistic heads between waymarks, on one network (Rhodes, Xu and Gutmann 2020)."""

    bridges: Count = 8
    power: Positive | None = None  # above 1, waymarks crowd toward the numerator; None chooses from the samples
    try_quadratic: bool = later(old=False, default=True)  # keep quadratic heads unless the default network beats them
    batch_size: Count = 64
    learning_rate: Positive = 3e-3
    epochs: Count = 100
    patience: Count = 10
    averaging: Share = 0.98

    least_held_out: ClassVar[int] = 800

    method_family = "bridge"
    designed_on = TWO_SAMPLES
    cites = ("rhodes2020telescoping",)
    search_space: ClassVar[SearchSpace] = {
        **OnePassMethod.search_space,
        "network": [None, BuiltIn("quadratic")],
        "learning_rate": [1e-3, 3e-3, 1e-2],
        "averaging": [0.9, 0.98],
        "bridges": [2, 4, 8],
        "power": [None, 1.0, 2.0, 7.0],
    }

    @property
    def traits(self) -> Traits:
        return replace(Traits.read(self), host_bound=self._tries_quadratics)

    @property
    def _tries_quadratics(self) -> bool:
        return self.try_quadratic and self.network is None and self.holdout > 0

    def network_ends(self, columns: int) -> tuple[int, int]:
        return columns, self.bridges

    def network_input(self, batch: Tensor, noise: Tensor) -> Tensor:
        import torch

        places = torch.linspace(0, 1, self.bridges + 1, device=batch.device)
        share = places.pow(self.power or 1)[:, None, None]
        numerator, denominator = batch[:, :1], batch[:, 1:]
        mixed = (1 - share**2).sqrt() * numerator + share * denominator
        return mixed.flatten(1, 2)

    def objective(self, output: Tensor, batch: Tensor, noise: Tensor) -> Tensor:
        from torch.nn.functional import softplus

        logits = output.unflatten(1, (self.bridges + 1, -1))  # type: ignore[no-untyped-call]
        # Head k tells waymark k, its positive class, from waymark k + 1.
        positive = logits.diagonal(offset=0, dim1=3, dim2=1)
        negative = logits.diagonal(offset=1, dim1=3, dim2=1)
        return (softplus(-positive) + softplus(negative)).mean((1, 2))

    def read_log_ratio(self, network: Network, x: Array) -> Array:
        log_ratio: Array = network(x).sum(1)
        return log_ratio

    def _fit_stack(self, trials: list[Trial], device: str, sampling: Sampling) -> list[LogRatio]:
        if self.power:
            return super()._fit_stack(trials, device, sampling)
        powers = [power_for(trial.scaled, self.bridges) for trial in trials]
        models: dict[int, LogRatio] = {}
        for power in set(powers):  # the trials of a stack must share their waymarks' spacing
            numbers = [number for number, own in enumerate(powers) if own == power]
            spaced = replace(self, power=power)
            stack = spaced._fit_stack([trials[number] for number in numbers], device, sampling)
            models.update(zip(numbers, stack, strict=True))
        return [models[number] for number in range(len(trials))]

    def _model(self, network: TrainedNetwork, samples: Sides, choices: RandomChoices) -> LogRatio:
        model = super()._model(network, samples, choices)
        model = replace(model, details={**model.details, "power": self.power})
        if not self._tries_quadratics or choices.columns > _MOST_COLUMNS_FOR_QUADRATICS:
            return model
        power = self.power or 1
        shares = shares_of(self.bridges, power)
        table = np.concatenate(samples)
        train = _paired(table, choices.train)
        held_out = _paired(table, choices.held_out)
        quadratic = QuadraticHeads.fit(train, shares)
        gains = _bridge_losses(quadratic, held_out, shares) - _bridge_losses(network, held_out, shares)
        if gains.mean() > gains.std() / np.sqrt(len(gains)):
            return model
        finer = shortened(train, self.bridges, power)
        if len(finer) > len(shares):
            quadratic = QuadraticHeads.fit(train, finer)
        details = {**model.details, "heads": "quadratic", "bridges": len(quadratic.heads)}
        return replace(model, function=partial(self.read_log_ratio, quadratic), details=details)


def _paired(table: Array, numbers: list[np.ndarray]) -> Sides:
    """Look up both sides' rows, and repeat the shorter side's so that every row has a partner."""
    pairs = max(map(len, numbers))
    return Sides(*(table[np.resize(side, pairs)] for side in numbers))


def _bridge_losses(heads: Network, paired: Sides, shares: Array) -> Array:
    """Return the training objective for each pair of rows."""
    by_waymark = map(heads, waymarks(paired, shares))
    losses = []
    for head, (near, far) in enumerate(pairwise(by_waymark)):
        logits = Sides(near[:, head], far[:, head])
        losses.append(logistic_losses(logits))
    return np.asarray(np.mean(losses, (0, 1)))
