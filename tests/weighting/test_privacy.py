"""What a saved model and the balance page give away about single people."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dre_bench
from tests import tables

pytestmark = pytest.mark.usefixtures("folder")


@pytest.mark.parametrize("options", [{}, {"categorical": "job"}, {"calibrate": True}, {"group": "person"}])
def test_labels_of_under_5_rows_are_in_neither_the_model_nor_the_page(options):
    rng = np.random.default_rng(0)
    target, source = tables.pair_of(rng, *({"job": rng.choice(["cook", "nurse"], 100)} for _ in range(2)))
    target.loc[:3, "job"], source.loc[:2, "job"] = "Astronaut", ["Bishop", "Chancellor", "chancellor"]
    source["person"] = np.arange(100) // 2
    result = dre_bench.weights(target, source, method="entropy", ids="person", out="w.csv", save="model", **options)
    written = (Path("model").read_bytes() + Path("w.balance.html").read_bytes() + str(result).encode()).lower()
    assert [label in written for label in (b"nurse", b"astronaut", b"bishop", b"chancellor")] == [True] + [False] * 3
    applied = dre_bench.apply("model", source)
    np.testing.assert_allclose(applied.table["weight"], result.table["weight"])
    assert applied.warnings == []


def stored_rows(result):
    return [warning.split(" rows")[0] for warning in result.warnings if "saved model" in warning]


@pytest.mark.parametrize(
    ("method", "count"), [("neighbors", 400), ("balanced:of=ulsif", 100), ("kernel_logistic", None)]
)
def test_saving_says_how_many_rows_the_model_holds(method, count, pair):
    (said,) = stored_rows(dre_bench.weights(*pair, method=method, folds=2, save="model"))
    assert said == f"The saved model holds {count} of the 400" if count else 100 <= int(said.split()[4]) <= 200
    assert stored_rows(dre_bench.weights(*pair, method=method, folds=2)) == []


def test_no_part_of_the_default_holds_a_row(pair, monkeypatch):
    monkeypatch.setattr("dre_bench.methods.auto.blend", lambda held_out, *_, **__: dict.fromkeys(held_out, 0.05))
    result = dre_bench.weights(*map(pd.DataFrame, pair), save="model")
    assert (len(result.details[0]) > 8, stored_rows(result)) == (True, [])
