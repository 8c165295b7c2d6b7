"""What `weights` and `--tune 8` cost: python -m benchmarks.costs [weights | tuning]."""

import argparse
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import dre_bench
from dre_bench.common.cross_fitting import fit_each
from dre_bench.plugins.components import resolve

# Rows a side, columns, and whether the columns are correlated and the shift curved. The largest comes last,
# because the peak that is read is that of all commands so far.
TABLES = [(20_000, 30, False), (20_000, 30, True), (200, 1000, False), (200_000, 300, False)]
TRIALS = 2


def write_table(path: Path, rows: int, columns: int, curved: bool, shifted: bool) -> None:
    values = np.random.default_rng(int(shifted)).normal(size=(rows, columns))
    values[:, :3] += 0.3 * shifted
    if curved:
        values[:, 3] += 0.3 * shifted * values[:, 4] ** 2
        values = values @ np.random.default_rng(2).normal(size=(columns, columns))
    pd.DataFrame(values).add_prefix("x").to_parquet(path)


def weights() -> None:
    for shape in TABLES:
        with tempfile.TemporaryDirectory() as folder:
            write_table(Path(folder, "target.parquet"), *shape, shifted=True)
            write_table(Path(folder, "source.parquet"), *shape, shifted=False)
            command = "-m dre_bench weights --numerator target.parquet --denominator source.parquet --out weights.csv"
            start = time.perf_counter()
            subprocess.run([sys.executable, *command.split()], cwd=folder, check=True, capture_output=True)
            seconds = time.perf_counter() - start
        peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024
        print(f"{shape}: {seconds:.0f} s, peak so far {peak / 1e9:.1f} GB", flush=True)


def tuning() -> None:
    """A tuned fit against plain fits of its own settings, on the leaderboard's `shift`."""
    draws = [dre_bench.make_dataset("gaussian_shift").draw(seed=seed, trial=0) for seed in range(TRIALS)]
    samples = [draw.train for draw in draws]

    def seconds(build, samples=samples) -> float:
        start = time.process_time()
        fit_each(build, samples, range(len(samples)))
        return (time.process_time() - start) / len(samples)

    for name in dre_bench.load_suite("leaderboard").methods:
        method = resolve("method", dre_bench.tuned(name, budget=8))
        if method.budget == 1:
            continue
        settings = method.build().builds
        seconds(settings[0], samples[:1])  # imports are no part of a fit
        plain, tuned = [seconds(build) for build in settings], seconds(method.build)
        print(
            f"{name}: {tuned:.2f} s, or {tuned / np.mean(plain):.1f} times the mean plain fit of its {len(plain)} "
            f"settings and {tuned / plain[0]:.1f} times that of its defaults",
            flush=True,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["weights", "tuning"])
    {"weights": weights, "tuning": tuning}[parser.parse_args().what]()
