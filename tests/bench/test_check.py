"""Every built-in conforms, and each check catches the fault that it is for."""

import numpy as np
import pytest

import dre_bench
from dre_bench import use
from dre_bench.bench.check import _CHECKS
from tests.helpers import METHODS, UNPAIRED, quick

# A check fits a dozen times.
QUICKER = {
    "time_score": use("time_score", epochs=20, hidden=(32,), learning_rate=0.02, averaging=0.8),
    "bnre": use("bnre", epochs=30, strength=1.0),  # the full penalty slows the first hundred steps
    "flow_matching": use("flow_matching", epochs=20, hidden=(16,), steps=2, learning_rate=0.02, averaging=0.9),
    "auto": use("auto", folds=2, most_rows=150),
    "flow_ratio": use("flow_ratio", epochs=3),
    "telescoping": use("telescoping", epochs=4),
    "logistic": use("logistic", folds=2),
}


@pytest.mark.parametrize("name", METHODS)
def test_built_ins_conform(name):
    failed = dre_bench.check(QUICKER.get(name) or quick(name, epochs=8), paired=name not in UNPAIRED)
    assert list(failed) == (["direction"] if name == "constant" else [])


class Sound:
    factor = 1.0

    def fit(self, numerator, denominator, *, seed):
        return self

    def ratio(self, x):
        return self.factor * np.exp(x[:, 0] - 0.5)


def with_factor(factor):
    def fit(self, numerator, denominator, *, seed):
        self.factor = factor(numerator, denominator)
        return self

    return {"fit": fit}


FAULTS = {
    "fit": {"fit": lambda self, numerator, denominator, seed: None},
    "shape": {"ratio": lambda self, x: Sound.ratio(self, x)[:, None]},
    "finite": {"factor": np.nan},
    "sign": {"ratio": lambda self, x: 1 + x[:, 0]},
    "direction": {"ratio": lambda self, x: np.exp(-x[:, 0] - 0.5)},
    "scale": {"factor": 1 / 400},
    "log ratio": {"log_ratio": lambda self, x: x[:, 0]},
    "other rows": {"ratio": lambda self, x: np.exp(x[:, 0]) / np.exp(x[:, 0]).mean()},
    "seeding": with_factor(lambda numerator, denominator: 1 + next(NOISE) / 100),
    "leaked state": {"fit": lambda self, *samples, seed: setattr(self, "factor", self.factor * 1.1) or self},
    "stacks": {
        "stack_size": lambda self, device: 4,
        "fit_many": lambda self, samples, seeds, device: (
            [type("Pooled", (Sound,), {"factor": sum(seeds)})()] * len(seeds)
        ),
    },
    "inputs": with_factor(lambda numerator, denominator: numerator.fill(0) or 1),
    "unequal sizes": with_factor(lambda numerator, denominator: len(numerator) / len(denominator)),
}
NOISE = iter(range(100))


@pytest.mark.parametrize("title", _CHECKS)
def test_each_check_catches_its_fault_alone(title):
    assert list(dre_bench.check(type("Faulty", (Sound,), FAULTS[title]))) == [title]
