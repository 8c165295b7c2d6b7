"""Paired comparisons of methods. Scores are (methods, trials), lower is better, and NaN is no score."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from scipy import stats

from dre_bench.protocol import Array

LEVEL = 0.05
Summary = Callable[..., Any]  # np.mean or np.median


def holm(p_values: Array) -> np.ndarray:
    """Which hypotheses fall, with the chance of any false rejection held at ``LEVEL``."""
    order = np.argsort(p_values)
    rejected = np.empty(len(order), bool)
    rejected[order] = np.logical_and.accumulate(p_values[order] <= LEVEL / np.arange(len(order), 0, -1))
    return rejected


def told_from(scores: Array, best: int) -> np.ndarray:
    """Which methods are significantly worse than ``best``.

    The correction is over all pairs, because the best was picked from these same scores.
    """
    first, second = np.triu_indices(len(scores), 1)
    lower = _p_lower(scores[first], scores[second])
    rejected = holm(2 * np.minimum(lower, 1 - lower))
    worse = np.zeros(len(scores), bool)
    worse[second[rejected & (first == best) & (lower < 0.5)]] = True
    worse[first[rejected & (second == best) & (lower > 0.5)]] = True
    return worse


def beats(scores: Array, floor: int) -> np.ndarray:
    """Which methods are significantly better than ``floor``."""
    others = np.arange(len(scores)) != floor
    better = np.zeros(len(scores), bool)
    better[others] = holm(_p_lower(scores[others], scores[[floor] * int(others.sum())]))
    return better


def interval(summary: Summary, scores: Array, reference: Array | None = None) -> tuple[float, float]:
    """A 95% bootstrap interval for a summary, or for its difference from the reference's, paired by trial."""
    rows = np.array([scores] if reference is None else [scores, reference])
    rows = rows[:, ~np.isnan(rows).any(0)]
    if rows.shape[1] < 2:
        return np.nan, np.nan

    def statistic(*samples: Array, axis: int) -> Any:
        return summary(samples[0], axis=axis) - (summary(samples[1], axis=axis) if len(samples) > 1 else 0)

    with quiet():
        found = stats.bootstrap(
            tuple(rows), statistic, paired=True, n_resamples=999, batch=333, method="percentile", rng=0
        )
    return float(found.confidence_interval.low), float(found.confidence_interval.high)


def ranks(scores: Array) -> Array:
    """Each method's rank in each trial, from 1. Failures share the last places."""
    finite = np.nan_to_num(scores, nan=np.inf, posinf=np.finfo(float).max)
    return np.asarray(stats.rankdata(finite, axis=0), np.float64)


@contextmanager
def quiet() -> Iterator[None]:
    """Infinite and identical scores are legal here, and the callers deal with the NaN that they cause."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        yield


def _p_lower(first: Array, second: Array) -> Array:
    """One-sided paired t-tests that each row of ``first`` is lower; 0.5 where there is no evidence.

    Errors span orders of magnitude, so two rows that are positive throughout are compared as logarithms.
    """
    if len(first) == 0:
        return np.empty(0)
    with quiet():
        positive = ~((first <= 0) | (second <= 0)).any(1, keepdims=True)
        first, second = (np.where(positive, np.log(x.clip(max=1e300)), x.clip(-1e150, 1e150)) for x in (first, second))
        p_values = stats.ttest_rel(first, second, axis=1, nan_policy="omit", alternative="less").pvalue
    return np.where(np.isnan(p_values), 0.5, p_values)
