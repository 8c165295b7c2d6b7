"""What `weights`, a wide fit and `--tune 8` cost: python -m benchmarks.costs [weights | wide | tuning]."""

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
from dre_bench.common.fitting import fit_each, log_ratio_of
from dre_bench.plugins.components import resolve

# Rows a side, columns, and whether the columns are correlated and the shift curved. The largest comes last,
# because the peak that is read is that of all commands so far.
TABLES = [(20_000, 30, False), (20_000, 30, True), (200, 1000, False), (200_000, 300, False)]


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


def wide() -> None:
    """One fit to 768 columns that are noisy mixtures of 40, as an embedding's are."""
    rng = np.random.default_rng(0)
    mixing = rng.normal(size=(40, 768))
    samples = [
        (rng.normal(size=(2000, 40)) + shift * (np.arange(40) < 3)) @ mixing + 0.1 * rng.normal(size=(2000, 768))
        for shift in (0.3, 0)
    ]
    for name in ("logistic", "bnre", "ensemble", "balanced", "auto"):
        method = dre_bench.make_method(name)
        method.fit(*(side[:40, :3] for side in samples))  # imports are no part of a fit
        start = time.perf_counter()
        method.fit(*samples)
        print(f"{name}: {time.perf_counter() - start:.1f} s", flush=True)


def trial_seconds(build, draws) -> tuple[float, float]:
    """CPU time for each draw: of fitting, and of predicting the test rows, which is where `neighbors` works."""
    start = time.process_time()
    models = fit_each(build, [draw.train for draw in draws], range(len(draws)))
    fitted = time.process_time()
    for model, draw in zip(models, draws, strict=True):
        for side in draw.test:
            log_ratio_of(model, side)
    return (fitted - start) / len(draws), (time.process_time() - fitted) / len(draws)


def tuning() -> None:
    """A tuned trial against plain trials of its own settings, on the leaderboard's `shift`."""
    draws = [dre_bench.make_dataset("gaussian_shift").draw(seed=seed, trial=0) for seed in range(10)]
    totals = np.zeros(2)
    for name in dre_bench.load_suite("leaderboard").methods:
        method = resolve("method", dre_bench.tuned(name, budget=8))
        if method.budget == 1:
            continue
        settings = method.build().builds
        trial_seconds(settings[0], draws[:1])  # imports are no part of a fit
        is_quick = sum(trial_seconds(settings[0], draws[:1])) < 0.4  # and so noisy
        used = draws if is_quick else draws[:2]
        plain = np.array([trial_seconds(build, used) for build in settings])
        tuned = np.array(trial_seconds(method.build, used))
        cost, mean_cost = tuned.sum(), plain.mean(0).sum()
        totals += cost, mean_cost
        print(
            f"{name}, {len(used)} draws: {cost:.2f} s, or {cost / mean_cost:.1f} times the mean "
            f"of its {len(plain)} settings ({tuned[0] / plain[:, 0].mean():.1f} in fitting alone), "
            f"and {cost / plain[0].sum():.1f} times its defaults",
            flush=True,
        )
    print(f"All together: {totals[0] / totals[1]:.1f} times")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    jobs = {"weights": weights, "wide": wide, "tuning": tuning}
    parser.add_argument("what", choices=jobs)
    jobs[parser.parse_args().what]()
