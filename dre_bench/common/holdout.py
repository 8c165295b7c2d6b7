"""Judging a ratio without the truth: the logistic loss on held-out rows."""

import numpy as np

from dre_bench.common.sampling import SIMPLE, Sampling, group_totals
from dre_bench.protocol import Array, Sides

ZERO_FLOOR = 1e-12


def floored(log_ratio: Array) -> Array:
    """Every score that takes a logarithm reads a ratio of exactly 0 as ``ZERO_FLOOR``."""
    return np.where(np.isneginf(log_ratio), np.log(ZERO_FLOOR), log_ratio)


def logistic_losses(log_ratio: Sides) -> Sides:
    """Each row's loss. The loss is proper, and its tails are light enough for standard errors."""
    return Sides(np.logaddexp(0, -floored(log_ratio[0])), np.logaddexp(0, floored(log_ratio[1])))


def mean_and_error(values: Sides, sampling: Sampling = SIMPLE) -> tuple[float, float]:
    """Average per-row values with equal weight on each side, and give the standard error."""
    if sampling.weights is None and sampling.groups is None:
        mean = sum(side.mean() for side in values) / 2
        return float(mean), float(np.sqrt(sum(side.var(ddof=1) / len(side) for side in values)) / 2)
    shares = sampling.shares(values)
    means = [share @ side for share, side in zip(shares, values, strict=True)]
    residuals = [share * (side - mean) for share, side, mean in zip(shares, values, means, strict=True)]
    units = sampling.units(values)
    variance = np.square(group_totals(residuals, sampling.groups)).sum() * units / max(units - 1, 1)
    return float(sum(means) / 2), float(np.sqrt(variance) / 2)


def improvement(before: Sides, after: Sides, sampling: Sampling = SIMPLE) -> tuple[float, float]:
    """The fall in mean loss, with its standard error, paired by row."""
    return mean_and_error(Sides(before[0] - after[0], before[1] - after[1]), sampling)


def subsample(samples: Sides, limit: int, rng: np.random.Generator) -> Sides:
    """At most ``limit`` rows a side, in random order."""
    return subsample_with(samples, SIMPLE, limit, rng)[0]


def subsample_with(samples: Sides, sampling: Sampling, limit: int, rng: np.random.Generator) -> tuple[Sides, Sampling]:
    """The same, with the weights and groups of the rows that are kept."""
    rows = pick_rows(samples, limit, rng)
    return Sides(samples[0][rows[0]], samples[1][rows[1]]), sampling.take(rows)


def pick_rows(samples: Sides, limit: int, rng: np.random.Generator) -> list[np.ndarray]:
    return [rng.choice(len(side), min(len(side), limit), replace=False) for side in samples]
