"""A stack of any torch modules: one module run under vmap, with every trial's tensors."""

import logging
import multiprocessing
from collections.abc import Callable, Sequence
from contextlib import ExitStack, nullcontext, suppress
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call, vmap
from torch.overrides import TorchFunctionMode

from dre_bench.common.errors import is_out_of_memory
from dre_bench.methods.neural.engine import FlatWeights
from dre_bench.methods.neural.modules import (
    PROBE_ROWS,
    Blueprint,
    TrainedModule,
    moved,
    seeded,
    tensors_of,
    trained_names,
)
from dre_bench.methods.neural.settings import Training
from dre_bench.protocol import Array, InputError

_WIDEST_ON_A_CPU = 12
_log = logging.getLogger(__name__)


class _OwnDropout(TorchFunctionMode):
    """vmap's own masks would depend on a trial's place in the stack. These come from the trial's generator."""

    def __init__(self, draw: Callable[[Sequence[int]], Tensor]) -> None:
        super().__init__()
        self.draw = draw

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return (self._dropout if func is nn.functional.dropout else func)(*args, **(kwargs or {}))

    def _dropout(self, x: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
        if not training or p == 0:
            return x
        mask = (self.draw(x.shape) >= p).to(x.dtype) / ((1 - p) or 1)
        return x.mul_(mask) if inplace else x * mask


class _WideResults(TorchFunctionMode):
    """Only the products are rounded. Under vmap, a layer such as BatchNorm cannot mix its float32 with bfloat16."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        return result.float() if isinstance(result, Tensor) and result.dtype == torch.bfloat16 else result


class ModuleEngine:
    def __init__(self, blueprint: Blueprint, seeds: Sequence[int], device: str, *, rounded: bool = False) -> None:
        blueprint.require_memory(len(seeds))
        self._blueprint, self._seeds, self._rounded = blueprint, seeds, rounded
        self._modules = [moved(blueprint.build(seed), device) for seed in seeds]
        by_trial = [tensors_of(module) for module in self._modules]
        self._names, trained = list(by_trial[0]), len(trained_names(self._modules[0]))
        stacked = [torch.stack([tensors[name].detach() for tensors in by_trial]) for name in self._names]
        self.weights, self.buffers = FlatWeights(stacked[:trained]), stacked[trained:]
        self._tracked: list[Tensor] = []
        self._drops = False  # whether to look out for dropout, which slows every operation
        self.obstacle = self._find_obstacle()
        self._rngs = [np.random.default_rng(seed) for seed in seeds]

    def forward(self, inputs: Tensor) -> Tensor:
        self._tracked = self._tracked or [layer.detach().requires_grad_() for layer in self.weights.layers]
        with ExitStack() as modes:
            if self._rounded:
                modes.enter_context(torch.autocast(inputs.device.type, torch.bfloat16))
                modes.enter_context(_WideResults())
            return self._run([*self._tracked, *self.buffers], inputs, training=True).float()

    forward_again = forward

    def gradient(self, loss: Tensor) -> FlatWeights:
        tracked, self._tracked = self._tracked, []
        return FlatWeights(torch.autograd.grad(loss, tracked, materialize_grads=True))

    def evaluate(self, weights: FlatWeights, inputs: Tensor) -> Tensor:
        return self._run([*weights.layers, *self.buffers], inputs, training=False)

    def keep(self, trials: Tensor) -> None:
        self.weights, self.buffers = self.weights.select(trials), [buffer[trials] for buffer in self.buffers]
        self._modules = [self._modules[position] for position in trials.tolist()]
        self._rngs = [self._rngs[position] for position in trials.tolist()]

    def export(self, trial: int, tensors: list[np.ndarray]) -> Callable[[Array], Array]:
        return TrainedModule(self._blueprint, self._seeds[trial], tensors)

    def _run(self, tensors: list[Tensor], inputs: Tensor, *, training: bool) -> Tensor:
        return (self._one_by_one if self.obstacle else self._together)(tensors, inputs, training)

    def _together(self, tensors: list[Tensor], inputs: Tensor, training: bool) -> Tensor:
        def one(own: list[Tensor], x: Tensor, position: Tensor) -> Tensor:
            def draw(shape: Sequence[int]) -> Tensor:
                drawn = torch.from_numpy(np.stack([rng.random(shape, np.float32) for rng in self._rngs]))
                return drawn.to(x.device).index_select(0, position)[0]

            return self._call(self._modules[0], own, x, training, draw)

        output: Tensor = vmap(one)(tensors, inputs, torch.arange(len(inputs), device=inputs.device)[:, None])
        return output

    def _one_by_one(self, tensors: list[Tensor], inputs: Tensor, training: bool) -> Tensor:
        def one(position: int) -> Tensor:
            rng, own = self._rngs[position], [tensor[position] for tensor in tensors]

            def draw(shape: Sequence[int]) -> Tensor:
                return torch.from_numpy(rng.random(shape, np.float32)).to(inputs.device)

            # From a child generator, so that dropout's masks are the same here as in a stack.
            with seeded(int(rng.spawn(1)[0].integers(2**31)), inputs.device):
                return self._call(self._modules[position], own, inputs[position], training, draw)

        return torch.stack([one(position) for position in range(len(inputs))])

    def _call(
        self, module: nn.Module, own: list[Tensor], x: Tensor, training: bool, draw: Callable[[Sequence[int]], Tensor]
    ) -> Tensor:
        if module.training != training:
            module.train(training)
        with _OwnDropout(draw) if self._drops else nullcontext():
            output: Tensor = functional_call(module, dict(zip(self._names, own, strict=True)), (x,))
        return output

    def _find_obstacle(self) -> str | None:
        """Return the reason why the modules cannot run as one, or None if they can."""
        trials, flat = len(self._modules), self.weights.flat
        with seeded(0):
            inputs = torch.randn(trials, PROBE_ROWS, self._blueprint.inputs).to(flat.device)

        def probe(run: Callable[[list[Tensor], Tensor, bool], Tensor]) -> Tensor:
            self._rngs = [np.random.default_rng(trial) for trial in range(trials)]
            tracked = [layer.detach().requires_grad_() for layer in self.weights.layers]
            tensors = [*tracked, *(buffer.clone() for buffer in self.buffers)]
            output = torch.stack([run(tensors, inputs, training) for training in (False, True)])
            torch.autograd.grad(output[1].sum(), tracked, allow_unused=True)
            return output.detach()

        for self._drops in (False, True):
            try:
                together = probe(self._together)
            except Exception as error:
                if is_out_of_memory(error):
                    raise
                reason = str(error).partition(". ")[0]
                continue
            if flat.is_meta or torch.allclose(together, probe(self._one_by_one), rtol=1e-2, atol=1e-3):
                return None
            return "it holds values of its own that are neither parameters nor buffers"
        return reason


def stack_width(training: Training, device: str) -> int:
    """Guess a good width for a stack from a run on 16 columns. The data's are not known yet, and only speed suffers."""
    with suppress(InputError, MemoryError, RuntimeError), torch.enable_grad():
        blueprint = Blueprint.of(training, 16)
        if (fitting := 2_000_000 // max(1, blueprint.count_weights())) < 2 and device == "cpu":
            return 1
        if obstacle := ModuleEngine(blueprint, [0, 1], "cpu").obstacle:
            _announce(blueprint.name, obstacle)
            return 1
        return min(fitting, _WIDEST_ON_A_CPU) if device == "cpu" else 256
    return _WIDEST_ON_A_CPU


@cache
def _announce(name: str, obstacle: str) -> None:
    if multiprocessing.parent_process() is None:  # or every worker would repeat it
        _log.warning("The network %s cannot be stacked, and trains in stacks of one: %s.", name, obstacle)
