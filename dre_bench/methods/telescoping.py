from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from itertools import pairwise
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from dre_bench.common.holdout import logistic_losses
from dre_bench.common.sampling import Sampling
from dre_bench.methods.density.waymarks import QuadraticHeads, power_for, shares_of, shortened, waymarks
from dre_bench.methods.neural.method import Network, OnePassMethod
from dre_bench.methods.neural.settings import Share
from dre_bench.methods.shared.base import LogRatio
from dre_bench.methods.shared.designed import TWO_SAMPLES
from dre_bench.plugins.registry import BuiltIn
from dre_bench.protocol import Array, Count, Positive, SearchSpace, Sides, Traits, later

if TYPE_CHECKING:
    from torch import Tensor

    from dre_bench.methods.neural.random_choices import RandomChoices
    from dre_bench.methods.neural.trainer import TrainedNetwork

_MOST_COLUMNS_FOR_QUADRATICS = 100  # their cost grows with the square of the columns


@dataclass(frozen=True, kw_only=True)
class Telescoping(OnePassMethod):
    """TRE: a sum of logistic heads between waymarks, on one network (Rhodes, Xu and Gutmann 2020)."""

    bridges: Count = 8
    power: Positive | None = None  # above 1, the waymarks crowd toward the numerator; None suits it to the samples
    try_quadratic: bool = later(False, default=True)  # keep quadratic heads unless the default network beats them
    batch_size: Count = 64
    learning_rate: Positive = 3e-3
    epochs: Count = 100
    patience: Count = 10
    averaging: Share = 0.98

    least_held_out: ClassVar[int] = 800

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

        share = torch.linspace(0, 1, self.bridges + 1, device=batch.device).pow(self.power or 1)[:, None, None]
        return ((1 - share**2).sqrt() * batch[:, :1] + share * batch[:, 1:]).flatten(1, 2)

    def objective(self, output: Tensor, batch: Tensor, noise: Tensor) -> Tensor:
        from torch.nn.functional import softplus

        logits = output.unflatten(1, (self.bridges + 1, -1))  # type: ignore[no-untyped-call]
        # Head k tells waymark k, its positive class, from waymark k + 1.
        positive, negative = (logits.diagonal(offset, 3, 1) for offset in (0, 1))
        return (softplus(-positive) + softplus(negative)).mean((1, 2))

    def read_log_ratio(self, network: Network, x: Array) -> Array:
        log_ratio: Array = network(x).sum(1)
        return log_ratio

    def _fit_stack(
        self, samples: list[Sides], rngs: list[np.random.Generator], device: str, sampling: Sampling
    ) -> list[LogRatio]:
        if self.power:
            return super()._fit_stack(samples, rngs, device, sampling)
        powers = [power_for(pair, self.bridges) for pair in samples]
        models: dict[int, LogRatio] = {}
        for power in set(powers):  # a stack has one spacing
            trials = [trial for trial, own in enumerate(powers) if own == power]
            spaced = replace(self, power=power)
            stack = spaced._fit_stack([samples[n] for n in trials], [rngs[n] for n in trials], device, sampling)
            models.update(zip(trials, stack, strict=True))
        return [models[trial] for trial in range(len(samples))]

    def _model(self, network: TrainedNetwork, samples: Sides, choices: RandomChoices) -> LogRatio:
        model = super()._model(network, samples, choices)
        model = replace(model, details={**model.details, "power": self.power})
        if not self._tries_quadratics or choices.columns > _MOST_COLUMNS_FOR_QUADRATICS:
            return model
        shares, table = shares_of(self.bridges, self.power or 1), np.concatenate(samples)
        train, held_out = (
            Sides(*(table[np.resize(rows, max(map(len, part)))] for rows in part))
            for part in (choices.train, choices.held_out)
        )
        quadratic = QuadraticHeads.fit(train, shares)
        gains = _bridge_losses(quadratic, held_out, shares) - _bridge_losses(network, held_out, shares)
        if gains.mean() > gains.std() / np.sqrt(len(gains)):
            return model
        if len(finer := shortened(train, self.bridges, self.power or 1)) > len(shares):
            quadratic = QuadraticHeads.fit(train, finer)
        details = {**model.details, "heads": "quadratic", "bridges": len(quadratic.heads)}
        return replace(model, function=partial(self.read_log_ratio, quadratic), details=details)


def _bridge_losses(heads: Network, paired: Sides, shares: Array) -> Array:
    """The training objective for each pair of rows."""
    logits = pairwise(map(heads, waymarks(paired, shares)))
    losses = [logistic_losses(Sides(near[:, head], far[:, head])) for head, (near, far) in enumerate(logits)]
    return np.asarray(np.mean(losses, (0, 1)))
