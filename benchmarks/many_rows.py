"""How `auto`'s error falls as the samples grow, beside scikit-learn's trees: python -m benchmarks.many_rows [SEED]."""

import sys
from functools import partial

import numpy as np
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier

import dre_bench
from tests.tables import closure, peak

SIZES = (20_000, 60_000, 200_000)
TEST_ROWS = 20_000


def chance_of_selection(x):
    return expit(np.sin(2 * x[:, 0]) + 0.8 * x[:, 1] * (x[:, 2] > 0) + 0.5 * (x[:, 3] > 0.7))


def selection(rng, rows, columns=6):
    mean_chance = chance_of_selection(np.random.default_rng(9).normal(size=(2_000_000, 4))).mean()
    pool = rng.normal(size=(3 * rows, columns))
    target = pool[rng.random(len(pool)) < chance_of_selection(pool)][:rows]
    source = rng.normal(size=(rows, columns))
    return target, source, lambda x: np.log(chance_of_selection(x) / mean_chance)


TASKS = {"peak": peak, "peak on another background": partial(peak, columns=5, slope=0.2), "selection": selection}


def measure(name, rows, seed):
    target, source, truth = TASKS[name](np.random.default_rng([seed, rows]), rows)
    test = np.vstack(TASKS[name](np.random.default_rng(999), TEST_ROWS)[:2])
    auto = dre_bench.make_method("auto").fit(target, source, seed=seed)
    trees = HistGradientBoostingClassifier(random_state=0).fit(np.vstack([target, source]), np.repeat([1, 0], rows))
    ours, theirs = (
        np.abs(log_ratio(test) - truth(test)).mean() for log_ratio in (auto.log_ratio, trees.decision_function)
    )
    line = f"{name}, {rows:,} rows: {ours:.4f} ({theirs:.4f})"
    if "peak" in name:
        line += (
            f", closed from {closure(target, source, None):.2f} to {closure(target, source, auto.ratio(source)):.2f}"
        )
    return line


if __name__ == "__main__":
    seed = int(sys.argv[1]) if sys.argv[1:] else 41
    for name in TASKS:
        for rows in SIZES:
            print(measure(name, rows, seed), flush=True)
