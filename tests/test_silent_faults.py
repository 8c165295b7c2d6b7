"""Ways in which a run could give a wrong number with the status ok."""

import pickle
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dre_bench
from dre_bench import Draw, InputError, Metric, Sides, make_dataset, make_method
from dre_bench.cli.main import app
from dre_bench.metrics.truth import LOG_ERROR, MSE
from dre_bench.plugins.parameters import as_spec
from dre_bench.plugins.sources import load_file, pack
from dre_bench.plugins.user_code import dependencies
from tests.helpers import stored_fits, tiny_suite, write, write_method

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


def vandal(outcome):
    outcome.log_ratio.denominator[:] += 1
    outcome.draw.true_log_ratio.denominator[:] = 0
    return 0


def test_a_metric_that_edits_its_input_harms_no_other():
    values = run(metrics=[MSE, Metric("vandal", "", vandal), replace(MSE, name="again")])["value"]
    assert values.tolist() == [values[0], 0, values[0]]


@pytest.mark.real_workers
def test_a_metric_that_hangs_times_out_alone():
    suite = tiny_suite(["constant"], metrics=[MSE, Metric("hangs", "", lambda _: time.sleep(99)), LOG_ERROR], trials=1)
    assert dre_bench.run(suite, jobs=1, timeout=1)["status"].tolist() == ["ok", "timeout", "ok"]


def test_identical_files_each_read_the_file_beside_them():
    for place, level in (("one", 1), ("two", 2)):
        write(f"{place}/level.txt", str(level))
        ratio = "np.full(len(x), float(Path(__file__).with_name('level.txt').read_text()))"
        write_method("mine", ratio=ratio).rename(f"{place}/method.py")
    files = ["one/method.py", "two/method.py"]
    assert [make_method(file).fit(*DRAW.train).ratio([[0, 0]])[0] for file in files] == [1, 2]
    assert run(files)["value"].nunique() == 2
    write("two/level.txt", "1")
    assert run(files)["value"].nunique() == 1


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


def test_across_must_be_a_parameter_of_some_dataset():
    with pytest.raises(InputError, match=r"across.*'alpha'"):
        run(across="alpha")
    assert not Path("a").exists()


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


WRAPPED_METRIC = """
    from functools import wraps
    from dre_bench import Metric
    from dre_bench.metrics.truth import {0}

    @wraps({0}.score)
    def power(outcome):
        return {0}.score(outcome) ** {1}

    METRIC = Metric({0}.name, "A power of it", power)
    """


@pytest.mark.parametrize(("suite", "metric"), [("kernel-papers", "NMSE"), ("table5", "MSE")])
def test_a_metric_that_wraps_a_built_in_has_a_key_of_its_own(suite, metric):
    def scores(power):
        wrapper = load_file(write("metric.py", WRAPPED_METRIC.format(metric, power))).METRIC
        own = replace(dre_bench.load_suite(suite), metrics=[wrapper], figures=[], published={})
        return dre_bench.run(own, methods="constant", where={"dim": 10}, trials=1, reference=True, out="a")["value"]

    np.testing.assert_allclose(scores(0.5) ** 4, scores(2))


def test_a_wrapper_travels_to_a_worker_as_itself():
    module = load_file(
        write("m.py", "import functools\ndef one(): return 1\n@functools.wraps(one)\ndef two(): return 2")
    )
    assert pickle.loads(pack(module.two))() == 2


def test_a_built_in_suite_means_built_ins_and_the_users_naming_means_their_own():
    write_method("mine")
    suite = dre_bench.load_suite("leaderboard")
    suite = replace(suite, methods=[row for row in suite.methods if as_spec(row).target == "mine"], trials=1)
    options = {"where": {"label": "shift"}, "reference": True, "out": "a"}
    assert len(dre_bench.run(suite, **options).query("method == 'mine'")) == len(suite.metrics)
    assert stored_fits("a") == []
    assert {"mine", "mine (built-in)"} <= set(dre_bench.run(suite, add_methods=["mine"], **options)["method"])
    assert dre_bench.table("a", rows="mine,mine (built-in)")["method"].tolist() == ["mine", "mine (built-in)‡"]


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("normal 1, swiss_roll", ["normal 1, swiss_roll"]),
        ("dense 2,normal 1,cdf, normal 1", ["normal 1", "normal 1, cdf", "dense 2"]),
    ],
)
def test_where_takes_a_label_that_holds_a_comma(text, labels):
    app(
        ["run", "--suite=beyond-normal", "--method=constant", f"--where=label={text}", "--trials=1", "--out=a"],
        standalone_mode=False,
    )
    assert list(dre_bench.table("a"))[1:] == labels


def test_an_edit_to_a_plug_in_is_announced_by_table_and_report_and_a_comment_changes_nothing(caplog):
    path = write_method("mine")
    dre_bench.run(tiny_suite(["mine"]), out="a")
    path.write_text('"""A docstring."""\n' + path.read_text().replace("return self", "return (self)  # a comment"))
    dre_bench.table("a"), dre_bench.run(tiny_suite(["mine"]), out="a")
    assert (len(stored_fits("a")), caplog.text) == (3, "")
    write_method("mine", ratio="np.ones(len(x))")
    dre_bench.table("a"), dre_bench.report("a")
    assert caplog.text.count("mine.py has changed since this run") == 2


def test_a_library_on_the_path_is_not_the_users_code_and_their_module_beside_it_is(monkeypatch):
    monkeypatch.syspath_prepend(Path("site").absolute())
    write("site/library-1.0.dist-info/RECORD", "library/__init__.py,,\nlibrary/inner.py,,\n")
    (
        write("site/library/__init__.py", "from . import inner"),
        write("site/library/inner.py", ""),
        write("site/own.py", ""),
    )
    assert list(dependencies(Path("mine.py"), b"import library, own").files) == ["own"]
