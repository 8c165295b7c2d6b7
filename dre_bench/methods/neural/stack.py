"""The optimiser's and the loss's state for a stack of trials, and one training step."""

import torch
from torch import Tensor
from torch.optim.adam import adam

from dre_bench.methods.neural.arithmetic import take_rows
from dre_bench.methods.neural.engine import Engine, FlatWeights
from dre_bench.methods.neural.settings import Step, Training, rate_factor


class Stack:
    """Trials that take their training steps together. ``table`` holds all their rows, on the training device."""

    def __init__(self, training: Training, table: Tensor, engine: Engine, split: int | None = None) -> None:
        self.training = training
        self.table = table
        self.engine = engine
        self.split = split
        weights = engine.weights
        self.average = FlatWeights(weights.layers) if training.averaging else weights
        self.moments = [weights.zeros(), weights.zeros()]
        self.step_count = table.new_zeros(())
        initial = {name: torch.as_tensor(value).to(table) for name, value in training.initial_state().items()}
        trials = len(weights.layers[0])
        self.state = {name: torch.stack([value] * trials) for name, value in initial.items()}

    @property
    def kept(self) -> list[Tensor]:
        """The weights and buffers that early stopping saves if this epoch is the best."""
        return [*self.average.layers, *self.engine.buffers]

    def keep(self, trials: Tensor) -> None:
        """Drop all trials but those at these positions."""
        self.engine.keep(trials)
        self.average = self.average.select(trials) if self.training.averaging else self.engine.weights
        self.moments = [moment.select(trials) for moment in self.moments]
        self.state = {name: value[trials] for name, value in self.state.items()}

    def step(self, rows: Tensor, noise: Tensor, progress: float = 0.0) -> dict[str, Tensor]:
        """Take one step on table rows (trials, 2, batch), and return what the history records of it."""
        training = self.training
        batch = self.gather(rows)
        if self.engine.needs_statistics:
            self.engine.share_statistics(training.typical_inputs(batch, noise))
        step = Step(batch, network=self.engine.forward_again, state=self.state, progress=progress)
        record = training.step_record(self.engine.forward, batch, noise, step)
        loss = record["loss"]
        gradient = self.engine.gradient(loss.sum())  # a sum gives each trial the gradient that it would get alone
        if training.max_gradient_norm:
            _clip(gradient, training.max_gradient_norm)
        self._update(gradient.flat, training.learning_rate * rate_factor(training.schedule, progress))
        for name, value in self.state.items():
            if getattr(value, "shape", ())[:1] != loss.shape:
                raise ValueError(f"The state {name!r} must stay a tensor with the trials on its first axis.")
            self.state[name] = value.detach().clone()  # it may be a view of what the next step overwrites
        if not training.history:
            return {}
        return {**record, "loss": loss.detach()}

    def gather(self, rows: Tensor) -> Tensor:
        """Look up a batch's rows. For paired data, join one row's first variable to another's second."""
        batch = take_rows(self.table, rows)
        if not self.split:
            return batch
        first, second = batch.chunk(2, 1)
        return torch.cat([first[..., : self.split], second[..., self.split :]], -1)

    def _update(self, gradient: Tensor, learning_rate: float) -> None:
        weights = self.engine.weights.flat
        # The functional form spares the seconds that constructing a first torch optimiser takes.
        adam(
            params=[weights],
            grads=[gradient],
            exp_avgs=[self.moments[0].flat],
            exp_avg_sqs=[self.moments[1].flat],
            max_exp_avg_sqs=[],
            state_steps=[self.step_count],
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=learning_rate,
            weight_decay=self.training.weight_decay,
            eps=1e-8,
            maximize=False,
        )
        if self.training.averaging:
            # A plain mean at first, so that the initial weights do not linger in the average.
            share = self.step_count.reciprocal().clamp_(min=1 - self.training.averaging)
            self.average.flat.lerp_(weights, share)


def _clip(gradient: FlatWeights, most: float) -> None:
    """Clip each trial's gradient separately, as ``torch.nn.utils.clip_grad_norm_`` would."""
    by_trial = [layer.view(len(layer), -1) for layer in gradient.layers]
    layer_norms = torch.stack([torch.linalg.vector_norm(layer, dim=1) for layer in by_trial], 1)
    norm = torch.linalg.vector_norm(layer_norms, dim=1, keepdim=True)
    factor = (most / (norm + 1e-6)).clamp_(max=1)
    for layer in by_trial:
        layer.mul_(factor)
