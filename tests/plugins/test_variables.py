"""A variable that a script sets counts in the key of the code that reads it, and reaches the workers."""

import linecache
import pickle
import sys
import time
from importlib import import_module, reload
from pathlib import Path
from types import ModuleType

import pytest

import dre_bench
from dre_bench import InputError, Metric
from dre_bench.plugins import packing
from dre_bench.plugins.identity import digest
from dre_bench.plugins.sources import load_file
from tests.helpers import stored_fits, tiny_suite, write

pytestmark = pytest.mark.usefixtures("folder", "no_figures")
STUDY = """
    from functools import lru_cache

    import numpy as np
    from dre_bench import Draw, Sides

    level = 0.5
    unread = 0
    get_level = None

    def of_global(outcome):
        return level

    def of_helper(outcome):
        return of_global(outcome)

    def of_function(outcome):
        return get_level()

    def returning(value):
        return lambda: value

    @lru_cache
    def cached():
        return 1

    def recursive():
        def inner(n):
            return n and inner(n - 1)
        return inner

    LINKS = {
        "up": lambda: +level,
        "down": lambda: -level,
    }

    class Scorer:
        def score(self, outcome):
            return level

    class Levelled:
        factor = 1.0

        def fit(self, numerator, denominator, *, seed):
            return self

        def ratio(self, x):
            return np.full(len(x), self.factor * level)

    class Rows:
        def draw(self, *, seed, trial):
            rows = np.random.default_rng(seed).normal(size=(4, 9, 1))
            return Draw(Sides(*rows[:2]), Sides(*rows[2:]), Sides(*np.full((2, 9), np.log(level))))
    """


@pytest.fixture
def study(monkeypatch):
    """A module of the user's, imported as a script would import it."""
    write("study.py", STUDY)
    monkeypatch.syspath_prepend(Path().absolute())
    yield import_module("study")
    del sys.modules["study"]


def score(methods=("constant",), **changes):
    return dre_bench.run(tiny_suite(methods, trials=1, **changes), jobs=1, out="a")["value"].item()


@pytest.mark.parametrize("function", ["of_global", "of_helper", "a bound method"])
def test_a_metric_is_scored_again_when_a_variable_that_it_reads_changes(study, function):
    metric = Metric("level", "", getattr(study, function, study.Scorer().score))
    for study.level in (0.5, 0.9):
        assert score(metrics=[metric]) == study.level
    assert len(stored_fits("a")) == 1


def test_a_dataset_or_a_method_is_fitted_again_and_an_unread_variable_costs_nothing(study):
    for study.level in (0.5, 0.9):
        assert score(datasets=[study.Rows]) == pytest.approx((1 - study.level) ** 2)
    for study.Levelled.factor in (1, 2):
        expected = ((study.Levelled.factor - 1) * study.level) ** 2
        assert score([study.Levelled], datasets=[study.Rows]) == pytest.approx(expected)
    study.unread = 1
    score([study.Levelled], datasets=[study.Rows])
    assert len(stored_fits("a")) == 4


def test_a_function_that_a_script_plugs_in_counts_by_what_it_computes(study, monkeypatch):
    monkeypatch.setitem(sys.modules, "notebook", ModuleType("notebook"))
    script = vars(sys.modules["notebook"])
    exec("lambdas = [lambda: 1, lambda: 2]", script)
    for body in (1, 2):  # a notebook's cell, edited and run again
        exec(f"def named(): return {body}\nlambdas.append(named)", script)
    functions = [study.returning(1), study.returning(2), study.cached, study.recursive(), *study.LINKS.values()]
    functions += script["lambdas"]
    assert len({digest(study.of_function) for study.get_level in functions}) == len(functions)
    assert len({digest(study.of_function) for study.get_level in (study.returning(1), study.returning(1))}) == 1


def test_a_lambda_keeps_its_key_when_a_comment_moves_it(study):
    study.get_level = study.LINKS["up"]
    before = digest(study.of_function)
    write("study.py", "    # a comment\n" + STUDY)
    linecache.checkcache()
    reload(study)
    study.get_level = study.LINKS["up"]
    assert digest(study.of_function) == before


@pytest.mark.real_workers
def test_a_worker_sees_the_value_that_the_script_set(study):
    study.level = 0.9
    assert score(metrics=[Metric("level", "", study.of_global)]) == 0.9


@pytest.mark.real_workers
@pytest.mark.parametrize("edited", ["study.py", "level.txt"])
def test_a_value_that_is_left_over_from_before_an_edit_is_never_fitted(study, edited):
    write("level.txt", "0.5")
    source = STUDY.replace("level = 0.5", "level = float(open('level.txt').read())")
    write("study.py", source)
    reload(study)
    dre_bench.run(tiny_suite([study.Levelled]), dry_run=True)
    time.sleep(0.02)  # a file's time is coarse
    write(edited, "0.75" if edited == "level.txt" else STUDY.replace("level = 0.5", "level = 0.75"))
    with pytest.raises(InputError, match=rf"{edited} has changed.*study\.level.*Restart Python"):
        score(metrics=[Metric("level", "", study.of_global)])
    reload(study)
    assert score(metrics=[Metric("level", "", study.of_global)]) == 0.75


def test_a_worker_that_outlives_a_run_follows_a_variable_back_to_an_earlier_value(study, monkeypatch):
    parcels = [packing.pack_with_variables(study.of_global) for study.level in (0.1, 0.2, 0.1)]
    monkeypatch.setattr(packing, "_applied", {})  # as in a new worker
    assert [pickle.loads(parcel)(None) for parcel in parcels] == [0.1, 0.2, 0.1]


def test_a_key_that_reads_variables_is_the_same_in_every_version_of_python():
    """The digest was taken under 3.11 and 3.13, which pickle or compile each of these values differently."""
    source = """
        import enum, pathlib, typing

        class Kind(enum.Enum):
            A = 1

        class Pair(typing.NamedTuple):
            first: int

        SETTINGS = [Kind.A, Pair(1), pathlib.PurePosixPath("a/b"), lambda x: [y for y in x]]

        def read():
            return SETTINGS
        """
    assert digest(load_file(write("settings.py", source)).read) == "de15c04173f18f1646b14c4d29c1591c"
