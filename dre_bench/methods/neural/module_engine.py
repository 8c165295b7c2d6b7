"""A stack of any torch modules: one module run under vmap, with every trial's tensors."""

import logging
import multiprocessing
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call, vmap
from torch.overrides import TorchFunctionMode

from dre_bench.common.errors import is_out_of_memory
from dre_bench.methods.neural.arithmetic import plain_attention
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
from dre_bench.methods.neural.separate_rows import Moments, SharedStatistics
from dre_bench.methods.neural.settings import Training
from dre_bench.protocol import Array, InputError

_WIDEST_ON_A_CPU = 12
_log = logging.getLogger(__name__)
_Draw = Callable[[Sequence[int]], Tensor]  # uniform numbers of a given shape, from one trial's generator
_Pass = tuple[Tensor, list[Moments]]  # the output, and the statistics that BatchNorm used if they are shared


class _OwnDropout(TorchFunctionMode):
    """Draws dropout masks from each trial's generator. vmap's own would depend on the trial's place in the stack."""

    def __init__(self, draw: _Draw) -> None:
        super().__init__()
        self.draw = draw

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if func is nn.functional.dropout:
            func = self._dropout
        return func(*args, **(kwargs or {}))

    def _dropout(self, x: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
        if not training or p == 0:
            return x
        kept = self.draw(x.shape) >= p
        mask = kept.to(x.dtype)
        if p != 1:
            mask = mask / (1 - p)
        return x.mul_(mask) if inplace else x * mask


class _WideResults(TorchFunctionMode):
    """Casts bfloat16 results back to float32, because under vmap a layer such as BatchNorm cannot mix the two."""

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        result = func(*args, **(kwargs or {}))
        return result.float() if isinstance(result, Tensor) and result.dtype == torch.bfloat16 else result


class ModuleEngine:
    """The ``Engine`` for any module. Modules that vmap cannot run together are run one by one."""

    def __init__(self, blueprint: Blueprint, seeds: Sequence[int], device: str, *, rounded: bool = False) -> None:
        blueprint.require_memory(len(seeds))
        self._blueprint = blueprint
        self._seeds = seeds
        self._rounded = rounded
        self._modules = [moved(blueprint.build(seed), device) for seed in seeds]
        by_trial = [tensors_of(module) for module in self._modules]
        self._names = list(by_trial[0])
        stacked = [torch.stack([tensors[name].detach() for tensors in by_trial]) for name in self._names]
        trained = len(trained_names(self._modules[0]))
        self.weights = FlatWeights(stacked[:trained])
        self.buffers = stacked[trained:]
        self.needs_statistics = False
        self._tracked = self._track()
        self._shared: list[Moments] | None = None  # for this step's passes; None leaves BatchNorm as it is
        self._drops = False  # whether to intercept dropout; doing so slows every operation
        self.obstacle = self._find_obstacle()
        self._rngs = [np.random.default_rng(seed) for seed in seeds]

    def forward(self, inputs: Tensor) -> Tensor:
        output, _ = self._training_pass(inputs)
        return output.float()

    forward_again = forward

    def share_statistics(self, inputs: Tensor) -> None:
        self._shared = []
        _, self._shared = self._training_pass(inputs)

    def gradient(self, loss: Tensor) -> FlatWeights:
        self._shared = None
        return FlatWeights(torch.autograd.grad(loss, self._tracked, materialize_grads=True))

    def evaluate(self, weights: FlatWeights, inputs: Tensor) -> Tensor:
        output, _ = self._run([*weights.layers, *self.buffers], inputs, training=False)
        return output

    def keep(self, trials: Tensor) -> None:
        self.weights = self.weights.select(trials)
        self.buffers = [buffer[trials] for buffer in self.buffers]
        self._tracked = self._track()
        self._modules = [self._modules[position] for position in trials.tolist()]
        self._rngs = [self._rngs[position] for position in trials.tolist()]

    def export(self, trial: int, tensors: list[np.ndarray]) -> Callable[[Array], Array]:
        return TrainedModule(self._blueprint, self._seeds[trial], tensors)

    def _track(self) -> list[Tensor]:
        """Return the weights as autograd sees them. A pass cannot make these, as it may run inside ``torch.func``."""
        return [layer.detach().requires_grad_() for layer in self.weights.layers]

    def _training_pass(self, inputs: Tensor) -> _Pass:
        buffers = self.buffers
        if self._shared:  # only the pass that measured the statistics may count as a batch
            buffers = [buffer.clone() for buffer in buffers]
        with ExitStack() as modes:
            if self._rounded:
                modes.enter_context(torch.autocast(inputs.device.type, torch.bfloat16))
                modes.enter_context(_WideResults())
            return self._run([*self._tracked, *buffers], inputs, training=True)

    def _run(self, tensors: list[Tensor], inputs: Tensor, *, training: bool) -> _Pass:
        run = self._one_by_one if self.obstacle else self._together
        return run(tensors, inputs, training=training)

    def _together(self, tensors: list[Tensor], inputs: Tensor, *, training: bool) -> _Pass:
        def one(own: list[Tensor], shared: list[Moments], x: Tensor, position: Tensor) -> _Pass:
            def draw(shape: Sequence[int]) -> Tensor:
                drawn = torch.from_numpy(np.stack([rng.random(shape, np.float32) for rng in self._rngs]))
                return drawn.to(x.device).index_select(0, position)[0]

            return self._call(self._modules[0], own, shared, x, training, draw)

        positions = torch.arange(len(inputs), device=inputs.device)[:, None]
        stacked: _Pass = vmap(one)(tensors, self._shared or [], inputs, positions)
        return stacked

    def _one_by_one(self, tensors: list[Tensor], inputs: Tensor, *, training: bool) -> _Pass:
        def one(position: int) -> _Pass:
            rng = self._rngs[position]
            own = [tensor[position] for tensor in tensors]
            shared = [Moments(mean[position], variance[position]) for mean, variance in self._shared or []]

            def draw(shape: Sequence[int]) -> Tensor:
                return torch.from_numpy(rng.random(shape, np.float32)).to(inputs.device)

            # From a child generator, so that dropout's masks are the same here as in a stack.
            seed = int(rng.spawn(1)[0].integers(2**31))
            with seeded(seed, inputs.device):
                return self._call(self._modules[position], own, shared, inputs[position], training, draw)

        outputs, used = zip(*map(one, range(len(inputs))), strict=True)
        return torch.stack(outputs), [Moments.stacked(by_trial) for by_trial in zip(*used, strict=True)]

    def _call(
        self, module: nn.Module, own: list[Tensor], shared: list[Moments], x: Tensor, training: bool, draw: _Draw
    ) -> _Pass:
        if module.training != training:
            module.train(training)
        used: list[Moments] = []
        with ExitStack() as modes:
            if self._drops:
                modes.enter_context(_OwnDropout(draw))
            if self._shared is not None:
                statistics = SharedStatistics(shared)
                modes.enter_context(statistics)
                used = statistics.used
            by_name = dict(zip(self._names, own, strict=True))
            output = functional_call(module, by_name, (x,))
        return output, used

    def _find_obstacle(self) -> str | None:
        """Return the reason why the modules cannot run as one, or None if they can."""
        trials = len(self._modules)
        flat = self.weights.flat
        with seeded(0):
            inputs = torch.randn(trials, PROBE_ROWS, self._blueprint.inputs).to(flat.device)

        def probe(run: Callable[..., _Pass]) -> Tensor:
            self._rngs = [np.random.default_rng(trial) for trial in range(trials)]
            tracked = self._track()
            tensors = [*tracked, *(buffer.clone() for buffer in self.buffers)]
            evaluated, _ = run(tensors, inputs, training=False)
            trained, _ = run(tensors, inputs, training=True)
            output = torch.stack([evaluated, trained])
            torch.autograd.grad(output[1].sum(), tracked, allow_unused=True)
            return output.detach()

        for drops in (False, True):
            self._drops = drops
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
    """Return how many modules to train together.

    The data's number of columns is not known yet, so this assumes 16. A wrong guess costs only speed.
    """
    with suppress(InputError, MemoryError, RuntimeError), torch.enable_grad(), plain_attention():
        blueprint = Blueprint.of(training, 16)
        fitting = 2_000_000 // max(1, blueprint.count_weights())
        if fitting < 2 and device == "cpu":
            return 1
        obstacle = ModuleEngine(blueprint, seeds=[0, 1], device="cpu").obstacle
        if obstacle:
            _announce(blueprint.name, obstacle)
            return 1
        return min(fitting, _WIDEST_ON_A_CPU) if device == "cpu" else 256
    return _WIDEST_ON_A_CPU


@cache
def _announce(name: str, obstacle: str) -> None:
    if multiprocessing.parent_process() is None:  # or every worker would repeat it
        _log.warning("The network %s cannot be stacked, and trains in stacks of one: %s.", name, obstacle)
