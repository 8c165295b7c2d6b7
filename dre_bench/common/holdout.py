"""Judging a ratio without the truth: the logistic loss on held-out rows."""

import numpy as np

from dre_bench.common.sampling import SIMPLE, Sampling, group_totals
from dre_bench.protocol import Array, Sides

ZERO_FLOOR = 1e-12


def floored(log_ratio: Array) -> Array:
    """Replace a ratio of exactly 0 with ``ZERO_FLOOR``, as every score that takes a logarithm does."""
    return np.where(np.isneginf(log_ratio), np.log(ZERO_FLOOR), log_ratio)


def logistic_losses(log_ratio: Sides) -> Sides:
    """Return each row's loss. The loss is proper, and its tails are light enough for standard errors."""
    numerator, denominator = map(floored, log_ratio)
    return Sides(np.logaddexp(0, -numerator), np.logaddexp(0, denominator))


def mean_and_error(values: Sides, sampling: Sampling = SIMPLE) -> tuple[float, float]:
    """Average per-row values with equal weight on each side, and give the standard error."""
    if sampling.weights is None and sampling.groups is None:
        mean = sum(side.mean() for side in values) / 2
        variance = sum(side.var(ddof=1) / len(side) for side in values)
        return float(mean), float(np.sqrt(variance) / 2)
    shares = sampling.shares(values)
    means = [share @ side for share, side in zip(shares, values, strict=True)]
    residuals = [share * (side - mean) for share, side, mean in zip(shares, values, means, strict=True)]
    units = sampling.units(values)
    totals = group_totals(residuals, sampling.groups)
    variance = np.square(totals).sum() * units / max(units - 1, 1)
    return float(sum(means) / 2), float(np.sqrt(variance) / 2)


def improvement(before: Sides, after: Sides, sampling: Sampling = SIMPLE) -> tuple[float, float]:
    """Return the fall in mean loss, with its standard error, paired by row."""
    falls = Sides(before[0] - after[0], before[1] - after[1])
    return mean_and_error(falls, sampling)


def subsample(samples: Sides, limit: int, rng: np.random.Generator) -> Sides:
    """Return at most ``limit`` rows a side, in random order."""
    kept, _ = subsample_with(samples, SIMPLE, limit, rng)
    return kept


def subsample_with(samples: Sides, sampling: Sampling, limit: int, rng: np.random.Generator) -> tuple[Sides, Sampling]:
    """Return at most ``limit`` rows a side, in random order, with their weights and groups."""
    rows = pick_rows(samples, limit, rng)
    kept = Sides(samples[0][rows[0]], samples[1][rows[1]])
    return kept, sampling.take(rows)


def pick_rows(samples: Sides, limit: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Return the positions of at most ``limit`` random rows of each side."""
    return [rng.choice(len(side), size=min(len(side), limit), replace=False) for side in samples]
