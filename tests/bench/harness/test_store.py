"""Results survive kills, rivals, damage, a full disk and new releases."""

import errno
import json
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

import dre_bench
from dre_bench import InputError, use
from dre_bench.bench.harness import store
from tests.helpers import STORED, is_running, stored_fits, tiny_suite, wait_until, write, write_method

pytestmark = pytest.mark.usefixtures("folder", "no_figures")


@pytest.fixture
def start():
    """Starts a run whose fits stall, after the first few, until the file `go` exists."""
    stall = "while len(list(Path('a/store').glob('*.npz'))) > 1 and not Path('go').exists(): time.sleep(0.05)"
    write_method("stalls", fit=stall)
    write(
        "suite.py",
        """
        from dre_bench import Suite, use
        from dre_bench.metrics.truth import MSE

        datasets = [use("mixture", rows=60)]
        SUITE = Suite(name="s", methods=["stalls", "entropy"], datasets=datasets, metrics=[MSE], trials=8)
        """,
    )
    started = []

    def call(jobs="2"):
        command = [sys.executable, "-m", "dre_bench", "run", "--suite", "suite.py", "--out", "a", "--jobs", jobs]
        # A shell's background jobs ignore SIGINT, and their children would inherit that.
        previous = signal.signal(signal.SIGINT, signal.default_int_handler)
        started.append(subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL))
        signal.signal(signal.SIGINT, previous)
        return started[-1]

    yield call
    for process in started:
        process.kill()
        process.wait()


@pytest.mark.parametrize(("how", "code"), [(signal.SIGKILL, -9), (signal.SIGINT, 130)])
def test_a_stopped_run_leaves_no_worker_and_resumes_to_a_clean_ones_results(start, how, code):
    process = start()
    wait_until(lambda: len(list(Path("a/store").glob("*.npz"))) > 1)
    workers = psutil.Process(process.pid).children(recursive=True)
    process.send_signal(how)
    assert process.wait(60) == code
    assert len(workers) >= 2
    wait_until(lambda: not any(map(is_running, workers)), 20)

    assert 0 < len(stored_fits("a")) < 16
    assert len(dre_bench.report("a")) < 16
    assert "not run" in Path("a/table.md").read_text()
    Path("go").touch()
    resumed, clean = (dre_bench.run("suite.py", out=out, jobs=1) for out in "ab")
    pd.testing.assert_frame_equal(resumed, clean, check_exact=True)
    assert len(stored_fits("a")) == 16


def test_two_runs_into_one_folder_corrupt_nothing(start, caplog):
    with Path("suite.py").open("a") as suite:  # drawing would take longer than the rest
        suite.write("import dre_bench.bench.reports.output as output\noutput._figures = lambda *_: {}\n")
    rivals = start("1"), start("1")
    wait_until(lambda: all(len(psutil.Process(rival.pid).children()) >= 2 for rival in rivals))
    Path("go").touch()
    assert [rival.wait(100) for rival in rivals] == [0, 0]
    assert len(pd.read_csv("a/trials.csv")) == 16
    pd.testing.assert_frame_equal(dre_bench.report("a"), dre_bench.run("suite.py", out="b", jobs=1), check_exact=True)
    assert not caplog.records


@pytest.mark.parametrize(
    "damage", [lambda data: data[: len(data) // 2], lambda data: data[:-900] + bytes(20) + data[-880:]]
)
def test_a_damaged_file_costs_only_its_trials(damage, caplog):
    before = dre_bench.run(tiny_suite(), jobs=1, out="a")
    first = min(Path("a/store").iterdir())
    first.write_bytes(damage(first.read_bytes()))
    assert len(dre_bench.report("a")) == len(before) - 1
    assert f"{first} is damaged" in caplog.text
    pd.testing.assert_frame_equal(dre_bench.run(tiny_suite(), jobs=1, out="a"), before)
    assert len(stored_fits("a")) == len(before)


def test_a_full_disk_is_named_and_loses_nothing_stored(monkeypatch):
    def fill(stream, *, save=store.np.savez, **members):
        if len(list(Path("a/store").glob("*.npz"))) >= 2:
            stream.write(b"half a file")
            raise OSError(errno.ENOSPC, "No space left on device")
        save(stream, **members)

    with monkeypatch.context() as patch:
        patch.setattr(store.np, "savez", fill)
        with pytest.raises(InputError, match=r"Cannot write a/store/.*No space left"):
            dre_bench.run(tiny_suite(), jobs=1, out="a")
    assert [path.suffix for path in Path("a/store").iterdir()] == [".npz"] * 2
    assert set(dre_bench.run(tiny_suite(), jobs=1, out="a")["status"]) == {"ok"}
    assert len(stored_fits("a")) == 6


def test_a_passing_error_of_the_disk_sets_nothing_aside(monkeypatch):
    def stale(*arguments, **options):
        raise OSError(errno.ESTALE, "Stale file handle")

    dre_bench.run(tiny_suite(), out="a")
    files = set(Path("a/store").iterdir())
    monkeypatch.setattr("zipfile.ZipFile", stale)
    with pytest.raises(InputError, match="Stale file handle"):
        dre_bench.run(tiny_suite(), out="a")
    assert set(Path("a/store").iterdir()) == files


@pytest.mark.parametrize(
    ("content", "message"),
    [('{"format": 99}', "newer dre_bench"), *((x, "is damaged") for x in ('{"for', "[]", '{"format": 1}'))],
)
def test_an_unreadable_description_is_explained(content, message):
    write("a/run.json", content)
    with pytest.raises(InputError, match=message):
        dre_bench.report("a")


@pytest.mark.parametrize("version", range(1, store.FORMAT + 1))
def test_every_released_format_opens_whole(version):
    """These folders were written by the release that brought each format. Never regenerate them."""
    shutil.copytree(STORED / f"format{version}", ".", dirs_exist_ok=True)
    expected = pd.read_csv("run/trials.csv")
    dre_bench.report("run")
    pd.testing.assert_frame_equal(pd.read_csv("run/trials.csv")[expected.columns], expected)
    assert set(expected["status"]) == {"ok", "diverged", "error"}
    fitted = pd.read_csv("run/fits.csv").query("status == 'ok'")
    assert set(fitted["predict_seconds"] > 0) == {version >= 2}


@pytest.mark.parametrize("version", [2, 3])
def test_the_fits_of_built_ins_are_reused(version):
    shutil.copytree(STORED / f"format{version}", ".", dirs_exist_ok=True)
    fits = stored_fits("run")
    dre_bench.run("suite.py", methods=["alpha_div", "overflows", "ulsif", "constant"], out="run")
    assert len(stored_fits("run")) == len(fits)


def stored_members(folder, name):
    for path in Path(folder, "store").iterdir():
        with np.load(path) as file:
            yield from [file[name]] if name in file else []


def test_the_rows_that_a_figure_shows_are_stored_beside_their_truth_if_they_have_one_or_two_columns():
    datasets = [use("gaussian_shift", dim=dim, rows=9, test_rows=300) for dim in (2, 3)]
    for dataset, out in zip(datasets, "ab", strict=True):
        dre_bench.run(tiny_suite(["constant"], datasets=[dataset]), out=out)
    assert not list(stored_members("b", "0/points"))
    for folder in ("a", STORED / "format2/run"):
        points, truth = (next(stored_members(folder, name)) for name in ("0/points", "0/truth"))
        assert points.shape == (2, 200, 2)
        np.testing.assert_allclose(truth, points[..., 0] - 0.5, atol=1e-12)


def test_a_description_that_lacks_any_part_is_explained_and_a_run_mends_it():
    trials = dre_bench.run(tiny_suite(["constant"]), out="a")
    whole = json.loads(Path("a/run.json").read_text())
    for name in ("rows", "tasks", "metrics", "figures", "trials", "suite"):
        write("a/run.json", json.dumps({key: value for key, value in whole.items() if key != name}))
        with pytest.raises(InputError, match="is damaged"):
            dre_bench.report("a")
    assert dre_bench.run(tiny_suite(["constant"]), out="a").equals(trials)
