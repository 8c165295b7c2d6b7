"""What the trainer needs to know of a method. Nothing here imports torch, which is slow to load."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

import numpy as np
from annotated_types import Ge, Interval, MinLen, Predicate

from dre_bench.plugins import registry
from dre_bench.plugins.parameters import NetworkChoice
from dre_bench.protocol import Count, Positive, later

if TYPE_CHECKING:
    from torch import Tensor

MOST_WEIGHTS = 10**9
Activation = Literal["relu", "leaky_relu", "elu", "gelu", "silu", "tanh", "softplus"]
Share = Annotated[float, Interval(ge=0, lt=1)]
Widths = Annotated[tuple[Count, ...], MinLen(1)]


def is_neither_0_nor_1(alpha: float) -> bool:
    return alpha not in (0, 1)


Alpha = Annotated[float, Predicate(is_neither_0_nor_1)]


@dataclass(frozen=True)
class Step:
    """What a training loss sees besides the outputs. Every tensor has the trials on its first axis."""

    _batch: Tensor
    network: Callable[[Tensor], Tensor]  # (trials, rows, inputs) to (trials, rows, outputs), with gradients
    state: dict[str, Tensor]  # assign to an entry to change it

    @property
    def numerator(self) -> Tensor:
        """(trials, batch, columns), scaled as the network sees them."""
        return self._batch[:, 0]

    @property
    def denominator(self) -> Tensor:
        return self._batch[:, 1]


@dataclass(frozen=True, kw_only=True)
class Training(ABC):
    """A network, its objective and its optimiser.

    A batch has shape (trials, 2, rows, columns): numerator rows, then as many denominator rows.
    """

    hidden: Widths = (100, 100)
    learning_rate: Positive = 1e-3
    weight_decay: Annotated[float, Ge(0)] = 0.0
    batch_size: Count = 128
    epochs: Count = 300
    holdout: Share = 0.2  # rows kept back for early stopping; with 0, every epoch runs and the last is kept
    patience: Count = 15
    averaging: Share = 0.0  # decay per step of a running average of the weights, which is what is kept
    precision: Literal["float32", "bfloat16"] = "float32"
    history: bool = False
    network: NetworkChoice = later(None)  # None is a perceptron
    hidden_activation: Activation | None = later(None)  # of a built-in network; None is its own

    least_held_out: ClassVar[int] = 0  # an objective that draws noise or pairs rows repeats its rows up to this

    def __post_init__(self) -> None:
        if (count := sum(below * above for below, above in pairwise([1, *self.hidden, 1]))) > MOST_WEIGHTS:
            raise ValueError(f"hidden makes {count:,} weights or more, and the limit is {MOST_WEIGHTS:,}")
        if isinstance(self.network, str):  # a class's own default, which no parameter check has loaded
            if self.network not in registry.built_in_names("network"):
                raise ValueError(f"network={self.network!r} is no built-in: import it, and give the function itself")
            object.__setattr__(self, "network", registry.find("network", registry.BuiltIn(self.network)))
        if self.hidden_activation not in (None, type(self).hidden_activation) and not self.has_built_in_network:
            raise ValueError("hidden_activation is for built-in networks")

    @property
    def has_built_in_network(self) -> bool:
        return self.network is None or getattr(self.network, "__module__", "").startswith("dre_bench.networks.")

    @property
    def is_fused(self) -> bool:
        """A ReLU perceptron has an engine of its own."""
        return self.network is None and self.hidden_activation in (None, "relu")

    def network_ends(self, columns: int) -> tuple[int, int]:
        """The numbers of inputs and outputs."""
        return columns, 1

    def noise(self, rows: int, columns: int, rng: np.random.Generator) -> np.ndarray:
        """Random numbers for each pair of rows, drawn anew every epoch."""
        return np.empty((rows, 0), np.float32)

    def pairings(self, order: np.ndarray, other: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """For paired data: which numerator rows give each part of a batch its first variable, and which its second.

        The arguments are two independent orders of those rows, drawn anew every epoch.
        """
        return [order, other], [order, np.roll(other, 1)]

    def network_input(self, batch: Tensor, noise: Tensor) -> Tensor:
        """Map a batch to (trials, any number of rows, inputs)."""
        return batch.flatten(1, 2)

    @abstractmethod
    def objective(self, output: Tensor, batch: Tensor, noise: Tensor) -> Tensor:
        """Map the network's output, (trials, rows, outputs), to one loss per trial."""

    def initial_state(self) -> Mapping[str, Any]:
        """Numbers or tensors that one trial carries from step to step."""
        return {}

    def training_objective(self, output: Tensor, batch: Tensor, noise: Tensor, step: Step) -> Tensor:
        """What a step descends. Held-out rows are scored by ``objective``."""
        return self.objective(output, batch, noise)

    def watched(self, output: Tensor) -> dict[str, Tensor]:
        """What the history records beside the loss, one value per trial."""
        return {}
