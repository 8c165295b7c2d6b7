"""What a dataset hands to a run is checked, and no metric can change it."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import sparse

import dre_bench
from dre_bench import Draw, InputError, Metric, Sides, make_dataset
from dre_bench.datasets.shared.distributions import Normal
from dre_bench.metrics.truth import MSE
from tests.helpers import stored_fits, tiny_suite

pytestmark = pytest.mark.usefixtures("folder", "no_figures")


DRAW = make_dataset("gaussian_shift", dim=2, rows=60, test_rows=50).draw(seed=0, trial=0)


TRUTH = DRAW.true_log_ratio


@dataclass
class Fixed:
    given: object

    def draw(self, *, seed, trial):
        return self.given


def run(methods=("gaussian",), **changes):
    return dre_bench.run(tiny_suite(methods, trials=1, **changes), jobs=1, devices="cpu", out="a")


def test_a_draw_is_read_as_it_is_meant_or_refused():
    frames = Sides(*(pd.DataFrame(side, columns=["a", "b"]) for side in DRAW.train))
    turned = Sides(*(pd.DataFrame(side[:, ::-1], columns=["b", "a"]) for side in DRAW.test))
    sound = [
        DRAW,
        replace(DRAW, true_log_ratio=Sides(*(side[:, None] for side in TRUTH))),
        replace(DRAW, true_log_ratio=[side.tolist() for side in TRUTH]),
        replace(DRAW, train=frames, test=turned),
    ]
    faulty = {
        "has shape (1,) for 50": replace(DRAW, true_log_ratio=Sides(TRUTH[0], TRUTH[1][:1])),
        "one number for each": replace(DRAW, true_log_ratio=Sides(*(np.tile(side, (50, 1)) for side in TRUTH))),
        "no NaN": replace(DRAW, true_log_ratio=Sides(TRUTH[0] * np.nan, TRUTH[1])),
        "labels has shape": replace(DRAW, labels=Sides(np.ones(3), np.ones(50))),
        "true_kl must be one": replace(DRAW, true_kl=np.ones(2)),
        "must return a Draw": None,
    }
    trials = run(datasets=[Fixed(draw) for draw in (*sound, *faulty.values())])
    np.testing.assert_allclose(trials["value"][: len(sound)], trials["value"][0], equal_nan=False)
    for expected, cause in zip(faulty, pd.read_csv("a/failures.csv")["cause"], strict=True):
        assert expected in cause


def masked(values):
    return np.ma.masked_greater(values, np.median(values))


UNREADABLE = {
    "sparse rows": ({"train": Sides(*map(sparse.csr_matrix, DRAW.train))}, "must be dense"),
    "one sparse matrix": ({"test": sparse.csr_array(DRAW.test[0])}, "must be dense"),
    "sparse labels": ({"labels": Sides(*map(sparse.coo_matrix, DRAW.test))}, "must be dense"),
    "sparse tensor": ({"test": [torch.tensor(side).to_sparse() for side in DRAW.test]}, "must be dense"),
    "masked rows": ({"train": Sides(*map(masked, DRAW.train))}, "masked values in its train"),
    "masked truth": ({"true_log_ratio": Sides(*map(masked, TRUTH))}, "masked values in its true_log_ratio"),
    "masked labels": ({"labels": Sides(*map(masked, TRUTH))}, "masked values in its labels"),
    "masked divergence": ({"true_kl": np.ma.masked}, "masked values in its true_kl"),
}


@dataclass
class Unreadable:
    fault: str

    def draw(self, *, seed, trial):
        return replace(DRAW, **UNREADABLE[self.fault][0])


def test_a_sparse_or_masked_draw_is_refused_in_the_datasets_name():
    run(["constant"], datasets=list(map(Unreadable, UNREADABLE)))
    for (_, expected), cause in zip(UNREADABLE.values(), pd.read_csv("a/failures.csv")["cause"], strict=True):
        assert expected in cause
        assert "The dataset Unreadable in test_draws.py" in cause


def vandal(outcome):
    outcome.log_ratio.denominator[:] += 1
    outcome.draw.true_log_ratio.denominator[:] = 0
    return 0


def test_a_metric_that_edits_its_input_harms_no_other():
    values = run(metrics=[MSE, Metric("vandal", "", vandal), replace(MSE, name="again")])["value"]
    assert values.tolist() == [values[0], 0, values[0]]


class GlobalDraws:
    def normal(self, seed, size):
        return np.random.normal(size=size)  # noqa: NPY002

    def draw(self, *, seed, trial):
        rows = self.normal(seed, (4, 30, 1))
        return Draw(Sides(*rows[:2]), Sides(*rows[2:]), Sides(*np.zeros((2, 30))))


class KeptGenerator(GlobalDraws):
    def __init__(self):
        self.rng = np.random.default_rng(0)

    def normal(self, seed, size):
        return self.rng.normal(size=size)


class UnseededPool(GlobalDraws):
    def __init__(self):
        self.pool = np.random.default_rng().normal(size=1000)

    def normal(self, seed, size):
        return np.random.default_rng(seed).choice(self.pool, size)


class FixedRows(GlobalDraws):
    def normal(self, seed, size):
        return np.random.default_rng(0).normal(size=size)


@pytest.mark.parametrize("dataset", [GlobalDraws, KeptGenerator, UnseededPool])
def test_a_dataset_that_does_not_repeat_its_rows_is_never_scored(dataset):
    trials = dre_bench.run(tiny_suite(["constant"], datasets=[dataset]), out="a")
    assert set(trials["status"]) == {"error"}
    assert "other rows for the same seed" in Path("a/failures.csv").read_text()


def test_a_dataset_that_ignores_its_seed_is_scored_with_a_note(caplog):
    assert set(dre_bench.run(tiny_suite(datasets=[FixedRows, "mixture:rows=30"]))["status"]) == {"ok"}
    assert caplog.messages == ["FixedRows gives every trial the same rows, so the spread is the methods' alone."]


@pytest.fixture
def change_the_random_stream(monkeypatch):
    """As a new version of NumPy may."""

    def sample(self, rows, rng, plain=Normal.sample):
        return plain(self, rows + 1, rng)[1:]

    return lambda: monkeypatch.setattr(Normal, "sample", sample)


def test_shipped_scores_of_other_rows_are_computed_again(change_the_random_stream, caplog):
    options = {"methods": "constant", "where": {"dim": 10}, "trials": 2}
    shipped = dre_bench.run("table5", **options, reference=True, out="a")["value"]
    change_the_random_stream()
    computed = dre_bench.run("table5", **options, out="b")["value"]
    assert not np.allclose(computed, shipped)
    assert dre_bench.run("table5", **options, reference=True, out="c")["value"].equals(computed)
    assert "shipped scores are of other rows" in caplog.text


def test_new_fits_are_not_put_beside_stored_fits_of_other_rows(change_the_random_stream):
    run(["constant"])
    change_the_random_stream()
    with pytest.raises(InputError, match="now draws other rows"):
        run(["constant", "gaussian"])
    assert len(stored_fits("a")) == 1
