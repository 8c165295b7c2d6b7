import gc
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hypothesis import settings
from threadpoolctl import threadpool_limits

from dre_bench import Sides
from tests.helpers import InProcess

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")
# The tests run in parallel already, and several thread pools would fight for the cores.
os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
threadpool_limits(1)
gc.disable()  # until the tests are collected: imports make little garbage, and much to look through


def pytest_collection_finish():
    gc.freeze()  # or every full collection walks all of torch and pandas
    gc.set_threshold(50_000)
    gc.enable()
    os.fsync = lambda descriptor: None  # no test cuts the power


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """An empty working directory, as a user outside the checkout has."""
    monkeypatch.chdir(tmp_path)
    return Path()


@pytest.fixture
def pair():
    """N((0.5, 0), I) over N(0, I), so that r = exp(x₁ / 2 - 1 / 8)."""
    rng = np.random.default_rng(0)
    return Sides(rng.normal([0.5, 0], size=(200, 2)), rng.normal(size=(200, 2)))


@pytest.fixture
def cli(folder):
    def call(*arguments, expect=0):
        done = subprocess.run(
            [sys.executable, "-m", "dre_bench", *map(str, arguments)], capture_output=True, text=True, timeout=200
        )
        assert done.returncode == expect, done.stdout + done.stderr
        return done.stdout + done.stderr

    return call


@pytest.fixture
def no_figures(monkeypatch):
    """Drawing takes longer than the small runs that most tests make."""
    monkeypatch.setattr("dre_bench.bench.reports.output._figures", lambda *arguments: {})


@pytest.fixture(autouse=True)
def workers(request):
    """Starting a worker takes longer than most tests' runs, so only those marked ``real_workers`` start any."""
    with pytest.MonkeyPatch.context() as patch:
        if not request.node.get_closest_marker("real_workers"):
            patch.setattr("dre_bench.bench.execution.local_slots", lambda jobs, gpus: [InProcess()])
        yield
