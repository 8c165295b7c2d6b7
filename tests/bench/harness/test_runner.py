"""Planning, reuse and failures, through dre_bench.run."""

import json
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dre_bench
from dre_bench import InputError, Metric, use
from dre_bench.bench.harness.slots import LocalSlot, find_gpus, local_slots
from dre_bench.cli.main import app
from dre_bench.methods.gan import GAN
from dre_bench.metrics.truth import LOG_ERROR, MSE
from tests.helpers import stored_fits, tiny_suite, write, write_method

pytestmark = pytest.mark.usefixtures("folder", "no_figures")
NETWORK = use("alpha_div", epochs=3, hidden=(8,))


def values(trials):
    return trials.set_index(["method", "trial"])["value"].sort_index()


def test_order_and_jobs_change_nothing_and_only_what_is_new_is_computed(monkeypatch):
    first = dre_bench.run(tiny_suite([NETWORK, "ulsif"]), jobs=1, out="a")
    assert list(first) == ["method", "dataset", "trial", "metric", "value", "status", *first.columns[6:]]
    assert set(first["dim"]) == {2}
    assert values(first).nunique() == 6
    with monkeypatch.context() as patch:
        patch.setattr("dre_bench.bench.execution.local_slots", local_slots)  # real workers
        fresh = dre_bench.run(tiny_suite(["ulsif", NETWORK]), jobs=2, out="b")
    pd.testing.assert_series_equal(values(fresh), values(first), rtol=1e-5)

    dre_bench.run(tiny_suite(["ulsif", NETWORK]), jobs=2, out="a")
    assert len(stored_fits("a")) == 6
    wider = dre_bench.run(tiny_suite([NETWORK, "ulsif", "constant"]), jobs=1, out="a")
    assert len(stored_fits("a")) == 9
    pd.testing.assert_series_equal(values(wider).drop("constant"), values(first), check_exact=True)


def test_more_trials_or_a_new_metric_refits_nothing_old_and_a_new_seed_refits_all():
    dre_bench.run(tiny_suite(["ulsif"]), jobs=1, out="a")
    more = dre_bench.run(tiny_suite(["ulsif"], metrics=[MSE, LOG_ERROR]), trials=4, jobs=1, out="a")
    assert (len(more), len(stored_fits("a"))) == (8, 4)
    other = dre_bench.run(tiny_suite(["ulsif"]), seed=1, jobs=1, out="a")
    assert not set(other["value"]) & set(more["value"])


def test_all_methods_see_the_same_rows_and_no_test_row():
    write_method(
        "spy", fit="self.seen = np.vstack([numerator, denominator])", ratio="2.0 + np.isin(x, self.seen)[:, 0]"
    )
    write_method("two", ratio="np.full(len(x), 2.0)")
    scores = values(dre_bench.run(tiny_suite(["spy", "two"]), jobs=1))
    assert scores["spy"].tolist() == scores["two"].tolist()


@pytest.mark.real_workers
def test_every_kind_of_failure_becomes_a_row_and_only_errors_and_time_outs_are_retried():
    broken = "Path('mended').exists() or "
    write_method("raises", fit=broken + "1 / 0")
    write_method("crashes", fit=broken + "os.kill(os.getpid(), signal.SIGSEGV)")
    write_method("hangs", fit=broken + "time.sleep(600)")
    write_method("nan", ratio="np.full(len(x), np.nan)")
    write_method("negative", ratio="-np.ones(len(x))")
    write_method("zero", ratio="np.zeros(len(x))")
    suite = tiny_suite(["raises", "crashes", "hangs", "nan", "negative", "zero", "constant"], trials=1)
    trials = dre_bench.run(suite, timeout=1, jobs=2, out="a")
    assert trials["status"].tolist() == ["error", "error", "timeout", "diverged", "error", "ok", "ok"]
    causes = pd.read_csv("a/failures.csv", keep_default_na=False).set_index("method")["cause"]
    expected = {"raises": "ZeroDivisionError", "crashes": "SIGSEGV", "hangs": "1 s", "negative": "never negative"}
    assert all(text in causes[name] for name, text in expected.items()), causes
    assert "1 timeout" in Path("a/table.md").read_text()

    Path("mended").touch()
    again = dre_bench.run(suite, timeout=30, jobs=1, out="a")
    assert again["status"].tolist() == ["ok", "ok", "ok", "diverged", "error", "ok", "ok"]
    assert len(stored_fits("a")) == 7 + 4


STACKED = """
    import os
    import numpy as np

    class Stacked:
        def fit(self, numerator, denominator, *, seed):
            return self

        def ratio(self, x):
            return np.ones(len(x))

        def stack_size(self, device):
            return 8

        def fit_many(self, samples, seeds, device):
            {}
            return [self] * len(samples)
    """


@pytest.mark.real_workers
def test_one_bad_trial_does_not_take_its_stack_with_it():
    write("methods/stacked.py", STACKED.format("any(pair[0][0, 0] > 1 for pair in samples) and os._exit(1)"))
    write_method("alone", fit="assert numerator[0, 0] <= 1")
    trials = dre_bench.run(tiny_suite(["stacked", "alone"], trials=4), jobs=1, devices="cpu")
    statuses = trials.groupby("method")["status"].agg(list)
    assert statuses["stacked"] == statuses["alone"]
    assert set(statuses["stacked"]) == {"ok", "error"}


def test_a_stack_that_runs_out_of_memory_is_narrowed():
    write("methods/stacked.py", STACKED.format("if len(samples) > 2: raise MemoryError"))
    dre_bench.run(tiny_suite(["stacked"], trials=8), jobs=1, devices="cpu", out="a")
    assert [(fit["status"], fit["stack"]) for fit in stored_fits("a")] == [("ok", 2)] * 8


def test_slots_get_distinct_gpus_and_keep_them_after_a_crash(monkeypatch):
    monkeypatch.setattr("torch.cuda.device_count", lambda: 3)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,6,7")
    assert find_gpus("auto") == ["4", "6", "7"]
    slots = local_slots(1, list(map(LocalSlot, find_gpus("cuda:0,cuda:2"))))
    ask = (eval, "__import__('os').environ['CUDA_VISIBLE_DEVICES']")
    try:
        assert slots[1].call((bool,), (eval, "__import__('os')._exit(1)"), None).status == "error"
        assert [slot.call((bool,), ask, None) for slot in slots] == ["4", "7", ""]
    finally:
        for slot in slots:
            slot.close()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": ["ulsiff"]}, "Did you mean 'ulsif'"),
        ({"add_methods": ["kliep:sigm=1"]}, "Did you mean 'sigma'"),
        ({"add_methods": ["alpha_div:alpha=1"]}, "alpha=1 is refused"),
        ({"add_methods": ["alpha_div:epochs=many"]}, "epochs='many' is refused"),
        ({"add_methods": ["ulsif:sigma"]}, "key=value"),
        ({"add_datasets": ["mixture:dim=1"]}, "dim=1 is refused"),
        ({"where": {"dimm": 2}}, "Did you mean 'dim'"),
        ({"where": {"dim": 3}}, "The values are: 2"),
        ({"trials": 0}, "trials"),
        ({"trials": 10**9}, "100,000"),
        ({"jobs": 0}, "jobs"),
        ({"timeout": 0}, "time-out"),
        ({"devices": "gpu"}, "Use auto, cpu"),
        ({"devices": "cuda:99"}, "cuda:99 is not there"),
    ],
)
def test_bad_input_is_refused_before_anything_is_written(options, message):
    with pytest.raises(InputError, match=message):
        dre_bench.run(tiny_suite(), **options)
    assert not Path("results").exists()


def test_published_values_stand_only_beside_the_papers_settings():
    options = {"where": {"dim": 10}, "trials": 2, "jobs": 1, "out": "a"}
    dre_bench.run("table5", methods=["ulsif", "constant"], **options)
    assert "1.482 ± 0.038" in Path("a/table.md").read_text()
    provenance = json.loads(Path("a/provenance.json").read_text())
    assert (provenance["devices"], provenance["computed_with"][0]["numpy"]) == (["cpu"], np.__version__)
    assert "--method ulsif --method constant --where dim=10 --trials 2 --seed 0" in provenance["command"]
    dre_bench.run("table5", methods=["ulsif:centers=20"], **options)
    assert "published" not in Path("a/table.md").read_text()


class Choosy:
    def declines(self, numerator, denominator, *, split):
        return "It takes one column." if numerator.shape[1] > 1 else None

    def fit(self, numerator, denominator, *, seed):
        return self

    def ratio(self, x):
        return np.ones(len(x))


class ChoosyNetwork(GAN):
    declines = Choosy.declines


def test_a_method_that_declines_is_counted_with_its_reason_and_not_asked_again(pair):
    suite = tiny_suite([Choosy, use(ChoosyNetwork, epochs=1)], datasets=["chasm:rows=20", "mixture:rows=20"])
    for _ in range(2):
        assert dre_bench.run(suite, out="a")["status"].tolist() == ["ok"] * 6 + ["declined"] * 6
    assert len(stored_fits("a")) == 12
    assert all(text in Path("a/table.md").read_text() for text in ("3 declined", "It takes one column."))
    assert not app(["report", "a"], standalone_mode=False)
    with pytest.raises(InputError, match=r"Choosy declines these samples\. It takes one column"):
        dre_bench.weights(*pair, method=Choosy)


@pytest.mark.real_workers
def test_a_metric_that_hangs_times_out_alone():
    suite = tiny_suite(["constant"], metrics=[MSE, Metric("hangs", "", lambda _: time.sleep(99)), LOG_ERROR], trials=1)
    assert dre_bench.run(suite, jobs=1, timeout=1)["status"].tolist() == ["ok", "timeout", "ok"]
