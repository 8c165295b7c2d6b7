"""How often intervals cover and marks are false: python -m benchmarks.marks."""

import numpy as np
from tabulate import tabulate

from dre_bench.bench.harness.describing import metric_key
from dre_bench.bench.harness.shipped import read_shipped
from dre_bench.bench.reports.statistics import interval, versus
from dre_bench.metrics.truth import MSE

TRIALS = (2, 3, 5, 10, 30)
rng = np.random.default_rng(0)
# Each cell of Table 5 stands for a population, of which a shorter run would see a few trials.
CELLS = np.array(
    [[trial.scores[metric_key(MSE)] for trial in cell.values()] for cell in read_shipped("table5").trials.values()]
)


def coverage(trials: int) -> float:
    ends = np.array([[interval(rng.choice(cell, trials)) for _ in range(50)] for cell in CELLS])
    return np.mean((ends[..., 0] <= CELLS.mean(1)[:, None]) & (CELLS.mean(1)[:, None] <= ends[..., 1]))


def false_marks(draw, trials: int) -> float:
    """The rate at which one of two rows wrongly beats the other."""
    return np.mean([versus(draw(trials), 0).any() for _ in range(10_000)])


def equal_means(spread: float):
    spreads = np.array([[0.1], [spread]])
    return lambda trials: rng.lognormal(-(spreads**2) / 2, spreads, (2, trials))


NULLS = {
    "2 equal methods, Table 5's scores": lambda trials: rng.choice(rng.choice(CELLS), (2, trials)),
    "2 equal methods, Pareto scores of infinite variance": lambda trials: 1 + rng.pareto(1.1, (2, trials)),
    "2 equal means, log-normal with σ = 0.1 and 1": equal_means(1),
    "2 equal means, log-normal with σ = 0.1 and 2": equal_means(2),
}

if __name__ == "__main__":
    rows = [["coverage, Table 5's scores", *(f"{coverage(trials):.0%}" for trials in TRIALS)]]
    for title, draw in NULLS.items():
        rows.append([f"false marks: {title}", *(f"{false_marks(draw, n):.1%}" if n >= 5 else "" for n in TRIALS)])
    print(tabulate(rows, ["trials", *TRIALS], "github"))
