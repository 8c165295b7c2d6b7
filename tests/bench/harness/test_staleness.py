"""A stored result is reused exactly as long as all that it read is unchanged."""

import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dre_bench
from dre_bench import InputError, use
from dre_bench.methods.logistic import Logistic
from dre_bench.plugins.sources import load_file
from tests.helpers import stored_fits, tiny_suite, write

pytestmark = pytest.mark.usefixtures("folder", "no_figures")
METHOD = """
    import functools, importlib, json, os, sqlite3, subprocess, sys
    from pathlib import Path

    import dre_bench
    import numpy as np

    @functools.cache
    def cached():
        return float(Path("level.txt").read_text())

    def beside():
        sys.path.insert(0, "lib")
        import far_helper
        return far_helper.LEVEL

    def optional():
        try:
            return float(open("optional.txt").read())
        except FileNotFoundError:
            return 2

    class Mine:
        def __init__(self, path: Path = Path("level.txt")):
            self.path = path

        def fit(self, numerator, denominator, *, seed):
            {before}
            self.level = float({level})
            return self

        def ratio(self, x):
            return np.full(len(x), self.level)
    """
# The file, its content, and the expression that reads it.
READS = {
    "open": ("config.json", '{{"level": {}}}', "json.load(open('config.json'))['level']"),
    "a folder beside": ("methods/data/x.txt", "{}", "(Path(__file__).parent / 'data' / 'x.txt').read_text()"),
    "with_suffix": ("methods/mine.txt", "{}", "np.loadtxt(Path(__file__).with_suffix('.txt'))"),
    "an f-string": ("level_2.txt", "{}", "open(f'level_{numerator.shape[1]}.txt').read()"),
    "a parameter": ("level.txt", "{}", "self.path.read_text()"),
    "a cached read": ("level.txt", "{}", "cached()"),
    "import_module": ("near_helper.py", "LEVEL = {}", "importlib.import_module('near_helper').LEVEL"),
    "sys.path.insert": ("lib/far_helper.py", "LEVEL = {}", "beside()"),
    "a script": ("fit.sh", "echo {}", "subprocess.check_output(['sh', 'fit.sh'])"),
    "a shell's line": (
        "in/my fit.sh",
        "echo {}",
        "subprocess.check_output('sh \"my fit.sh\"|cat', shell=True, cwd='in')",
    ),
    "a file that it could append to": ("level.txt", "{}", "(file := open('level.txt', 'a+')).seek(0) or file.read()"),
    "a module for another Python": (
        "calc.py",
        "print({})",
        "subprocess.check_output([sys.executable, '-S', '-m', 'calc'])",
    ),
    "a map in memory": ("level.bin", "{}", "np.memmap('level.bin', 'S1')[0]"),
    "a method by name": (
        "methods/inner.py",
        "class Inner:\n def fit(self, a, b, *, seed): return self\n def ratio(self, x): return [{}] * len(x)",
        "dre_bench.make_method('inner').fit(numerator, denominator).ratio(numerator)[0]",
    ),
}


def write_mine(level="open('level.txt').read()", before="pass"):
    write("methods/mine.py", METHOD.format(level=level, before=before))


@pytest.fixture(autouse=True)
def run(folder, monkeypatch):
    """Runs as a new process would, with none of the user's modules loaded, and returns the scores."""
    search_path = [str(Path.cwd()), *sys.path]
    monkeypatch.setattr(sys, "dont_write_bytecode", False)

    def call(out="a", methods=("mine",), suite=None, **options):
        monkeypatch.setattr("dre_bench.plugins.sources._LOADED", {})
        monkeypatch.setattr(sys, "path", list(search_path))
        monkeypatch.setattr(sys, "path_importer_cache", {})
        for name in ("near_helper", "far_helper"):
            sys.modules.pop(name, None)
        return dre_bench.run(tiny_suite(methods, **suite or {}), out=out, **options)["value"].tolist()

    return call


@pytest.mark.parametrize("form", READS)
def test_an_edit_gives_what_a_fresh_folder_gives_and_no_edit_fits_nothing(form, run):
    path, content, expression = READS[form]
    write(path, content.format(2))
    write_mine(expression)
    first = run("first")  # which leaves bytecode for the next to read
    assert run() == run() == first
    assert len(stored_fits("a")) == 3
    write(path, content.format(3.5))
    assert run() == run("fresh") == run() != first
    assert len(stored_fits("a")) == 6


def test_undoing_an_edit_restores_the_earlier_fits_in_every_later_report(run, caplog):
    write_mine()
    scores = [write("level.txt", level) and run() for level in "232"]
    assert scores[0] == scores[2] == dre_bench.report("a")["value"].tolist()
    assert len(stored_fits("a")) == 6
    assert caplog.text.count("level.txt has changed, so the latest stored results of mine are not reused") == 2
    write("level.txt", "4")
    assert dre_bench.report("a")["value"].tolist() == scores[0]
    assert "level.txt has changed since this run" in caplog.text


def test_a_dry_run_counts_stale_trials_as_left_and_writes_nothing(run):
    write_mine()
    write("level.txt", "2")
    run()
    files = set(Path("a/store").iterdir())
    write("level.txt", "3")
    assert dre_bench.run(tiny_suite(["mine"]), out="a", dry_run=True)["left"].tolist() == [3]
    assert set(Path("a/store").iterdir()) == files


def test_a_file_that_was_looked_for_in_vain_counts_once_it_is_there(run):
    write_mine("optional()")
    before = run()
    write("optional.txt", "3")
    assert run() == run("fresh") != before


def test_a_copy_of_a_project_reuses_its_fits_and_follows_its_own_files(run, monkeypatch):
    Path("one").mkdir()
    monkeypatch.chdir("one")
    write_mine()
    write("level.txt", "2")
    before = run()
    monkeypatch.chdir(shutil.copytree(".", "../two"))
    assert (run(), len(stored_fits("a"))) == (before, 3)
    write("level.txt", "3")
    assert run() != before


@pytest.mark.parametrize(
    "line",
    [
        "open('own.txt', 'a').write('fitted')",
        "Path('own.txt').write_text(Path('own.txt').read_text() + 'more')",
        "text = open('own.txt').read(); open('new', 'w').write(text + 'more'); os.replace('new', 'own.txt')",
        "subprocess.run(f'echo {seed} >> own.txt', shell=True); open('own.txt').read()",
        "subprocess.run(f'echo {seed} > new.txt', shell=True); open('new.txt').read()",
        "import torch; torch.save(torch.rand(1), 'own.pt'); torch.load('own.pt')",
        "with sqlite3.connect('own.db') as db: db.execute(f'create table t{os.urandom(8).hex()} (x)')",
    ],
)
def test_a_plug_ins_own_log_or_cache_refits_nothing(line, run):
    write("own.txt", "")
    write_mine("2", before=line)
    assert run() == run("other") == run()
    assert len(stored_fits("a")) == 3


def test_a_built_in_that_a_fit_makes_by_name_counts_by_its_revision(run, monkeypatch):
    write_mine("2", before="dre_bench.make_method('logis' + 'tic:degree=2')")
    run(), run()
    monkeypatch.setattr(Logistic, "revision", 99, raising=False)
    run()
    assert len(stored_fits("a")) == 6


def test_a_helper_that_is_edited_during_a_run_leaves_nothing_under_the_original_key(run, caplog):
    edit = "Path('edit').exists() and Path('near_helper.py').write_text('LEVEL = 3.5')"
    write_mine("near_helper.LEVEL", before=f"{edit}; import near_helper")
    write("near_helper.py", "LEVEL = 2"), write("edit", "")
    edited = run()
    assert "near_helper.py has changed since this run" in caplog.text
    write("near_helper.py", "LEVEL = 2"), Path("edit").unlink()
    assert run() == run("fresh") != edited


def test_a_file_that_changes_between_two_fits_makes_the_later_ones_stale_in_either_version(run, monkeypatch):
    monkeypatch.setattr("dre_bench.plugins.reads._CLOCK_TICK", 300_000_000)  # longer than the run takes to start
    write("level.txt", "2")
    # It edits once, as a person would. A file that changes in every fit is the plug-in's own log.
    write("editor.sh", "test -e edit && rm edit && echo 3 > level.txt")
    write_mine("level", before="level = open('level.txt').read(); subprocess.run(['sh', 'editor.sh'])")
    write("edit", "")
    run()
    write("level.txt", "2")
    assert run() == run("fresh")


def test_a_metric_that_reads_a_file_is_scored_again_without_a_fit(run):
    metric = "import dre_bench\ndef level(outcome): return float(open('level.txt').read())"
    suite = {"metrics": [dre_bench.Metric("level", "", load_file(write("metric.py", metric)).level)]}
    for level in (2, 3):
        write("level.txt", str(level))
        assert run(methods=["constant"], suite=suite) == [level] * 3
    assert len(stored_fits("a")) == 3


DATASET = """
    import os
    import numpy as np
    from dre_bench import Draw, Sides

    class Rows:
        def draw(self, *, seed, trial):
            level = float({})
            rows = np.random.default_rng(seed).normal(size=(4, 99, 1))
            truth = np.zeros((2, 99))
            {}
            return Draw(Sides(*rows[:2]), Sides(*rows[2:]), Sides(*truth))
    """


@pytest.mark.parametrize("source", ["os.environ['LEVEL']", "open(os.environ['FILE']).read()"])
@pytest.mark.parametrize("change", ["rows[0] += level", "rows[0, 90] = level", "truth += level"])
def test_a_dataset_that_draws_other_data_is_fitted_again(source, change, run, monkeypatch):
    write("datasets/rows.py", DATASET.format(source, change))

    def scores(level, out="a"):
        monkeypatch.setenv("LEVEL", level)
        monkeypatch.setenv("FILE", str(write(f"{level}.txt", level)))
        return run(out, ["gaussian"], {"datasets": ["rows"]})

    first = scores("1")
    assert scores("2") == scores("2", "fresh") != first
    assert scores("1") == scores("1") == first
    assert len(stored_fits("a")) == 6


def test_refit_replaces_what_is_stored_for_good(run, monkeypatch):
    write_mine("os.environ['LEVEL']")
    monkeypatch.setenv("LEVEL", "2")
    old = run(methods=["mine", "constant"])
    monkeypatch.setenv("LEVEL", "3")
    assert run(methods=["mine", "constant"]) == old  # the environment is not seen
    new = run(methods=["mine", "constant"], refit="mine")
    assert new == run("fresh", ["mine", "constant"]) != old
    assert run(methods=["mine", "constant"]) == dre_bench.merge("a", out="merged")["value"].tolist() == new
    assert len(stored_fits("a")) == 9
    with pytest.raises(InputError, match=r"Unknown row to refit: 'mien'\. Did you mean 'mine'"):
        run(refit=["mien"])


def test_refit_takes_no_shipped_scores():
    options = {"methods": ["entropy", "constant"], "where": {"label": "breast cancer"}, "reference": True, "out": "a"}
    dre_bench.run("core", **options, refit="entropy")
    devices = pd.read_csv("a/fits.csv").groupby("method")["device"].agg(set)
    assert devices.to_dict() == {"entropy": {"cpu"}, "constant": {"shipped"}}


def test_runs_that_read_different_versions_of_a_file_are_not_merged(run):
    write_mine()
    for level, out in zip("23", "ab", strict=True):
        write("level.txt", level)
        run(out)
    with pytest.raises(InputError, match=r"mine read another level\.txt in each"):
        dre_bench.merge(["a", "b"], out="both")


@pytest.mark.real_workers
def test_in_workers_a_shared_helper_counts_for_each_plug_in_and_one_plug_ins_file_for_no_other(run):
    write("near_helper.py", "LEVEL = 2"), write("level.txt", "2")
    shared = "importlib.import_module('near_helper').LEVEL"
    write("methods/other.py", METHOD.format(level=shared, before="pass"))
    write_mine(f"cached() * {shared}")
    options = {"methods": ["mine", "other"], "jobs": 1}
    first = np.array(run(**options))
    write("level.txt", "3")
    assert dre_bench.run(tiny_suite(["mine", "other"]), out="a", dry_run=True)["left"].tolist() == [3, 0]
    write("near_helper.py", "LEVEL = 3.5")
    assert (run(**options) != first).all()


def test_a_large_file_is_hashed_once(run, monkeypatch):
    np.save("large.npy", np.full(200_000, 2.0))
    write_mine("np.load('large.npy')[0]")
    before = run(methods=[use("mine")])
    with monkeypatch.context() as patch:
        patch.setattr("dre_bench.plugins.reads.content_hash", None)
        assert run() == before
    np.save("large.npy", np.full(200_000, 3.0))
    assert run() != before
