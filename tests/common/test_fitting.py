"""No route to a prediction tells a method which sample a row is from."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import pytest

import dre_bench
from dre_bench import Sides, make_method, tuned, use
from tests.helpers import tiny_suite

pytestmark = pytest.mark.usefixtures("folder", "no_figures")
FAR = use("gaussian_shift", dim=1, shift=20, rows=120, test_rows=60)


@dataclass
class Spy:
    """Notes, for each batch that it scores, which rows look like the numerator's."""

    offset: float = 0.0
    search_space: ClassVar = {"offset": [0.0, 1.0]}
    batches: ClassVar = []

    def fit(self, numerator, denominator, *, seed):
        self.middle = (numerator.mean() + denominator.mean()) / 2
        return self

    def ratio(self, x):
        self.batches.append(x[:, 0] > self.middle)
        return np.ones(len(x))


ROUTES = {
    "a run": lambda rows: dre_bench.run(tiny_suite([Spy], datasets=[FAR], trials=1)),
    "tuning": lambda rows: make_method(tuned(Spy, budget=2)).fit(*rows),
    "balanced": lambda rows: make_method("balanced", of=Spy).fit(*rows),
    "cross-fitting": lambda rows: dre_bench.drift(*rows, method=Spy),
}


@pytest.mark.parametrize("route", ROUTES)
def test_the_rows_of_both_samples_come_in_one_shuffled_batch(route, monkeypatch):
    monkeypatch.setattr(Spy, "batches", [])
    ROUTES[route](dre_bench.make_dataset(FAR).draw(seed=0, trial=0).train)
    is_numerator = Spy.batches[0]
    assert is_numerator.mean() == 0.5
    assert np.diff(is_numerator).sum() > len(is_numerator) / 4


@pytest.mark.parametrize("cells", [10**6, 50])
def test_each_log_ratio_returns_to_its_row_in_one_batch_or_in_several(pair, cells, monkeypatch):
    from dre_bench.common.fitting import log_ratios_of

    monkeypatch.setattr("dre_bench.common.fitting._CELLS_IN_A_BATCH", cells)
    model, samples = make_method("gaussian").fit(*pair), Sides(pair.numerator[:7], pair.denominator)
    for found, rows in zip(log_ratios_of(model, samples), samples, strict=True):
        np.testing.assert_allclose(found, model.log_ratio(rows))
