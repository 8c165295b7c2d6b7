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
        self.training = training
        self.choices = choices
        self.device = device
        self.rows_per_trial = sum(map(len, samples[0]))
        self.active = np.arange(len(samples))  # the trial at each position of the stack
        table = np.concatenate([side for pair in samples for side in pair], dtype=np.float32)
        self.stack = Stack(training, self._send(table), self._engine(), choices[0].split)
        self.history: list[list[dict[str, np.ndarray]]] = [[] for _ in samples]

    def _engine(self) -> Engine:
        rounded = self.training.precision == "bfloat16"
        if self.training.is_fused:
            by_depth = zip(*(trial.layers for trial in self.choices), strict=True)
            layers = [self._send(np.stack(by_trial)) for by_trial in by_depth]
            activation = self.training.hidden_activation or "relu"
            return FusedEngine(layers, activation, rounded=rounded)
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
            self._record(records, going=~stopping.stopped[self.active])
            if not training.holdout:
                continue
            loss = self._loss(held_rows, held_noise)
            stopping.update(epoch, self.active, loss, self.stack.kept)
            going = np.flatnonzero(~stopping.stopped[self.active])
            if len(going) == 0:
                break
            # Dropping trials means allocating new buffers, so wait until an eighth of them have stopped.
            if len(going) <= 0.875 * len(self.active):
                kept = self._send(going)
                self.active = self.active[going]
                self.stack.keep(kept)
                rows, noise = rows[kept], noise[kept]
                held_rows, held_noise = held_rows[kept], held_noise[kept]
        if training.holdout:
            return self._export(stopping.best, stopping.best_epoch.tolist())
        return self._export(self.stack.kept, [training.epochs] * len(self.choices))

    def _export(self, tensors: list[Tensor], epochs: list[int]) -> list[TrainedNetwork]:
        """Make each trial's network from the tensors of all trials, and the epoch that each trial's are from."""
        arrays = [tensor.cpu().numpy() for tensor in tensors]
        networks = []
        for trial, by_epoch in enumerate(self.history):
            own = [np.array(array[trial]) for array in arrays]
            function = self.stack.engine.export(trial, own)
            names = by_epoch[0] if by_epoch else {}
            history = {name: np.concatenate([part[name] for part in by_epoch]) for name in names}
            networks.append(TrainedNetwork(function, epochs[trial], history))
        return networks

    def _epoch(self, epoch: int, rows: Tensor, noise: Tensor) -> list[dict[str, Tensor]]:
        row_batches = torch.split(rows, self.training.batch_size, dim=2)
        noise_batches = torch.split(noise, self.training.batch_size, dim=1)
        records = []
        for number, batch in enumerate(zip(row_batches, noise_batches, strict=True)):
            progress = (epoch - 1 + number / len(row_batches)) / self.training.epochs
            records.append(self.stack.step(*batch, progress))
        return records

    def _record(self, records: list[dict[str, Tensor]], going: np.ndarray) -> None:
        if not self.training.history:
            return
        series = {}
        for name in records[0]:
            by_step = torch.stack([record[name] for record in records], 1)
            series[name] = by_step.cpu().numpy()
        for position in np.flatnonzero(going):
            trial = self.active[position]
            self.history[trial].append({name: values[position] for name, values in series.items()})

    def _loss(self, rows: Tensor, noise: Tensor) -> np.ndarray:
        """Return each active trial's held-out loss."""

        def network(inputs: Tensor) -> Tensor:
            most_rows = 4096 if inputs.is_cuda else 256  # to stay in the cache
            parts = torch.split(inputs, most_rows, dim=1)
            return torch.cat([self.stack.engine.evaluate(self.stack.average, part) for part in parts], 1)

        loss = self.training.held_out_loss(network, self.stack.gather(rows), noise)
        return loss.detach().cpu().numpy()

    def _draw(self, plan: Callable[[RandomChoices], tuple[np.ndarray, np.ndarray]]) -> tuple[Tensor, Tensor]:
        """Draw each active trial's rows and noise, with the rows numbered as in the stack's table."""
        drawn = [plan(self.choices[trial]) for trial in self.active.tolist()]
        rows, noise = map(np.stack, zip(*drawn, strict=True))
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
        is_better = np.isfinite(loss) & (loss < self.best_loss[trials])
        better = np.flatnonzero(is_better & ~self.stopped[trials])
        improved = trials[better]
        self.best_loss[improved] = loss[better]
        self.best_epoch[improved] = epoch
        for best, tensor in zip(self.best, tensors, strict=True):
            best[improved] = tensor[better]
        self.stopped |= epoch - self.best_epoch >= self.patience
