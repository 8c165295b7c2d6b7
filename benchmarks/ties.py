"""Task scores on columns whose values repeat: python -m benchmarks.ties [METHOD ...].

The laws are no suite's, and the default seeds played no part in choosing how ties are spread. A cell is the mean task
score over the seeds, and in brackets the lowest. On `no shift` it is minus the error, since `constant` makes none.
"""

import argparse
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.special import logsumexp
from tabulate import tabulate

from dre_bench import Draw, Outcome, Sides, make_method
from dre_bench.metrics.truth import CLIPPED_LOG_ERROR
from dre_bench.protocol import Array

METHODS = [
    "telescoping",
    "mdre",
    "mdre:spread_ties=false",
    "flow_matching",
    "flow_ratio",
    "mixture_ratio",
    "dre_infinity",
    "diffusion_bridge",
    "secant",
    "time_score",
    "neighbors",
]
SEEDS = [7301, 7302, 7303]
ROWS = 1000


class Law(NamedTuple):
    draw: Callable[[int, np.random.Generator], Array]
    log_density: Callable[[Array], Array]


def counts(means: list[float]) -> Law:
    """Independent negative binomial columns."""
    law = stats.nbinom(3, 3 / (3 + np.array(means)))
    return Law(lambda rows, rng: law.rvs((rows, len(means)), rng), lambda x: law.logpmf(x).sum(1))


def sequences(first: list[float], stay: float, length: int = 4) -> Law:
    """A Markov chain that repeats its letter with the chance ``stay``, and else draws as for its first. One-hot."""
    letters = len(first)
    transitions = stay * np.eye(letters) + (1 - stay) * np.array(first)

    def draw(rows: int, rng: np.random.Generator) -> Array:
        chain = rng.choice(letters, (rows, length), p=first)
        for place in range(1, length):
            stays = rng.random(rows) < stay
            chain[stays, place] = chain[stays, place - 1]
        return np.eye(letters)[chain].reshape(rows, -1)

    def log_density(x: Array) -> Array:
        chain = x.reshape(len(x), length, letters).argmax(2)
        steps = np.log(transitions[chain[:, :-1], chain[:, 1:]])
        return np.asarray(np.log(first)[chain[:, 0]] + steps.sum(1))

    return Law(draw, log_density)


def mostly_zero(nonzero: list[float], log_median: float) -> Law:
    """Independent columns that are 0, or with the chances ``nonzero`` log-normal."""
    chances = np.array(nonzero)
    amount = stats.lognorm(1, scale=np.exp(log_median))

    def draw(rows: int, rng: np.random.Generator) -> Array:
        shape = (rows, len(chances))
        return np.where(rng.random(shape) < chances, amount.rvs(shape, rng), 0)

    def log_density(x: Array) -> Array:
        return np.asarray(np.where(x == 0, np.log1p(-chances), np.log(chances) + amount.logpdf(x)).sum(1))

    return Law(draw, log_density)


def binary(chances: list[float]) -> Law:
    law = stats.bernoulli(chances)
    return Law(lambda rows, rng: law.rvs((rows, len(chances)), rng), lambda x: law.logpmf(x).sum(1))


def categories(strength: float) -> Law:
    """Three columns of four codes, with no order among the codes, and an interaction between neighbouring columns."""
    effects = np.random.default_rng(0).normal(size=(2, 4, 4))
    logits = strength * (effects[0][:, :, None] + effects[1])
    table = logits - logsumexp(logits)

    def draw(rows: int, rng: np.random.Generator) -> Array:
        cells = rng.choice(table.size, rows, p=np.exp(table).ravel())
        return np.column_stack(np.unravel_index(cells, table.shape))

    return Law(draw, lambda x: table[tuple(x.astype(int).T)])


def rounded(mean: float, spread: float, step: float = 1.0) -> Law:
    """Two normal columns, rounded to multiples of ``step``."""

    def draw(rows: int, rng: np.random.Generator) -> Array:
        return step * np.round(rng.normal(mean, spread, (rows, 2)) / step)

    def log_density(x: Array) -> Array:
        distance = np.abs(x - mean)
        near = stats.norm.logsf((distance - step / 2) / spread)
        far = stats.norm.logsf((distance + step / 2) / spread)
        return np.asarray((near + np.log1p(-np.exp(far - near))).sum(1))

    return Law(draw, log_density)


TASKS = {
    "counts": (counts([1.2, 2, 9, 3]), counts([0.5, 3.5, 6, 3])),
    "one-hot": (sequences([0.45, 0.35, 0.2], stay=0.45), sequences([0.3, 0.3, 0.4], stay=0.05)),
    "mostly zero": (mostly_zero([0.35, 0.1, 0.2, 0.05], 0.5), mostly_zero([0.15, 0.25, 0.1, 0.05], 0)),
    "binary": (binary([0.6, 0.3, 0.1, 0.5, 0.8, 0.03]), binary([0.4, 0.5, 0.25, 0.5, 0.65, 0.03])),
    "categories": (categories(0.7), categories(0)),
    "rounded, far": (rounded(6, 1), rounded(0, 1)),
    "rounded, narrow": (rounded(1, 1), rounded(0, 5)),
    "rounded, fine": (rounded(0.7, 1, step=0.1), rounded(0, 1, step=0.1)),
    "no shift": (counts([0.1, 0.5, 3, 6]), counts([0.1, 0.5, 3, 6])),
}


def draw_of(task: str, seed: int, rows: int = ROWS) -> Draw:
    rng = np.random.default_rng(seed)
    numerator, denominator = TASKS[task]
    train, test = (Sides(*(law.draw(rows, rng).astype(float) for law in TASKS[task])) for _ in range(2))
    truth = Sides(*(numerator.log_density(x) - denominator.log_density(x) for x in test))
    return Draw(train, test, true_log_ratio=truth)


def score(method: str, draw: Draw, seed: int) -> float:
    def error(name: str) -> float:
        model = make_method(name).fit(*draw.train, seed=seed)
        log_ratio = Sides(*map(model.log_ratio, draw.test))
        return CLIPPED_LOG_ERROR.score(Outcome(draw, log_ratio, seed))

    constant = error("constant")
    return 1 - error(method) / constant if constant else -error(method)


def cell(method: str, task: str, seeds: list[int]) -> str:
    scores = [score(method, draw_of(task, seed), seed) for seed in seeds]
    return f"{np.mean(scores):.2f} ({min(scores):.2f})"


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("methods", nargs="*", default=METHODS)
    parser.add_argument("--tasks", nargs="+", default=list(TASKS), choices=TASKS)
    parser.add_argument("--seeds", nargs="+", default=SEEDS, type=int)
    given = parser.parse_args()
    rows = [[method, *(cell(method, task, given.seeds) for task in given.tasks)] for method in given.methods]
    print(tabulate(rows, ["method", *given.tasks], "github"))
