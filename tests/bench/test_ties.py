"""Scores that differ only by rounding are a tie."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import dre_bench
from dre_bench import use
from dre_bench.metrics.truth import LOG_ERROR
from tests.helpers import tiny_suite

pytestmark = pytest.mark.usefixtures("folder", "no_figures")


@dataclass
class TooHigh:
    factor: float = 2.0

    def fit(self, numerator, denominator, *, seed):
        return self

    def ratio(self, x):
        return self.factor * np.exp(x[:, 0] - 0.5)


@pytest.mark.parametrize(("gap", "record", "ranks"), [(2e-7, "0/2/0", ["1.50"] * 2), (2e-2, "0/0/2", ["1.00", "2.00"])])
def test_a_gap_as_small_as_float32s_rounding_is_no_win_and_no_better_rank(gap, record, ranks):
    methods = [use(TooHigh, label="first"), use(TooHigh, label="second", factor=2 + gap)]
    datasets = [use("gaussian_shift", dim=dim, rows=9, test_rows=200) for dim in (1, 2)]
    dre_bench.run(tiny_suite(methods, datasets=datasets, metrics=[LOG_ERROR], trials=6), out="a")
    assert dre_bench.table("a", versus="first")["W/T/L"].tolist()[1] == record
    section = Path("a/table.md").read_text().partition("## Mean rank")[2].partition("##")[0]
    assert re.findall(r"\| (\d\.\d\d) ", section) == ranks
