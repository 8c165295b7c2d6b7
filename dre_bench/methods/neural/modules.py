"""One trial's torch module: made from a seed, checked, and kept for prediction."""

import copy
import inspect
import random
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import psutil
import torch
from torch import Tensor, nn

from dre_bench.common.errors import is_out_of_memory
from dre_bench.methods.neural.activations import MODULES
from dre_bench.methods.neural.settings import Training
from dre_bench.methods.shared.base import chunks
from dre_bench.networks.perceptron import perceptron
from dre_bench.protocol import Array, InputError

BYTES_PER_WEIGHT = 32  # float32, with its gradient, Adam's moments, and the first, averaged and best copies
PROBE_ROWS = 5


@contextmanager
def seeded(seed: int, device: torch.device | None = None) -> Iterator[None]:
    """Seed the global generators, which modules draw from, and restore them afterwards."""
    gpus = [device] if device is not None and device.type == "cuda" else []
    numpy_state = np.random.get_state()  # noqa: NPY002
    python_state = random.getstate()
    try:
        with torch.random.fork_rng(gpus):
            torch.default_generator.manual_seed(seed)
            if gpus:
                torch.cuda.manual_seed(seed)
            np.random.seed(seed)  # noqa: NPY002
            random.seed(seed)
            yield
    finally:
        np.random.set_state(numpy_state)  # noqa: NPY002
        random.setstate(python_state)


def moved(module: nn.Module, device: str) -> nn.Module:
    """Move a module to a device, with the tensors that are plain attributes, which ``to`` leaves behind."""

    def move(value: Any) -> Any:
        if type(value) in (list, tuple):
            return type(value)(map(move, value))
        if type(value) is dict:
            return {key: move(item) for key, item in value.items()}
        return value.to(device) if isinstance(value, Tensor) else value

    module.to(device)
    if device == "cpu":
        return module
    torchs_own = vars(nn.Module()).keys()
    for part in module.modules():
        attributes = {name: move(value) for name, value in vars(part).items() if name not in torchs_own}
        vars(part).update(attributes)
    return module


def trained_names(module: nn.Module) -> list[str]:
    return [name for name, parameter in module.named_parameters() if parameter.requires_grad]


def tensors_of(module: nn.Module) -> dict[str, Tensor]:
    """Return a module's tensors by name, the trained ones first."""
    everything: dict[str, Tensor] = dict([*module.named_parameters(), *module.named_buffers()])
    return {name: everything[name] for name in [*trained_names(module), *everything]}


@dataclass(frozen=True)
class Blueprint:
    """How to build a network: its factory, and the numbers of inputs and outputs."""

    factory: Callable[[int, int], nn.Module]
    inputs: int
    outputs: int

    @classmethod
    def of(cls, training: Training, columns: int) -> "Blueprint":
        factory: Any = training.network or perceptron
        if training.has_built_in_network:
            activation = MODULES.get(training.hidden_activation or "")
            offered = {"hidden": training.hidden, "activation": activation, "columns": columns}
            accepted = inspect.signature(factory).parameters
            keywords = {name: value for name, value in offered.items() if name in accepted and value}
            factory = partial(factory, **keywords)
        return cls(factory, *training.network_ends(columns))

    @property
    def name(self) -> str:
        function = getattr(self.factory, "func", self.factory)  # that of a partial
        return getattr(function, "__name__", "given")

    def count_weights(self) -> int:
        """Count the weights without allocating them. Return 0 if the module cannot be made that way."""
        with suppress(Exception), seeded(0), torch.device("meta"):
            return sum(parameter.numel() for parameter in self.factory(self.inputs, self.outputs).parameters())
        return 0

    def require_memory(self, trials: int) -> None:
        weights = self.count_weights()
        memory = psutil.virtual_memory().total
        if trials * weights * BYTES_PER_WEIGHT > memory:
            raise MemoryError(
                f"its {weights:,} weights need {weights * BYTES_PER_WEIGHT / 1e9:,.0f} GB to train, "
                f"and this machine has {memory / 1e9:.0f} GB"
            )

    def build(self, seed: int) -> nn.Module:
        """Make the module, in evaluation mode, and check that it maps rows to outputs."""
        try:
            with seeded(seed):
                module = self.factory(self.inputs, self.outputs)
                if not isinstance(module, nn.Module):
                    raise TypeError(f"it returned {type(module).__name__}, not a torch.nn.Module")
                module = copy.deepcopy(module).float().eval()  # a factory may hand out one module again and again
                with torch.no_grad():
                    output = module(torch.randn(PROBE_ROWS, self.inputs))  # this also initialises lazy layers
        except Exception as error:
            if is_out_of_memory(error):
                raise
            raise InputError(f"The network {self.name} fails on {self.inputs} inputs: {error}") from error
        shape = getattr(output, "shape", None)
        if shape != (PROBE_ROWS, self.outputs):
            found = type(output).__name__ if shape is None else f"shape {tuple(shape)}"
            raise InputError(
                f"The network {self.name} must map shape (rows, {self.inputs}) to (rows, {self.outputs}). For "
                f"{PROBE_ROWS} rows it returned {found}."
            )
        if not trained_names(module):
            raise InputError(f"The network {self.name} has no parameters to train.")
        return module


@dataclass(frozen=True)
class TrainedModule:
    """A trained module. It pickles as its blueprint and plain arrays, because its own classes may not pickle."""

    blueprint: Blueprint
    seed: int
    tensors: list[np.ndarray]

    def __call__(self, x: Array) -> Array:
        module, precision = self._module
        with torch.no_grad(), seeded(self.seed):
            parts = [module(torch.tensor(part, dtype=precision)) for part in chunks(x, 512)]
        return torch.cat(parts).double().numpy()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_module"}

    @cached_property
    def _module(self) -> tuple[nn.Module, torch.dtype]:
        """Rebuild the module in float64, so that no row depends on its neighbours, or else in float32."""
        module = self.blueprint.build(self.seed)
        with torch.no_grad(), seeded(self.seed):
            for tensor, values in zip(tensors_of(module).values(), self.tensors, strict=True):
                tensor.copy_(torch.as_tensor(values))
            rows = torch.zeros(PROBE_ROWS, self.blueprint.inputs, dtype=torch.float64)
            try:
                module.double()
                module(rows)
            except RuntimeError:
                return module.float(), torch.float32
        return module, torch.float64
