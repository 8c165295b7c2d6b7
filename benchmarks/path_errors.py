"""The path methods' errors on five seeds that their defaults were not tuned on: python -m benchmarks.path_errors.

A cell is the mean absolute error of log r on both samples' test rows, as a mean over the seeds and a standard
deviation, and then the CPU seconds of one fit in a stack of five.
"""

import time

import numpy as np
import torch  # noqa: F401 - or the first fit's time would include loading it
from tabulate import tabulate

from dre_bench import make_dataset
from dre_bench.common.fitting import fit_each, log_ratios_of
from dre_bench.plugins.registry import find
from dre_bench.suites.far_apart import PATH_METHODS

SEEDS = range(201, 206)
TASKS = ["gaussian_shift:dim=10", "correlated:dim=40", "far_gaussians:dim=2"]


def cell(method: str, task: str) -> str:
    draws = [make_dataset(task).draw(seed=seed, trial=0) for seed in SEEDS]
    start = time.process_time()
    models = fit_each(find("method", method), [draw.train for draw in draws], SEEDS)
    seconds = (time.process_time() - start) / len(SEEDS)
    errors = [
        np.abs(np.concatenate(log_ratios_of(model, draw.test)) - np.concatenate(draw.true_log_ratio)).mean()
        for model, draw in zip(models, draws, strict=True)
    ]
    return f"{np.mean(errors):.2f} ± {np.std(errors, ddof=1):.2f}; {seconds:.1f} s"


if __name__ == "__main__":
    rows = [[method, *(cell(method, task) for task in TASKS)] for method in ("constant", *PATH_METHODS)]
    print(tabulate(rows, ["method", *TASKS], "github"))
