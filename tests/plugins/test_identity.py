"""A key changes when what is computed may change, and only then."""

import os
import pickle
import subprocess
import sys
from dataclasses import field, make_dataclass
from pathlib import Path

import numpy as np
import pytest

import dre_bench
from dre_bench import Curves, make_dataset, make_method, use
from dre_bench.bench.harness.plan import make_plan
from dre_bench.methods.logistic import Logistic
from dre_bench.metrics.truth import LOG_ERROR
from dre_bench.plugins import registry
from dre_bench.plugins.digests import content_hash
from dre_bench.plugins.identity import digest
from dre_bench.plugins.parameters import as_spec
from dre_bench.plugins.sources import load_file
from dre_bench.protocol import later
from tests.helpers import stored_fits, tiny_suite, write, write_method

pytestmark = pytest.mark.usefixtures("folder", "no_figures")


def cell_of(method="constant", dataset="mixture"):
    return make_plan(tiny_suite(), [as_spec(method)], [as_spec(dataset)], 1, 0, None).cells[0]


def widened(kind, name, declaration):
    """A built-in as a later release would have it, with one more field."""
    old = registry.find(kind, name)
    new = make_dataclass(old.__name__, [("extra", int, declaration)], bases=(old,), frozen=True, kw_only=True)
    new.__module__ = old.__module__
    return new


def test_a_later_field_is_free_at_its_old_value_and_counts_at_any_other(monkeypatch):
    before = cell_of("gan")
    classes = {"gan": widened("method", "gan", later(0)), "mixture": widened("dataset", "mixture", later(0))}
    careless = widened("dataset", "mixture", field(default=0))
    find = registry.find
    monkeypatch.setattr(registry, "find", lambda kind, name: classes.get(name) or find(kind, name))
    for same in (cell_of("gan"), cell_of("gan:extra=0", "mixture:extra=0")):
        assert (same.key, same.seeds(0)) == (before.key, before.seeds(0))
    assert cell_of("gan:extra=1").key != before.key
    assert cell_of("gan", "mixture:extra=1").seeds(0) != before.seeds(0)
    classes["mixture"] = careless
    assert cell_of("gan").seeds(0) != before.seeds(0)


@pytest.mark.parametrize("method", ["auto", "by_import"])
def test_a_method_counts_the_revisions_of_its_parts(method, monkeypatch):
    write_method("by_import", fit="from dre_bench.methods.logistic import Logistic")
    before = cell_of(method).key
    assert cell_of(method).key == before
    monkeypatch.setattr(Logistic, "revision", 99, raising=False)
    assert cell_of(method).key != before


def test_a_key_runs_no_file_that_a_plug_in_only_mentions():
    for path in ("prepare.py", "methods/other.py"):
        write(path, "open('ran', 'w').close()")
    write_method("mine", fit="import dre_bench; dre_bench.make_method('constant'); print('prepare.py', 'other')")
    dre_bench.run(tiny_suite(["mine"]), dry_run=True)
    assert not Path("ran").exists()


COMMENTED = """
    import enum, logging

    log = logging.getLogger(__name__)

    class Mode(enum.Enum):
        FAST = 1
        SLOW = 2

    class Scale:
        def __init__(self, factor):
            self.factor = factor

    class Mine:
        def __init__(self, setting={default}):
            self.setting = setting

        def fit(self, numerator, denominator, *, seed):
            {line}
            return self
    """


@pytest.mark.parametrize(
    ("line", "default", "other"),
    [
        ("log.info('fitting')", "1", "2"),
        ("pass", "Mode.FAST", "Mode.SLOW"),
        ("pass", "Scale(1)", "Scale(2)"),
        ("pass", "[Scale(Mode.FAST), log]", "[Scale(Mode.SLOW), log]"),
    ],
)
def test_a_comment_moves_no_key_and_another_default_does(line, default, other):
    def key(comment, default):
        write("methods/mine.py", COMMENTED.format(line=line + comment, default=default))
        return cell_of("mine").key

    assert key("", default) == key("  # why", default) != key("", other)


def test_code_counts_the_users_modules_that_it_imports_and_no_others(monkeypatch):
    monkeypatch.syspath_prepend(Path().absolute())
    write("kit/__init__.py", "")
    write("kit/outer.py", "from . import inner")
    write("metric.py", "def score(outcome):\n    import kit.outer")
    write_method("mine", fit="from kit.outer import inner")

    def keys(level, unused):
        write("kit/inner.py", f"LEVEL = {level}")
        write("kit/unused.py", f"LEVEL = {unused}")
        return {cell_of("mine").key, digest(load_file(Path("metric.py")).score)}

    assert keys(1, 1) == keys(1, 2)
    assert not keys(1, 1) & keys(2, 1)


def test_loaded_data_counts_even_with_a_revision():
    write(
        "datasets/mine.py",
        """
        from dataclasses import dataclass

        @dataclass
        class Mine:
            revision: int = 1

            def load(self, data_dir):
                self.text = open("data.txt").read()
                return self

            def draw(self, *, seed, trial): ...
        """,
    )
    keys = [write("data.txt", text) and cell_of(dataset="mine").key for text in "aab"]
    assert keys[0] == keys[1] != keys[2]


def python(code, **environment):
    return subprocess.check_output([sys.executable, "-c", code], env={**os.environ, **environment}, text=True)


def test_a_set_has_one_key_in_every_process():
    code = (
        "from types import SimpleNamespace; from dre_bench.plugins.identity import digest; words = set('abcdefgh');"
        "print(digest([words, SimpleNamespace(held=[frozenset(words)])]))"
    )
    assert python(code, PYTHONHASHSEED="1") == python(code, PYTHONHASHSEED="2")


def test_a_files_digest_is_the_same_in_every_version_of_python():
    """The digest was taken under 3.11.7 and 3.13.1, whose ``ast.unparse`` quote these strings differently."""
    source = """def title(row, width=9):\n    return f"{row['name']!r:>{width}} {'a' if row else 'b'}" f'"{width}"'\n"""
    assert content_hash(write("titles.py", source)) == "a5b66dca888d6714e42dacd9780a00a2"
    assert content_hash(write("titles.py", source.replace("!r", "!s"))) != "a5b66dca888d6714e42dacd9780a00a2"


def test_a_dataset_that_passes_its_trial_on_gets_other_rows_in_each():
    class Passing:
        def draw(self, *, seed, trial):
            return make_dataset("chasm:rows=9").draw(seed=0, trial=trial)

    assert dre_bench.run(tiny_suite(["constant"], datasets=[Passing], metrics=[LOG_ERROR]))["value"].nunique() == 3


def test_a_fitted_drop_in_unpickles_in_a_process_that_lacks_its_file(pair):
    path = write_method("mine", fit="self.level = 3.0", ratio="np.full(len(x), self.level)")
    Path("model.pickle").write_bytes(pickle.dumps(make_method("mine").fit(*pair)))
    path.unlink()
    assert python("import pickle; print(pickle.load(open('model.pickle', 'rb')).ratio([[0, 0]]))") == "[3.]\n"


def test_a_refit_says_why(caplog):
    for ratio in ("np.ones(len(x))", "np.ones(len(x)) * 2"):
        assert not caplog.text
        write_method("mine", ratio=ratio)
        dre_bench.run(tiny_suite(["mine", "constant"], trials=1), jobs=1, out="a")
    assert "behind mine has changed" in caplog.text
    assert len(stored_fits("a")) == 3


def test_compare_leaves_another_runs_description_and_a_new_suite_clears_old_figures():
    trials = dre_bench.run(tiny_suite(["constant"], figures=[Curves("old", ("loss",))]), jobs=1, out="a")
    write("a/old.png", ""), write("a/mine.png", "")
    dre_bench.compare(*np.random.default_rng(0).normal(size=(2, 30, 1)), methods=["gaussian"], jobs=1, out="a")
    assert dre_bench.report("a").equals(trials)
    dre_bench.run(tiny_suite([use("constant")], name="other"), jobs=1, out="a")
    assert [path.name for path in Path("a").glob("*.png")] == ["mine.png"]
