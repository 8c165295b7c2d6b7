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
_MOST_LEADERS = 10
Center = Literal["mean", "median"]


def holm(p_values: Array) -> np.ndarray:
    """Which hypotheses fall, with the chance of any false rejection held at ``LEVEL``."""
    order = np.argsort(p_values)
    rejected = np.empty(len(order), bool)
    rejected[order] = np.logical_and.accumulate(p_values[order] <= LEVEL / np.arange(len(order), 0, -1))
    return rejected


def shown(scores: Array, center: Center) -> Array:
    """The number that a table gives for each method."""
    with quiet():
        return np.asarray((np.nanmean if center == "mean" else np.nanmedian)(scores, axis=1))


def bold(scores: Array, center: Center = "mean") -> np.ndarray:
    """The best, and those behind it up to the first that is significantly worse than another.

    With too few trials, the best alone.
    """
    values, counts = shown(scores, center), (~np.isnan(scores)).sum(1)
    if np.isnan(values).all():
        return np.zeros(len(scores), bool)
    if counts.max() < LEAST_TRIALS:
        return np.asarray(values == np.nanmin(values))
    # An average that leaves failures out is flattering, so only those that leave out fewest can rule others out.
    leaders = [row for row in np.argsort(values) if counts[row] == counts.max()][:_MOST_LEADERS]
    ahead, behind = np.nonzero(values[leaders][:, None] < values)
    # Corrected over all pairs, because the leaders were picked from these same scores.
    pairs = max(1, (counts > 0).sum() * ((counts > 0).sum() - 1) / 2)
    told = 2 * _p_lower(scores[leaders][ahead], scores[behind], center) <= LEVEL / pairs
    limit = values[behind[told | (counts[behind] < LEAST_TRIALS)]].min(initial=np.inf)
    return np.asarray((values <= values[leaders[0]]) | (values < limit))


def versus(scores: Array, rival: int, center: Center = "mean") -> np.ndarray:
    """1 where a method is significantly better than ``rival``, -1 where it is worse, and else 0."""
    values, others = shown(scores, center), np.flatnonzero(np.arange(len(scores)) != rival)
    ahead = (values[others] < values[rival]).astype(int) - (values[others] > values[rival])
    lower, higher = np.where(ahead > 0, others, rival), np.where(ahead > 0, rival, others)
    verdicts = np.zeros(len(scores), int)
    verdicts[others] = ahead * holm(2 * _p_lower(scores[lower], scores[higher], center))
    return verdicts


def interval(scores: Array, center: Center = "mean") -> tuple[float, float]:
    """A 95% interval from one row of scores, or of paired differences. NaN where there are too few."""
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
    """Each method's rank in each column, from 1. Ties share their places, and failures share the last."""
    finite = np.nan_to_num(scores, nan=np.inf, posinf=np.finfo(float).max)
    return pd.DataFrame(finite).rank().to_numpy(np.float64)


def critical_difference(methods: int, datasets: int) -> float:
    """Nemenyi's, in mean ranks. The range of normals is integrated here, as scipy.stats takes seconds to import."""
    lowest, ranges = np.linspace(-8, 8, 321)[:, None], np.linspace(0, 12, 601)
    within = (special.ndtr(lowest + ranges) - special.ndtr(lowest)) ** (methods - 1)
    chances = methods * np.trapezoid(np.exp(-(lowest**2) / 2) / np.sqrt(2 * np.pi) * within, lowest, axis=0)
    return float(np.interp(1 - LEVEL, chances, ranges) * np.sqrt(methods * (methods + 1) / (12 * datasets)))


@contextmanager
def quiet() -> Iterator[None]:
    """Infinite and identical scores are legal here, and the callers deal with the NaN that they cause."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        yield


def _p_lower(lower: Array, higher: Array, center: Center) -> Array:
    """One-sided p-values that each row of ``lower`` has the lower mean or median; 1 where there is no evidence.

    A method that is usually good and now and then terrible looks better than its mean in a few trials. So positive
    scores must also pass on the log scale, charged half their excess variance there, as a log-normal mean is.
    """
    with quiet():
        paired = ~np.isnan(lower) & ~np.isnan(higher)
        lower, higher = (np.where(paired, x.clip(-1e150, 1e150), np.nan) for x in (lower, higher))
        positive = np.asarray(~((lower <= 0) | (higher <= 0)).any(1))
        logs = np.log(lower), np.log(higher)
        if center == "median":
            return _t_test(np.where(positive[:, None], logs[1] - logs[0], higher - lower), cap_losses=True)
        squares = [np.square(x - np.nanmean(x, 1, keepdims=True)) for x in logs]
        count = paired.sum(1, keepdims=True)
        excess = (squares[0] - squares[1]) / 2 * (count + 1) / (count - 3)  # few trials tend to understate it
        on_logs = _t_test(logs[1] - logs[0] - excess * (np.nanmean(excess, 1, keepdims=True) > 0))
        on_scores = _t_test(higher - lower)
    # Both must pass alone. The stronger, doubled for having been picked, then bears any correction for many tests.
    weaker, stronger = np.maximum(on_scores, on_logs), np.minimum(on_scores, on_logs)
    return np.where(positive, np.where(weaker <= LEVEL / 2, 2 * stronger, 1), on_scores)


def _t_test(gains: Array, *, cap_losses: bool = False) -> Array:
    """Capping a gain only understates the mean, and keeps one huge gain from hiding in its own variance."""
    count = (~np.isnan(gains)).sum(1)
    cap = (np.nanmedian(np.where(gains == 0, np.nan, np.abs(gains)), axis=1) * np.sqrt(count))[:, None]
    gains = gains.clip(-cap if cap_losses else None, cap)
    statistic = np.nanmean(gains, 1) / np.nanstd(gains, 1, ddof=1) * np.sqrt(count)
    p_values = special.stdtr(count - 1, -statistic)
    return np.where(np.isnan(p_values) | (count < LEAST_TRIALS), 1.0, p_values)
