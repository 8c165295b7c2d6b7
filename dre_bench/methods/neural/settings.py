"""What the trainer needs to know of a method. Nothing here imports torch, which is slow to load."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import pairwise
from math import cos, pi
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
Schedule = Literal["constant", "cosine"]
Share = Annotated[float, Interval(ge=0, lt=1)]
Widths = Annotated[tuple[Count, ...], MinLen(1)]


def is_neither_0_nor_1(alpha: float) -> bool:
    return alpha not in (0, 1)


Alpha = Annotated[float, Predicate(is_neither_0_nor_1)]


def rate_factor(schedule: Schedule, progress: float) -> float:
    """Return the factor on the learning rate. ``progress`` is the share of all steps that have been taken."""
    return (1 + cos(pi * progress)) / 2 if schedule == "cosine" else 1.0


@dataclass(frozen=True)
class Step:
    """What ``NeuralMethod.training_loss`` sees besides the outputs. Every tensor has the trials on its first axis.

    Attributes
    ----------
    numerator, denominator : Tensor of shape (trials, batch, columns)
        The batch's rows, scaled as the network sees them.
    network : callable
        Runs the network again, from (trials, rows, inputs) to (trials, rows, outputs). Autograd can differentiate the
        result twice, as a gradient penalty needs.
    state : dict of str to Tensor
        What ``initial_state`` gave, as the last step left it. Assign to an entry to change it.
    progress : float
        The share of all ``epochs`` that is done, from 0 to 1.
    """

    _batch: Tensor
    network: Callable[[Tensor], Tensor]
    state: dict[str, Tensor]
    progress: float

    @property
    def numerator(self) -> Tensor:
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
    averaging: Share = 0.0  # decay per step of a running average of the weights; above 0, that average is kept
    precision: Literal["float32", "bfloat16"] = "float32"
    history: bool = False
    network: NetworkChoice = later(None)  # None is a perceptron
    hidden_activation: Activation | None = later(None)  # of a built-in network; None is its own
    schedule: Schedule = later("constant")  # cosine decays the learning rate to 0 over `epochs`
    max_gradient_norm: Positive | None = later(None)  # each trial's gradient is clipped to this length

    least_held_out: ClassVar[int] = 0  # held-out rows are repeated up to this many, to steady a loss that is random
    # A method that differentiates the network, or compares its passes, needs each row's output to depend on it alone.
    trains_row_by_row: ClassVar[bool] = False
    predicts_row_by_row: ClassVar[bool] = False

    def __post_init__(self) -> None:
        count = sum(below * above for below, above in pairwise([1, *self.hidden, 1]))
        if count > MOST_WEIGHTS:
            raise ValueError(f"hidden makes {count:,} weights or more, and the limit is {MOST_WEIGHTS:,}")
        if isinstance(self.network, str):  # a class's own default, which no parameter check has loaded
            if self.network not in registry.built_in_names("network"):
                raise ValueError(f"network={self.network!r} is no built-in: import it, and give the function itself")
            factory = registry.find("network", registry.BuiltIn(self.network))
            object.__setattr__(self, "network", factory)
        has_chosen_activation = self.hidden_activation not in (None, type(self).hidden_activation)
        if has_chosen_activation and not self.has_built_in_network:
            raise ValueError("hidden_activation is for built-in networks")

    @property
    def has_built_in_network(self) -> bool:
        return self.network is None or getattr(self.network, "__module__", "").startswith("dre_bench.networks.")

    @property
    def is_fused(self) -> bool:
        """Whether the network is the default perceptron, which has a faster engine of its own."""
        return self.network is None

    def epoch_length(self) -> int | None:
        """Return the pairs of rows in an epoch, or None for one pass over the samples."""
        return None

    def network_ends(self, columns: int) -> tuple[int, int]:
        """Return the numbers of inputs and outputs."""
        return columns, 1

    def draw_noise(self, rows: int, columns: int, rng: np.random.Generator) -> np.ndarray:
        """Draw the random numbers that each pair of rows needs. They are drawn anew every epoch."""
        return np.empty((rows, 0), np.float32)

    def typical_inputs(self, batch: Tensor, noise: Tensor) -> Tensor:
        """Return the network's inputs on which a step measures BatchNorm's statistics, if ``trains_row_by_row``."""
        return batch.flatten(1, 2)

    def pairings(self, order: np.ndarray, other: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """Choose how the rows of paired data are combined, from two independent shuffles of the numerator's rows.

        Return two lists, with an array of row numbers for each part of a batch. The first list supplies the first
        variable, and the second list the second. By default the parts are true pairs, and then mismatched ones.
        """
        return [order, other], [order, np.roll(other, 1)]

    def initial_state(self) -> Mapping[str, Any]:
        """Return the state that one trial's loss carries from step to step.

        Returns
        -------
        mapping of str to float or Tensor
            The starting values. ``step.state`` holds them as tensors, with the trials on a new first axis.
        """
        return {}

    @abstractmethod
    def held_out_loss(self, network: Callable[[Tensor], Tensor], batch: Tensor, noise: Tensor) -> Tensor:
        """Return each trial's loss. ``network`` maps (trials, rows, inputs) to (trials, rows, outputs)."""

    @abstractmethod
    def step_record(
        self, network: Callable[[Tensor], Tensor], batch: Tensor, noise: Tensor, step: Step
    ) -> dict[str, Tensor]:
        """Return the ``loss`` that a step descends, and any other series of the history. Each has a value per trial."""
