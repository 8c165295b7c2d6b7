"""The epoch loop: many trials at once, each with its own early stopping."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from dre_bench.common.errors import is_out_of_memory
from dre_bench.methods.neural.arithmetic import fast_arithmetic, plain_attention
from dre_bench.methods.neural.engine import Engine
from dre_bench.methods.neural.fused_perceptron import FusedEngine
from dre_bench.methods.neural.module_engine import ModuleEngine
from dre_bench.methods.neural.modules import Blueprint
from dre_bench.methods.neural.random_choices import RandomChoices
from dre_bench.methods.neural.separate_rows import require_separate_rows, uses_batch_norm
from dre_bench.methods.neural.settings import Training
from dre_bench.methods.neural.stack import Stack
from dre_bench.protocol import Array, InputError, Sides


@dataclass
class TrainedNetwork:
    """One trial's network, from (rows, inputs) to (rows, outputs). It runs on the CPU, wherever it was trained."""

    function: Callable[[Array], Array]
    epoch: int
    history: dict[str, Array] = field(default_factory=dict)

    def __call__(self, x: Array) -> Array:
        return self.function(x)


def train(
    training: Training, samples: Sequence[Sides], choices: Sequence[RandomChoices], device: str
) -> list[TrainedNetwork]:
    """Train trials whose samples have equal shapes."""
    try:
        with fast_arithmetic(), plain_attention():
            return _Loop(training, samples, choices, device).run()
    except Exception as error:
        if len(samples) == 1 and is_out_of_memory(error):  # a wider stack is halved instead
            raise InputError(f"The network is too large for memory: {error}") from error
        raise


class _Loop:
    """Runs the epochs of one stack, and drops trials from it as they stop."""

    def __init__(
        self, training: Training, samples: Sequence[Sides], choices: Sequence[RandomChoices], device: str
    ) -> None:
        self.training, self.choices, self.device = training, choices, device
        self.rows_per_trial = sum(map(len, samples[0]))
        self.active = np.arange(len(samples))  # the trial at each position of the stack
        table = np.concatenate([side for pair in samples for side in pair], dtype=np.float32)
        self.stack = Stack(training, self._send(table), self._engine(), choices[0].split)
        self.history: list[list[dict[str, np.ndarray]]] = [[] for _ in samples]

    def _engine(self) -> Engine:
        rounded = self.training.precision == "bfloat16"
        if self.training.is_fused:
            layers = zip(*(trial.layers for trial in self.choices), strict=True)
            activation = self.training.hidden_activation or "relu"
            return FusedEngine([self._send(np.stack(layer)) for layer in layers], activation, rounded=rounded)
        blueprint = Blueprint.of(self.training, self.choices[0].columns)
        seeds = [trial.module_seed for trial in self.choices]
        engine = ModuleEngine(blueprint, seeds, self.device, rounded=rounded)
        if self.training.has_built_in_network:  # none of them mixes rows
            return engine
        if self.training.predicts_row_by_row:
            require_separate_rows(blueprint, training=False)
        if self.training.trains_row_by_row:
            require_separate_rows(blueprint, training=True)
            engine.needs_statistics = uses_batch_norm(blueprint)
        return engine

    def run(self) -> list[TrainedNetwork]:
        training = self.training
        stopping = _EarlyStopping(self.stack.kept, training.patience)
        if training.holdout:
            held_rows, held_noise = self._draw(RandomChoices.validation)
        rows, noise = self._draw(RandomChoices.epoch)
        for epoch in range(1, training.epochs + 1):
            records = self._epoch(epoch, rows, noise)
            # Drawn before anything is read back, so that the host works while a GPU does.
            rows, noise = self._draw(RandomChoices.epoch)
            self._record(records, ~stopping.stopped[self.active])
            if not training.holdout:
                continue
            stopping.update(epoch, self.active, self._loss(held_rows, held_noise), self.stack.kept)
            going = np.flatnonzero(~stopping.stopped[self.active])
            if len(going) == 0:
                break
            # Dropping trials means allocating new buffers, so wait until an eighth of them have stopped.
            if len(going) <= 0.875 * len(self.active):
                kept = self._send(going)
                self.active = self.active[going]
                self.stack.keep(kept)
                rows, noise, held_rows, held_noise = (x[kept] for x in (rows, noise, held_rows, held_noise))
        tensors = [x.cpu().numpy() for x in (stopping.best if training.holdout else self.stack.kept)]
        return [
            TrainedNetwork(
                self.stack.engine.export(trial, [np.array(tensor[trial]) for tensor in tensors]),
                int(stopping.best_epoch[trial]) if training.holdout else training.epochs,
                {name: np.concatenate([part[name] for part in parts]) for name in parts[0]} if parts else {},
            )
            for trial, parts in enumerate(self.history)
        ]

    def _epoch(self, epoch: int, rows: Tensor, noise: Tensor) -> list[dict[str, Tensor]]:
        size, epochs = self.training.batch_size, self.training.epochs
        batches = list(zip(torch.split(rows, size, 2), torch.split(noise, size, 1), strict=True))
        return [self.stack.step(*batch, (epoch - 1 + n / len(batches)) / epochs) for n, batch in enumerate(batches)]

    def _record(self, records: list[dict[str, Tensor]], going: np.ndarray) -> None:
        if self.training.history:
            series = {name: torch.stack([x[name] for x in records], 1).cpu().numpy() for name in records[0]}
            for position in np.flatnonzero(going):
                self.history[self.active[position]].append({name: x[position] for name, x in series.items()})

    def _loss(self, rows: Tensor, noise: Tensor) -> np.ndarray:
        """Return each active trial's held-out loss."""

        def network(inputs: Tensor) -> Tensor:
            parts = torch.split(inputs, 4096 if inputs.is_cuda else 256, 1)  # to stay in the cache
            return torch.cat([self.stack.engine.evaluate(self.stack.average, part) for part in parts], 1)

        return self.training.held_out_loss(network, self.stack.gather(rows), noise).detach().cpu().numpy()

    def _draw(self, plan: Callable[[RandomChoices], tuple[np.ndarray, np.ndarray]]) -> tuple[Tensor, Tensor]:
        """Draw each active trial's rows and noise, with the rows numbered as in the stack's table."""
        rows, noise = map(np.stack, zip(*(plan(self.choices[trial]) for trial in self.active.tolist()), strict=True))
        rows += self.rows_per_trial * self.active[:, None, None]
        return self._send(rows), self._send(noise)

    def _send(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.device)


class _EarlyStopping:
    """Keeps each trial's best weights. A trial that never had a finite loss keeps NaN: it diverged."""

    def __init__(self, tensors: Sequence[Tensor], patience: int) -> None:
        trials = len(tensors[0])
        self.patience = patience
        self.best = [torch.full_like(x, torch.nan) if x.is_floating_point() else x.clone() for x in tensors]
        self.best_loss = np.full(trials, np.inf)
        self.best_epoch = np.zeros(trials, int)
        self.stopped = np.zeros(trials, bool)

    def update(self, epoch: int, trials: np.ndarray, loss: np.ndarray, tensors: Sequence[Tensor]) -> None:
        better = np.flatnonzero(np.isfinite(loss) & (loss < self.best_loss[trials]) & ~self.stopped[trials])
        improved = trials[better]
        self.best_loss[improved], self.best_epoch[improved] = loss[better], epoch
        for best, tensor in zip(self.best, tensors, strict=True):
            best[improved] = tensor[better]
        self.stopped |= epoch - self.best_epoch >= self.patience
