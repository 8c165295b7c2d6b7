"""A plug-in may annotate its code with names that only a type checker imports."""

import re
import runpy
import sys

import pytest

import dre_bench
from dre_bench import InputError, make_method, use
from tests.helpers import ROOT, tiny_suite, write

pytestmark = pytest.mark.usefixtures("folder", "no_figures")
# From Python 3.14, such annotations need neither quotes nor this import.
HEADER = "" if sys.version_info >= (3, 14) else "from __future__ import annotations"
HEADER += """
from dataclasses import dataclass
from typing import TYPE_CHECKING
import numpy as np
import torch
import dre_bench
if TYPE_CHECKING:
    from numpy.typing import NDArray
    from torch import Tensor, nn
"""
FILES = {
    "methods/plain.py": """
class Plain:
    def __init__(self, scale: float = 1.0, start: NDArray | None = None, other: np.absent.Type = None):
        self.scale = scale
    def fit(self, numerator: NDArray, denominator: NDArray, *, seed: int, split: NDArray = None) -> Plain:
        return self
    def ratio(self, x: NDArray) -> NDArray:
        return np.full(len(x), self.scale)
""",
    "methods/odds.py": """
class Odds:
    def fit(self, x: NDArray, y: NDArray, **options: NDArray):
        return self
    def predict_proba(self, x: NDArray) -> NDArray:
        return np.full((len(x), 2), 0.5)
""",
    "methods/loss.py": """
from dre_bench.methods.gan import GAN
@dataclass(frozen=True)
class Loss(GAN):
    epochs: int = 1
    anchor: Tensor | None = None
""",
    "datasets/rows.py": """
@dataclass(frozen=True)
class Rows:
    count: int = 40
    center: list[NDArray] | None = None
    def draw(self, *, seed: int, trial: int) -> NDArray:
        return dre_bench.make_dataset("gaussian_shift", rows=self.count, test_rows=20).draw(seed=seed, trial=trial)
""",
    "networks/line.py": """
def line(inputs: int, outputs: int) -> nn.Module:
    return torch.nn.Linear(inputs, outputs)
""",
}


@pytest.fixture(autouse=True)
def plug_ins(folder):
    for name, code in FILES.items():
        write(name, HEADER + code)


def test_every_kind_of_plug_in_runs():
    methods = ["plain", "odds", "loss", "gan:network=line,epochs=1"]
    trials = dre_bench.run(tiny_suite(methods, datasets=["rows:count=30"], trials=1, sweep={"scale": [1, 2]}), out="a")
    assert trials["status"].tolist() == ["ok"] * 5


def test_classes_of_a_script_reach_the_workers():
    """No worker can import them, so they are pickled whole."""
    plain = runpy.run_path("methods/plain.py")["Plain"]
    loss = runpy.run_path("methods/loss.py")["Loss"]
    trials = dre_bench.run(tiny_suite([plain(), loss], trials=1), out="a")
    assert trials["status"].tolist() == ["ok"] * 2


@pytest.mark.parametrize(("name", "key"), [("plain", "scale"), ("loss", "epochs"), ("loss", "network")])
def test_the_other_parameters_are_still_checked(name, key):
    with pytest.raises(InputError, match=f"{key}=.* is refused"):
        make_method(use(name, **{key: [1, 2]}))


def test_only_one_module_reads_annotations():
    """Any other call would pass the tests on an older Python, and fail on 3.14."""
    calls = re.compile(r"\b(inspect\.signature|getfullargspec|get_annotations|get_type_hints)\(")
    package = ROOT / "dre_bench"
    readers = [path for path in package.rglob("*.py") if calls.search(path.read_text("utf-8"))]
    found = {path.relative_to(package).as_posix() for path in readers}
    exempt = {"common/signatures.py", "methods/neural/modules.py"}  # these read our own functions alone
    assert found - exempt == {"introspection.py"}
