"""Plug-ins that override, break or abandon a part of the protocol."""

import sys

import pytest

import dre_bench
from dre_bench import InputError
from tests.helpers import tiny_suite, write, write_method

pytestmark = pytest.mark.usefixtures("folder", "no_figures")


def run(methods=("gaussian",), **changes):
    return dre_bench.run(tiny_suite(methods, trials=1, **changes), jobs=1, devices="cpu", out="a")


STACKED = """
    import numpy as np

    class _Base:
        level = 1.0

        def fit(self, numerator, denominator, *, seed):
            return self

        def ratio(self, x):
            return self.level * np.exp(x[:, 0] - 0.5)

        def stack_size(self, device):
            return 4

        def fit_many(self, samples, seeds, device):
            return [self] * len(samples)

    class Mine(_Base):
        def {}
    """


def test_a_run_uses_an_overridden_fit():
    write("methods/mine.py", STACKED.format("fit(self, *samples, seed): self.level = 2; return self"))
    write_method("twice", ratio="2 * np.exp(x[:, 0] - 0.5)")
    assert run(["mine", "twice"])["value"].nunique() == 1


@pytest.mark.parametrize("body", ["1 / 0", "return [self]", "self.level = 2; return [self] * len(samples)"])
def test_check_finds_a_broken_fit_many(body):
    write("methods/mine.py", STACKED.format(f"fit_many(self, samples, seeds, device): {body}"))
    assert set(dre_bench.check("mine")) & {"fit", "stacks"}


def test_a_plug_in_that_exits_has_failed(pair):
    write_method("quits", fit="raise SystemExit(0)")
    assert "SystemExit" in dre_bench.check("quits")["fit"]
    with pytest.raises(InputError, match="SystemExit"):
        dre_bench.weights(*pair, method="quits", out="w.csv")

    class Quits:
        def load(self, data_dir):
            sys.exit(0)

    with pytest.raises(InputError, match=r"sys\.exit"):
        run(datasets=[Quits()])
