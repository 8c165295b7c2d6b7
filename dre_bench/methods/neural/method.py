"""Base classes that turn a loss into a method."""

from __future__ import annotations

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from typing import TYPE_CHECKING, ClassVar, Literal, NamedTuple

import numpy as np

from dre_bench.common.sampling import SIMPLE, Groups, Sampling
from dre_bench.introspection import annotations_of
from dre_bench.methods.neural.settings import Step, Training
from dre_bench.methods.shared.base import LogRatio, ScaledMethod, Scaler
from dre_bench.plugins.registry import BuiltIn
from dre_bench.protocol import Array, SearchSpace, Sides

if TYPE_CHECKING:
    from torch import Tensor

    from dre_bench.methods.neural.random_choices import RandomChoices
    from dre_bench.methods.neural.trainer import TrainedNetwork

Network = Callable[[Array], Array]
Link = Literal["softplus", "exp", "square", "relu", "identity"]
Normalization = Literal["none", "train", "holdout"]

_LINKS: dict[str, Callable[[Tensor], Tensor]] = {
    "softplus": lambda output: output.logaddexp(output.new_zeros(())),
    "square": lambda output: output.square(),
    "relu": lambda output: output.relu(),
    "identity": lambda output: output,
}


class Trial(NamedTuple):
    """One pair of samples in a stack."""

    given: Sides
    scaled: Sides  # what the network is trained on
    scaler: Scaler  # of the rows to predict
    rng: np.random.Generator


@dataclass(frozen=True, kw_only=True)
class TrainedMethod(Training, ScaledMethod):
    """The base class of every method that the stacked trainer fits."""

    normalize: Normalization = "none"  # the denominator rows on which the mean ratio is scaled to 1

    requires: ClassVar[tuple[str, ...]] = ("torch",)
    search_space: ClassVar[SearchSpace] = {
        "hidden": [(32,), (128,), (64, 64), (100, 100), (64, 64, 64), (100, 100, 100)],
        "learning_rate": [3e-4, 1e-3, 3e-3],
        "weight_decay": [0.0, 1e-3, 1e-2],
        "averaging": [0.0, 0.95],
        "network": [None, None, None, BuiltIn("quadratic")],
        "standardize": [True, False],
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.normalize == "holdout" and not self.holdout:
            raise ValueError("normalize=holdout needs holdout above 0")
        parameters = {field.name for field in fields(self)}
        for owner in type(self).__mro__:
            declared = annotations_of(owner) if "__dataclass_fields__" in vars(owner) else {}
            # Python would silently put the inherited default in place of such a value.
            undeclared = set(vars(owner)) - set(declared)
            for name in parameters & undeclared:
                raise ValueError(f"to set {name}, give it a type annotation and the class @dataclass(frozen=True)")

    @abstractmethod
    def read_log_ratio(self, network: Network, x: Array) -> Array:
        """Compute the log ratios (rows,) of scaled rows from the trained network."""

    def stack_size(self, device: str) -> int:
        """Return how many trials train together: up to 256 on a GPU, and on a CPU as many as fit in its cache."""
        if not self.is_fused:
            from dre_bench.methods.neural.module_engine import stack_width

            return stack_width(self, device)
        if device != "cpu":
            return 256
        activation_bytes = 4 * 2 * self.batch_size * sum(self.hidden)
        return int(np.clip(4e6 // activation_bytes, 1, 20))

    def fit_scaled(self, samples: Sides, rng: np.random.Generator) -> LogRatio:
        trial = Trial(given=samples, scaled=samples, scaler=Scaler(), rng=rng)
        return self._fit_stack([trial], "cpu", SIMPLE)[0]

    def fit(
        self, numerator: Array, denominator: Array, *, seed: int, split: int | None = None, groups: Groups | None = None
    ) -> LogRatio:
        """Train one network.

        Parameters
        ----------
        numerator, denominator : ndarray of shape (rows, columns)
            The two samples.
        seed : int
            Decides the held-out rows, the initial weights, the batches and any noise.
        split : int, optional
            For paired data, the number of columns in the first variable. The numerator's rows are then paired anew in
            every epoch, in place of the denominator's.
        groups : pair of ndarray, optional
            A group label for each row of each sample. Early stopping then holds out whole groups.

        Returns
        -------
        LogRatio
            The fitted model, with ``ratio(x)``, ``log_ratio(x)``, ``details`` and ``history``.
        """
        sampling = Sampling(groups=groups, split=split)
        return self._fit_all([Sides(numerator, denominator)], [seed], "cpu", sampling)[0]

    def fit_many(
        self, samples: Sequence[Sides], seeds: Sequence[int], device: str, split: int | None = None
    ) -> list[LogRatio]:
        """Train several trials' networks together, in stacks. Up to rounding, each is what ``fit`` would give.

        Parameters
        ----------
        samples : sequence of Sides
            Each trial's numerator and denominator. Trials with the same shapes share a stack.
        seeds : sequence of int
            Each trial's seed.
        device : {"cpu", "cuda"}
            Where to train. The fitted models always predict on the CPU.
        split : int, optional
            As in ``fit``.

        Returns
        -------
        list of LogRatio
        """
        return self._fit_all(samples, seeds, device, Sampling(split=split))

    def _fit_all(
        self, samples: Sequence[Sides], seeds: Sequence[int], device: str, sampling: Sampling
    ) -> list[LogRatio]:
        by_shape = defaultdict(list)
        for trial, pair in enumerate(samples):
            by_shape[pair.numerator.shape, pair.denominator.shape].append(trial)
        fitted: dict[int, LogRatio] = {}
        for numbers in by_shape.values():
            trials = [self._trial(samples[number], seeds[number]) for number in numbers]
            stack = self._fit_stack(trials, device, sampling)
            fitted.update(zip(numbers, stack, strict=True))
        return [fitted[trial] for trial in range(len(samples))]

    def _trial(self, samples: Sides, seed: int) -> Trial:
        rng = np.random.default_rng(seed)
        scaled, scaler = self.scaled(samples, rng)
        return Trial(given=samples, scaled=scaled, scaler=scaler, rng=rng)

    def _fit_stack(self, trials: list[Trial], device: str, sampling: Sampling) -> list[LogRatio]:
        from dre_bench.methods.neural.random_choices import RandomChoices
        from dre_bench.methods.neural.trainer import train

        choices = [RandomChoices(self, trial.scaled, trial.rng, sampling) for trial in trials]
        networks = train(self, [trial.scaled for trial in trials], choices, device)
        models = []
        for trial, chosen, network in zip(trials, choices, networks, strict=True):
            model = self._model(network, trial.scaled, chosen)
            model = replace(model, scaler=trial.scaler)
            if self.normalize != "none":
                model = self._normalized(model, trial.given, chosen)
            models.append(model)
        return models

    def _normalized(self, model: LogRatio, samples: Sides, choices: RandomChoices) -> LogRatio:
        """Rescale a model, so that its mean ratio is 1 on the denominator's rows that ``normalize`` names."""
        _, numbers = choices.train if self.normalize == "train" else choices.held_out
        rows = samples.denominator[numbers - len(samples.numerator)]
        with np.errstate(invalid="ignore"):
            log_total = np.logaddexp.reduce(model.log_ratio(rows))
        shift = np.log(len(rows)) - log_total
        return replace(model, function=partial(_shifted, model.function, shift))

    def _model(self, network: TrainedNetwork, samples: Sides, choices: RandomChoices) -> LogRatio:
        """Wrap one trial's trained network as a fitted model."""
        function = partial(self.read_log_ratio, network)
        return LogRatio(function, details={"epoch": network.epoch}, history=network.history)


def _shifted(function: Network, shift: float, x: Array) -> Array:
    return function(x) + shift


def _by_side(output: Tensor) -> tuple[Tensor, ...]:
    """Split a batch's outputs into the numerator's and the denominator's, each (trials, batch)."""
    return output.reshape(output.shape[0], 2, -1).unbind(1)


def _one_per_trial(loss: Tensor, output: Tensor) -> Tensor:
    if loss.shape != output.shape[:1]:
        raise ValueError("loss must return one value per trial: reduce with .mean(-1), not .mean()")
    return loss


@dataclass(frozen=True, kw_only=True)
class OnePassMethod(TrainedMethod):
    """A method whose loss needs one pass of the network over each batch."""

    def network_input(self, batch: Tensor, noise: Tensor) -> Tensor:
        """Map a batch to (trials, any number of rows, inputs)."""
        return batch.flatten(1, 2)

    @abstractmethod
    def objective(self, output: Tensor, batch: Tensor, noise: Tensor) -> Tensor:
        """Map the network's output, (trials, rows, outputs), to one loss per trial."""

    def training_objective(self, output: Tensor, batch: Tensor, noise: Tensor, step: Step) -> Tensor:
        """Return the loss that a training step minimises. Held-out rows are scored by ``objective``."""
        return self.objective(output, batch, noise)

    def watched(self, output: Tensor) -> dict[str, Tensor]:
        """Return what the history records beside the loss, one value per trial."""
        return {}

    def held_out_loss(self, network: Callable[[Tensor], Tensor], batch: Tensor, noise: Tensor) -> Tensor:
        return self.objective(network(self.network_input(batch, noise)), batch, noise)

    def step_record(
        self, network: Callable[[Tensor], Tensor], batch: Tensor, noise: Tensor, step: Step
    ) -> dict[str, Tensor]:
        output = network(self.network_input(batch, noise))
        record = {"loss": self.training_objective(output, batch, noise, step)}
        if self.history:
            record.update(self.watched(output.detach()))
        return record


@dataclass(frozen=True, kw_only=True)
class NeuralMethod(OnePassMethod):
    """The base class of a method that trains a network on a loss, and reads its one output as the log ratio.

    Subclass it as a frozen dataclass, and write ``loss``. The trainer adds scaling, batches, early stopping, stacks
    and the GPU. Your own fields become parameters, beside these.

    Parameters
    ----------
    hidden : tuple of int, default=(100, 100)
        The widths of the hidden layers.
    hidden_activation : {"relu", "leaky_relu", "elu", "gelu", "silu", "tanh", "softplus"}, optional
        The activation of a built-in network. The perceptron's own is ReLU.
    network : str or callable, optional
        A network's name, or a function of (inputs, outputs) that returns a torch module. The default is a perceptron.
    learning_rate, weight_decay : float, default=0.001 and 0
        Adam's settings.
    schedule : {"constant", "cosine"}, default="constant"
        Cosine decays the learning rate to 0 over ``epochs``, a little at every step.
    max_gradient_norm : float, optional
        Each trial's gradient is clipped to this length.
    batch_size : int, default=128
        The rows that a step takes from each sample.
    epochs : int, default=300
        The most passes over the rows.
    holdout : float, default=0.2
        The share of rows kept back for early stopping. With 0, every epoch runs and the last weights are kept.
    patience : int, default=15
        Training stops after this many epochs without a lower held-out loss, and keeps the best epoch's weights.
    averaging : float, default=0
        The decay per step of a running average of the weights. Above 0, that average is what is judged and kept.
    normalize : {"none", "train", "holdout"}, default="none"
        Rescale the ratio so that its mean is 1 on these rows of the denominator.
    standardize : bool, default=True
        Whether the network sees centred and scaled columns.
    precision : {"float32", "bfloat16"}, default="float32"
        The precision of the matrix products in training.
    history : bool, default=False
        Whether to record the loss and the mean ratio at every step.

    Examples
    --------
    >>> from dataclasses import dataclass
    >>> @dataclass(frozen=True)
    ... class MyKL(NeuralMethod):
    ...     def loss(self, numerator, denominator):
    ...         return denominator.exp().mean(-1) - numerator.mean(-1)
    """

    @property
    def method_family(self) -> str:
        return "log-ratio network"

    @abstractmethod
    def loss(self, numerator: Tensor, denominator: Tensor) -> Tensor:
        """Return the loss of a batch. It is used for training, and on held-out rows for early stopping.

        Parameters
        ----------
        numerator, denominator : Tensor of shape (trials, batch)
            The network's log ratios on the rows of each sample.

        Returns
        -------
        Tensor of shape (trials,)
            One loss per trial. Reduce with ``.mean(-1)``, so that the trials stay apart.
        """

    def training_loss(self, numerator: Tensor, denominator: Tensor, step: Step) -> Tensor:
        """Return the loss that a training step minimises. By default it is ``loss``.

        Override this to train with state, the inputs or the network. Held-out rows are still scored by ``loss``.

        Parameters
        ----------
        numerator, denominator : Tensor of shape (trials, batch)
            The network's log ratios on the rows of each sample.
        step : Step
            The batch's rows, the network, the loss's state and the progress of training.

        Returns
        -------
        Tensor of shape (trials,)
        """
        return self.loss(numerator, denominator)

    def objective(self, output: Tensor, batch: Tensor, noise: Tensor) -> Tensor:
        return _one_per_trial(self.loss(*_by_side(output)), output)

    def training_objective(self, output: Tensor, batch: Tensor, noise: Tensor, step: Step) -> Tensor:
        if type(self).training_loss is NeuralMethod.training_loss:
            return self.objective(output, batch, noise)
        numerator, denominator = _by_side(self.output_log_ratio(output))
        return _one_per_trial(self.training_loss(numerator, denominator, step), output)

    def watched(self, output: Tensor) -> dict[str, Tensor]:
        _, denominator = _by_side(self.output_log_ratio(output))
        return {"mean_ratio": denominator.exp().mean(-1)}

    def output_log_ratio(self, output: Tensor) -> Tensor:
        """Convert the network's output to the log ratio."""
        return output

    def read_log_ratio(self, network: Network, x: Array) -> Array:
        return network(x)[:, 0]


@dataclass(frozen=True, kw_only=True)
class LinkedMethod(NeuralMethod):
    """A loss on the ratio itself, which is the network's output passed through ``link``.

    Write ``ratio_loss``, which takes the ratio. With ``link="exp"`` the trainer calls ``loss``, on the log ratio.
    Override that too if the formula can be written in log ratios without overflow.
    """

    link: Link = "softplus"

    search_space: ClassVar[SearchSpace] = {**NeuralMethod.search_space, "link": ["softplus", "exp"]}

    def __init_subclass__(cls) -> None:
        if "loss" in vars(cls) and "ratio_loss" not in vars(cls):
            raise TypeError(f"{cls.__name__} takes a link, so it must define ratio_loss, which is given the ratio.")

    @property
    def method_family(self) -> str:
        return super().method_family if self.link == "exp" else "ratio network"

    @abstractmethod
    def ratio_loss(self, numerator: Tensor, denominator: Tensor) -> Tensor:
        """Map ratios of shape (trials, batch) to one loss per trial."""

    def loss(self, numerator: Tensor, denominator: Tensor) -> Tensor:
        return self.ratio_loss(numerator.exp(), denominator.exp())

    def objective(self, output: Tensor, batch: Tensor, noise: Tensor) -> Tensor:
        if self.link == "exp":
            return super().objective(output, batch, noise)
        numerator, denominator = _by_side(_LINKS[self.link](output))
        return _one_per_trial(self.ratio_loss(numerator, denominator), output)

    def output_log_ratio(self, output: Tensor) -> Tensor:
        if self.link == "exp":
            return output
        ratio = _LINKS[self.link](output)
        return ratio.relu().log()

    def read_log_ratio(self, network: Network, x: Array) -> Array:
        import torch

        output = torch.from_numpy(network(x)[:, 0])
        return self.output_log_ratio(output).numpy()
