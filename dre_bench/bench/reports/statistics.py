"""Paired comparisons of methods. Scores are (methods, trials), lower is better, and NaN is no score."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Literal

import numpy as np
import pandas as pd
from scipy import special

from dre_bench.protocol import Array

LEVEL = 0.05
LEAST_TRIALS = 5  # for a test
_ROUNDING = 1e-5  # of a score's size
Center = Literal["mean", "median"]


def holm(p_values: Array) -> np.ndarray:
    """Return which hypotheses Holm's method rejects, with the chance of any false rejection held at ``LEVEL``."""
    order = np.argsort(p_values)
    rejected = np.empty(len(order), bool)
    rejected[order] = np.logical_and.accumulate(p_values[order] <= LEVEL / np.arange(len(order), 0, -1))
    return rejected


def tied(scores: Array, floor: Array | float = 0.0) -> Array:
    """Make equal the scores of a trial that differ only as float32 does from float64.

    A score near 0 is a difference of larger numbers, so the ``floor`` method's score counts toward the tolerance too.
    """
    order = np.argsort(scores, axis=0)
    rising = np.take_along_axis(scores, order, 0)
    with quiet():
        sizes = np.nan_to_num(np.abs(rising[1:]) + np.abs(np.nan_to_num(floor, posinf=0, neginf=0)) / 10, posinf=0)
        follows = np.diff(rising, axis=0) <= _ROUNDING * sizes
    for row in np.flatnonzero(follows.any(1)):
        rising[row + 1, follows[row]] = rising[row, follows[row]]
    return np.take_along_axis(rising, np.argsort(order, axis=0), 0)


def shown(scores: Array, center: Center) -> Array:
    """Return the average that a table gives for each method."""
    with quiet():
        return np.asarray((np.nanmean if center == "mean" else np.nanmedian)(scores, axis=1))


def bold(scores: Array, center: Center = "mean") -> np.ndarray:
    """Mark the best method, and those behind it up to the first that is significantly worse than it.

    With too few trials for a test, only the best is marked.
    """
    values, counts = shown(scores, center), (~np.isnan(scores)).sum(1)
    if np.isnan(values).all():
        return np.zeros(len(scores), bool)
    # An average that leaves failures out is flattering, so the best is among those that leave out fewest.
    best = next(row for row in np.argsort(values) if counts[row] == counts.max())
    is_out = (versus(scores, best, center) < 0) | ((counts < LEAST_TRIALS) & (values > values[best]))
    return np.asarray((values <= values[best]) | (values < values[is_out].min(initial=np.inf)))


def versus(scores: Array, rival: int, center: Center = "mean") -> np.ndarray:
    """Return 1 where a method is significantly better than ``rival``, -1 where it is worse, and else 0.

    Each is a paired t-test of those two rows alone, and counts only if it agrees with the averages that are shown.
    """
    values = shown(scores, center)
    ahead = (values < values[rival]).astype(int) - (values > values[rival])
    with quiet():
        gains = _gains(scores, scores[rival])
        count = (~np.isnan(gains)).sum(1)
        statistic = np.nanmean(gains, 1) / np.nanstd(gains, 1, ddof=1) * np.sqrt(count)
        is_told = (count >= LEAST_TRIALS) & (ahead * statistic > special.stdtrit(count - 1, 1 - LEVEL / 2))
    return np.asarray(ahead * is_told)


def interval(scores: Array, center: Center = "mean") -> tuple[float, float]:
    """Return a 95% interval for the average of scores or of paired differences, or NaN if they are too few."""
    scores = np.sort(scores[~np.isnan(scores)])
    count = len(scores)
    if center == "median":
        outside = int((special.bdtr(np.arange(count), count, 0.5) <= LEVEL / 2).sum()) - 1
        return (scores[outside], scores[-1 - outside]) if outside >= 0 else (np.nan, np.nan)
    if count < 2:
        return np.nan, np.nan
    with quiet():
        unit = np.abs(scores).max() or 1.0  # squares of the largest scores would overflow
        mean, spread = (scores / unit).mean(), (scores / unit).std(ddof=1)
        quantiles = special.stdtrit(count - 1, [LEVEL / 2, 1 - LEVEL / 2])
        # Student's interval, widened by Hall's (1992) correction on the side to which the scores are skewed.
        skew = np.mean(((scores / unit - mean) / spread) ** 3) / count**0.5
        corrected = 3 * (np.cbrt(1 + skew * (quantiles - skew / 6)) - 1) / skew if abs(skew) > 1e-9 else quantiles
        ends = unit * (mean - np.r_[quantiles, corrected] * spread / count**0.5)
    return float(ends.min()), float(ends.max())


def is_decided_by_few(scores: Array) -> bool:
    """Whether the largest tenth of the trials, or the largest one, adds half to the mean size."""
    sizes = np.sort(np.abs(scores[~np.isnan(scores)]))
    return len(sizes) > 2 and bool(sizes.mean() > 1.5 * sizes[: -max(1, len(sizes) // 10)].mean())


def ranks(scores: Array) -> Array:
    """Return each method's rank in each column, from 1. Ties share their places, and failures share the last."""
    finite = np.nan_to_num(scores, nan=np.inf, posinf=np.finfo(float).max)
    return pd.DataFrame(finite).rank().to_numpy(np.float64)


def critical_difference(methods: int, datasets: int) -> float:
    """Return the least difference in mean rank that Nemenyi's test finds significant."""
    from scipy.stats import studentized_range

    return float(studentized_range.ppf(1 - LEVEL, methods, np.inf) * np.sqrt(methods * (methods + 1) / (12 * datasets)))


@contextmanager
def quiet() -> Iterator[None]:
    """Silence NumPy's warnings. Infinite and identical scores are legal, and callers deal with the resulting NaN."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        yield


def _gains(own: Array, rival: Array) -> Array:
    """Return (b - a) / (a + b), which one huge score cannot dominate, or b - a if the scores have both signs."""
    own, rival = np.broadcast_arrays(own.clip(-1e150, 1e150), rival.clip(-1e150, 1e150))
    is_mixed = ((own < 0) | (rival < 0)).any(1) & ((own > 0) | (rival > 0)).any(1)
    sizes = np.where(np.reshape(is_mixed, (-1, 1)) | (own == rival), 1, np.abs(own + rival))
    return np.asarray((rival - own) / sizes)
