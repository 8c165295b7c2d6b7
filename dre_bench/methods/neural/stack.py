"""The optimiser's state for a stack of trials, and one training step."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.optim.adam import adam

from dre_bench.methods.neural.arithmetic import take_rows
from dre_bench.methods.neural.network import Passes, Weights
from dre_bench.methods.neural.settings import Training

Step = Callable[[Tensor, Tensor], dict[str, Tensor]]


class Stack:
    """Trains on ``table``, which holds the rows of all trials, on the table's device."""

    def __init__(self, training: Training, table: Tensor, layers: Sequence[Tensor]) -> None:
        self.training, self.table = training, table
        self.weights = Weights(layers)
        self.average = Weights(layers) if training.averaging else self.weights
        self.moments = [self.weights.zeros(), self.weights.zeros()]
        self.step_count = table.new_zeros(())
        self._bind()

    def keep(self, trials: Tensor) -> None:
        """Drop all trials but those at these positions."""
        self.weights = self.weights.select(trials)
        self.average = self.average.select(trials) if self.training.averaging else self.weights
        self.moments = [moment.select(trials) for moment in self.moments]
        self._bind()

    def step(self, rows: Tensor, noise: Tensor) -> dict[str, Tensor]:
        """Take one step on table rows (trials, 2, batch). The next step may overwrite what it returns."""
        size = rows.shape[2]
        if size not in self._steps:
            self._steps[size] = self._make_step(rows, noise)
        return self._steps[size](rows, noise)

    def gather(self, rows: Tensor) -> Tensor:
        return take_rows(self.table, rows)

    def _bind(self) -> None:
        self._steps: dict[int, Step] = {}
        self._gradients = self.weights.zeros()
        # In bfloat16 the products use a rounded copy, and Adam still works in float32.
        self._rounded = self.training.precision == "bfloat16"
        self._working = self.weights.zeros(torch.bfloat16) if self._rounded else self.weights
        self._working_gradients = self.weights.zeros(torch.bfloat16) if self._rounded else self._gradients

    def _make_step(self, rows: Tensor, noise: Tensor) -> Step:
        training = self.training
        width = training.network_input(self.gather(rows), noise).shape[1]
        passes = Passes(self._working, self._working_gradients, width)

        def step(rows: Tensor, noise: Tensor) -> dict[str, Tensor]:
            batch = self.gather(rows)
            passes.inputs.copy_(training.network_input(batch, noise))
            if self._rounded:
                self._working.flat.copy_(self.weights.flat)
            passes.forward()
            output = passes.outputs.mT.float().detach().requires_grad_()
            loss = training.objective(output, batch, noise)
            # A sum, so that each trial gets the gradient that it would get alone.
            passes.output_gradient.copy_(torch.autograd.grad(loss.sum(), output)[0].mT)
            passes.backward()
            self._update()
            return {"loss": loss.detach(), **training.watched(output.detach())} if training.history else {}

        return _Graphed(step) if rows.is_cuda and training.capturable else step

    def _update(self) -> None:
        if self._rounded:
            self._gradients.flat.copy_(self._working_gradients.flat)
        # The functional form spares the seconds that constructing a first torch optimiser takes.
        adam(
            [self.weights.flat],
            [self._gradients.flat],
            [self.moments[0].flat],
            [self.moments[1].flat],
            [],
            [self.step_count],
            fused=True,
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=self.training.learning_rate,
            weight_decay=self.training.weight_decay,
            eps=1e-8,
            maximize=False,
        )
        if self.training.averaging:
            # A plain mean at first, so that the initial weights do not linger in the average.
            share = self.step_count.reciprocal().clamp_(min=1 - self.training.averaging)
            self.average.flat.lerp_(self.weights.flat, share)


class _Graphed:
    """Runs a step once as it is, which warms the libraries up, and from then on replays a CUDA graph."""

    def __init__(self, step: Step) -> None:
        self.step = step
        self.graph: torch.cuda.CUDAGraph | None = None

    def __call__(self, rows: Tensor, noise: Tensor) -> dict[str, Tensor]:
        if self.graph is not None:
            self.rows.copy_(rows)
            self.noise.copy_(noise)
            self.graph.replay()
            return self.result
        first = self.step(rows, noise)
        self.rows: Tensor = rows.clone(memory_format=torch.contiguous_format)
        self.noise: Tensor = noise.clone()
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph):
            self.result: dict[str, Tensor] = self.step(self.rows, self.noise)
        return first
