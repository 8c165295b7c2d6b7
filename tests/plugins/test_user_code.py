"""A user's code counts in a key, and travels to workers, as exactly what it is."""

import pickle
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import dre_bench
from dre_bench import make_dataset, make_method
from dre_bench.plugins.sources import load_file, pack
from dre_bench.plugins.user_code import imports_of
from tests.helpers import stored_fits, tiny_suite, write, write_method

pytestmark = pytest.mark.usefixtures("folder", "no_figures")


DRAW = make_dataset("gaussian_shift", dim=2, rows=60, test_rows=50).draw(seed=0, trial=0)


def run(methods=("gaussian",), **changes):
    return dre_bench.run(tiny_suite(methods, trials=1, **changes), jobs=1, devices="cpu", out="a")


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


def test_an_edit_to_a_plug_in_is_announced_by_table_and_report_and_a_comment_changes_nothing(caplog):
    path = write_method("own")
    dre_bench.run(tiny_suite(["own"]), out="a")
    path.write_text('"""A docstring."""\n' + path.read_text().replace("return self", "return (self)  # a comment"))
    dre_bench.table("a"), dre_bench.run(tiny_suite(["own"]), out="a")
    assert (len(stored_fits("a")), caplog.text) == (3, "")
    write_method("own", ratio="np.ones(len(x))")
    dre_bench.table("a"), dre_bench.report("a")
    assert caplog.text.count("own.py has changed since this run") == 2


def test_a_library_on_the_path_is_not_the_users_code_and_their_module_beside_it_is(monkeypatch):
    monkeypatch.syspath_prepend(Path("site").absolute())
    write("site/library-1.0.dist-info/RECORD", "library/__init__.py,,\nlibrary/inner.py,,\n")
    (
        write("site/library/__init__.py", "from . import inner"),
        write("site/library/inner.py", ""),
        write("site/own.py", ""),
    )
    assert list(imports_of(Path("mine.py"), b"import library, own").own_modules) == ["own"]
