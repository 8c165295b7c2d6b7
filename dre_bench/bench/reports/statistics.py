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
    thresholds = LEVEL / np.arange(len(order), 0, -1)
    passes = p_values[order] <= thresholds
    rejected = np.empty(len(order), bool)
    rejected[order] = np.logical_and.accumulate(passes)
    return rejected


def tied(scores: Array, floor: Array | float = 0.0) -> Array:
    """Make equal the scores of a trial that differ only as float32 does from float64.

    A score near 0 is a difference of larger numbers, so the ``floor`` method's score counts toward the tolerance too.
    """
    order = np.argsort(scores, axis=0)
    rising = np.take_along_axis(scores, order, axis=0)
    with quiet():
        floor_size = np.abs(np.nan_to_num(floor, posinf=0, neginf=0))
        sizes = np.nan_to_num(np.abs(rising[1:]) + floor_size / 10, posinf=0)
        ties_with_next = np.diff(rising, axis=0) <= _ROUNDING * sizes
    for row in np.flatnonzero(ties_with_next.any(axis=1)):
        trials = ties_with_next[row]
        rising[row + 1, trials] = rising[row, trials]
    original_order = np.argsort(order, axis=0)
    return np.take_along_axis(rising, original_order, axis=0)


def shown(scores: Array, center: Center) -> Array:
    """Return the average that a table gives for each method."""
    average = np.nanmean if center == "mean" else np.nanmedian
    with quiet():
        return np.asarray(average(scores, axis=1))


def bold(scores: Array, center: Center = "mean") -> np.ndarray:
    """Mark the best method, and those behind it up to the first that is significantly worse than it.

    With too few trials for a test, only the best is marked.
    """
    values = shown(scores, center)
    counts = (~np.isnan(scores)).sum(axis=1)
    if np.isnan(values).all():
        return np.zeros(len(scores), bool)
    # An average that leaves failures out is flattering, so the best is among those that leave out fewest.
    best = next(row for row in np.argsort(values) if counts[row] == counts.max())
    is_worse = versus(scores, best, center) < 0
    is_behind_untested = (counts < LEAST_TRIALS) & (values > values[best])
    cutoff = values[is_worse | is_behind_untested].min(initial=np.inf)
    return np.asarray((values <= values[best]) | (values < cutoff))


def versus(scores: Array, rival: int, center: Center = "mean") -> np.ndarray:
    """Return 1 where a method is significantly better than ``rival``, -1 where it is worse, and else 0.

    Each is a paired t-test of those two rows alone, and counts only if it agrees with the averages that are shown.
    """
    values = shown(scores, center)
    is_ahead = values < values[rival]
    is_behind = values > values[rival]
    direction = is_ahead.astype(int) - is_behind
    with quiet():
        gains = _gains(scores, scores[rival])
        count = (~np.isnan(gains)).sum(axis=1)
        mean = np.nanmean(gains, axis=1)
        spread = np.nanstd(gains, axis=1, ddof=1)
        statistic = mean / spread * np.sqrt(count)
        critical_value = special.stdtrit(count - 1, 1 - LEVEL / 2)
        is_significant = (count >= LEAST_TRIALS) & (direction * statistic > critical_value)
    return np.asarray(direction * is_significant)


def interval(scores: Array, center: Center = "mean") -> tuple[float, float]:
    """Return a 95% interval for the average of scores or of paired differences, or NaN if they are too few."""
    scores = np.sort(scores[~np.isnan(scores)])
    if center == "median":
        return _median_interval(scores)
    return _mean_interval(scores)


def _median_interval(rising: Array) -> tuple[float, float]:
    """Return the sign test's interval, whose ends are two of the sorted scores."""
    count = len(rising)
    tail_chances = special.bdtr(np.arange(count), count, 0.5)
    outside = int((tail_chances <= LEVEL / 2).sum()) - 1  # scores beyond each end
    if outside < 0:
        return np.nan, np.nan
    return rising[outside], rising[-1 - outside]


def _mean_interval(scores: Array) -> tuple[float, float]:
    """Return Student's interval, widened by Hall's (1992) correction on the side to which the scores are skewed."""
    count = len(scores)
    if count < 2:
        return np.nan, np.nan
    with quiet():
        unit = np.abs(scores).max() or 1.0  # squares of the largest scores would overflow
        scaled = scores / unit
        mean = scaled.mean()
        spread = scaled.std(ddof=1)
        standardized = (scaled - mean) / spread
        skew = np.mean(standardized**3) / count**0.5
        quantiles = special.stdtrit(count - 1, [LEVEL / 2, 1 - LEVEL / 2])
        corrected = quantiles
        if abs(skew) > 1e-9:
            root = np.cbrt(1 + skew * (quantiles - skew / 6))
            corrected = 3 * (root - 1) / skew
        margins = np.r_[quantiles, corrected] * spread / count**0.5
        ends = unit * (mean - margins)
    return float(ends.min()), float(ends.max())


def is_decided_by_few(scores: Array) -> bool:
    """Return whether the largest tenth of the trials, or the largest one, adds half to the mean size."""
    sizes = np.sort(np.abs(scores[~np.isnan(scores)]))
    if len(sizes) <= 2:
        return False
    few = max(1, len(sizes) // 10)
    return bool(sizes.mean() > 1.5 * sizes[:-few].mean())


def ranks(scores: Array) -> Array:
    """Return each method's rank in each column, from 1. Ties share their places, and failures share the last."""
    finite = np.nan_to_num(scores, nan=np.inf, posinf=np.finfo(float).max)
    return pd.DataFrame(finite).rank().to_numpy(np.float64)


def critical_difference(methods: int, datasets: int) -> float:
    """Return the least difference in mean rank that Nemenyi's test finds significant."""
    from scipy.stats import studentized_range

    quantile = studentized_range.ppf(1 - LEVEL, methods, np.inf)
    standard_error = np.sqrt(methods * (methods + 1) / (12 * datasets))
    return float(quantile * standard_error)


@contextmanager
def quiet() -> Iterator[None]:
    """Silence NumPy's warnings. Infinite and identical scores are legal, and callers deal with the resulting NaN."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        yield


def _gains(own: Array, rival: Array) -> Array:
    """Return (b - a) / (a + b), which one huge score cannot dominate, or b - a if the scores have both signs."""
    own, rival = np.broadcast_arrays(own.clip(-1e150, 1e150), rival.clip(-1e150, 1e150))
    has_negative = ((own < 0) | (rival < 0)).any(axis=1, keepdims=True)
    has_positive = ((own > 0) | (rival > 0)).any(axis=1, keepdims=True)
    is_unscaled = (has_negative & has_positive) | (own == rival)
    sizes = np.where(is_unscaled, 1, np.abs(own + rival))
    return np.asarray((rival - own) / sizes)
