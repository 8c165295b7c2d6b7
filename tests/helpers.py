"""Shared by several test modules."""

import json
import time
from pathlib import Path
from textwrap import dedent

import numpy as np
import psutil

from dre_bench import Suite, use
from dre_bench.bench.harness.store import FIT
from dre_bench.bench.harness.worker import guarded
from dre_bench.metrics.truth import MSE
from dre_bench.plugins.parameters import defaults
from dre_bench.plugins.registry import built_in_names, find

ROOT = Path(__file__).parents[1]
STORED = ROOT / "tests/stored"  # what each release wrote
METHODS = built_in_names("method")
UNPAIRED = [name for name in METHODS if name != "contrastive"]  # those that take any two samples
LOSSES = ["alpha_div", "standard_alpha_div", "gibbs_kl", "nnbd_lsif", "kl", "pearson", "hellinger", "gan"]
NETWORKS = [*LOSSES, "mine", "telescoping", "time_score", "bnre"]
RIVALS = ["dre_infinity", "diffusion_bridge", "secant"]  # the path methods whose epochs have a fixed length
BRIEF_PATH = {"hidden": (16,), "epoch_size": 512, "nodes": 4, "learning_rate": 0.02, "averaging": 0.8}


class InProcess:
    device = "cpu"

    def call(self, setup, task, timeout, plug_ins=None):
        return guarded(*setup) or guarded(*task)

    def close(self):
        pass


def tiny_suite(methods=("ulsif", "constant"), **changes):
    datasets = [use("gaussian_shift", dim=2, rows=60, test_rows=50)]
    return Suite(**{"name": "tiny", "methods": methods, "datasets": datasets, "metrics": [MSE], "trials": 3, **changes})


def quick(name, epochs=2):
    """A built-in that trains briefly, for tests of anything but its accuracy."""
    if name == "flow_matching":
        return use(name, epochs=epochs, hidden=(32,), steps=4, learning_rate=0.02, averaging=0.8)
    if name == "time_score":
        return use(name, epochs=epochs, hidden=(32,), nodes=8)
    if name in RIVALS:
        return use(name, epochs=epochs, **BRIEF_PATH)
    if "epochs" in defaults(find("method", name)):
        return use(name, epochs=epochs)
    settings = {
        "auto": {"folds": 2},
        "balanced": {"of": "gaussian"},
        "ensemble": {"of": use("gan", epochs=epochs), "members": 2},
    }
    return use(name, **settings.get(name, {}))


def write(path, text):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(dedent(text), "utf-8")
    return path


def write_method(name, fit="pass", ratio="np.exp(x[:, 0] - 0.5)"):
    """A drop-in whose ``fit`` runs one line."""
    body = f"""
        import os, signal, time
        from pathlib import Path
        import numpy as np

        class Plugin:
            def fit(self, numerator, denominator, *, seed):
                {fit}
                return self

            def ratio(self, x):
                return {ratio}
        """
    return write(f"methods/{name}.py", body)


def stored_fits(out):
    """Every fit ever computed into a folder, repeats included."""
    headers = []
    for path in Path(out, "store").glob("*.npz"):
        with np.load(path) as file:
            headers.append(json.loads(file["header"].tobytes()))
    return [record for header in headers for record in header["records"] if record["stage"] == FIT]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "Waited in vain."
        time.sleep(0.05)


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
