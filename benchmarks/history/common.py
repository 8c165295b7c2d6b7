import time

# Imported once here, and not again in each benchmark's forked process.
import scipy.optimize  # noqa: F401
import torch  # noqa: F401

import dre_bench

NETWORKS = ["alpha_div", "standard_alpha_div", "gibbs_kl", "nnbd_lsif"]
CORE = [*NETWORKS, "kliep", "ulsif"]


class Timed:
    """One sample in each of many rounds. asv alternates the commits, so a slow minute hits both alike."""

    rounds = 7
    repeat = 1
    number = 1
    warmup_time = 0
    timer = time.process_time


def method(name, epochs):
    """Networks train for a fixed number of epochs, so that the work is the same at every commit."""
    return dre_bench.make_method(name, **({"epochs": epochs, "holdout": 0} if name in NETWORKS else {}))


def draw(rows, dim, seed=0):
    return dre_bench.make_dataset("gaussian_shift", dim=dim, rows=rows, test_rows=rows).draw(seed=seed, trial=0)


for name in CORE:  # first calls pay for lazy imports
    method(name, epochs=1).fit(*draw(20, 2).train)
