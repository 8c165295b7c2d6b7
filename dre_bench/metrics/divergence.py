"""The α-divergence, with the confidence interval of Kitazawa 2024, theorem 5.2."""

from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dre_bench.common.holdout import floored, mean_and_error
from dre_bench.common.samples import require_unmasked
from dre_bench.protocol import InputError, Sides


class Interval(NamedTuple):
    """An estimate and the ends of its confidence interval."""

    estimate: float
    low: float
    high: float


def alpha_divergence(
    numerator_log_ratio: ArrayLike, denominator_log_ratio: ArrayLike, *, alpha: float = 0.5, level: float = 0.95
) -> Interval:
    """Estimate the α-divergence between the two distributions, with a confidence interval.

    Parameters
    ----------
    numerator_log_ratio, denominator_log_ratio : array-like of shape (rows,)
        A model's log ratios on at least 2 rows of each sample. The model must not have been fitted to these rows.
    alpha : float, default 0.5
        The order of the divergence, strictly between 0 and 1.
    level : float, default 0.95
        The confidence level, strictly between 0 and 1.

    Returns
    -------
    Interval
        A named tuple of ``estimate``, ``low`` and ``high``. With a fitted ratio in place of the true one, they
        describe a lower bound on the divergence.

    Notes
    -----
    The interval needs samples that overlap well, since otherwise rare rows decide the means. With the true ratio and
    1,000 rows in each sample, the 95% interval at alpha=0.5 holds its rate for unit Gaussians whose means are 1 apart.
    It covers about 80% of the time when they are 5 apart, and 65% when they are 6 apart.
    """
    if not (0 < alpha < 1 and 0 < level < 1):
        raise InputError("alpha and level must lie strictly between 0 and 1.")
    require_unmasked([numerator_log_ratio, denominator_log_ratio], "the log ratios")
    numerator, denominator = (floored(np.asarray(x, np.float64)) for x in (numerator_log_ratio, denominator_log_ratio))
    if any(side.ndim != 1 or len(side) < 2 for side in (numerator, denominator)):
        raise InputError("Give the log ratios of at least 2 rows from each sample, as flat arrays.")
    terms = Sides(np.exp(-alpha * numerator) / alpha, np.exp((1 - alpha) * denominator) / (1 - alpha))
    mean, error = mean_and_error(terms)  # of half the loss
    estimate, margin = 1 / (alpha * (1 - alpha)) - 2 * mean, 2 * error * NormalDist().inv_cdf((1 + level) / 2)
    return Interval(estimate, estimate - margin, estimate + margin)
