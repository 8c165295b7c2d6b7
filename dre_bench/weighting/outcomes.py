"""The weighted mean of an outcome, with an interval.

With m(x) the outcome's mean at x, the estimate's error has three parts:

    Σ wᵢ (yᵢ - m(xᵢ))                the denominator's noise that the features do not explain
    Σ wᵢ m(xᵢ) - Σ tⱼ m(xⱼ)          the imbalance that is left
    Σ tⱼ m(xⱼ) - E[m(x)]             the numerator's noise

Here w are the weights of the denominator's rows and t those of the numerator's, each summing to 1.
m is estimated by ridge regression. That affects only the interval's width, never the estimate.
"""

from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy import stats

from dre_bench.common.folds import Folds
from dre_bench.common.sampling import Sampling, effective_size, group_totals
from dre_bench.methods.shared.base import Scaler
from dre_bench.methods.shared.linear import expand
from dre_bench.methods.shared.taming import Tamer
from dre_bench.protocol import Array, InputError, Sides
from dre_bench.weighting.balance.diagnostics import row_shares
from dre_bench.weighting.encoding.pair import Pair
from dre_bench.weighting.proportions import share_interval

_FOLDS = 5
_MOST_CELLS = 4_000_000  # in one regression
_NUMERATOR = 0
_DENOMINATOR = 1


class _Predictions(NamedTuple):
    """The regression's estimates of m."""

    fitted: Sides  # on both samples, averaged over the folds' models
    held_out: Array  # on each denominator row, by the model that did not see it


def estimate(pair: Pair, ratio: Array, scores: Sides, seed: int) -> list[float]:
    """Return the unweighted mean, the weighted mean and the ends of the 95% interval, for the pair's one outcome."""
    name, values = next(iter(pair.outcomes.items()))
    sampling = pair.sampling
    targets, _, weights = row_shares(pair, ratio)
    groups = np.arange(len(values)) if sampling.groups is None else sampling.groups[1]
    if len(np.unique(groups)) < 2:
        raise InputError(f"The outcome {name!r} needs values in at least two groups.")
    # Raking leaves products of columns unbalanced, so what they explain is still noise.
    degree = 1 if pair.margins else 2
    rng = np.random.default_rng(seed)
    fitted, held_out = _regression(pair.samples, scores, values, weights=weights, groups=groups, degree=degree, rng=rng)

    residuals = values - held_out
    source_noise = weights * (residuals - weights @ residuals)
    target_noise = targets * (fitted.numerator - targets @ fitted.numerator) / np.sqrt(pair.population)
    imbalance = weights @ fitted.denominator - targets @ fitted.numerator
    noise = np.square(group_totals([target_noise, source_noise], sampling.groups)).sum()
    mean = float(np.clip(weights @ values, values.min(), values.max()))

    ends = _two_values(values)
    if ends is None:
        _, group_numbers = np.unique(groups, return_inverse=True)
        units = effective_size(np.asarray(np.bincount(group_numbers, weights), np.float64))
        dof = max(min(units, sampling.units(pair.samples)) - 1, 1)
        variance = noise * (dof + 1) / dof + imbalance**2
        half_width = stats.t.isf(0.025, dof) * np.sqrt(variance)
        return [values.mean(), mean, mean - half_width, mean + half_width]

    no, yes = ends
    shares = share_interval((values == yes).astype(np.float64), weights, groups)
    low, high = no + (yes - no) * np.array(shares)
    # That interval covers the source's noise, explained or not. Widen it by what the three parts add to that.
    covered = max(_variance(weights * (values - mean), groups), _variance(source_noise, groups))
    excess = max(noise + imbalance**2 - covered, 0)
    reach = stats.norm.isf(0.025) * np.sqrt(excess)
    low = max(mean - np.hypot(mean - low, reach), no)
    high = min(mean + np.hypot(high - mean, reach), yes)
    return [values.mean(), mean, low, high]


def _two_values(values: Array) -> tuple[float, float] | None:
    """Return the codes of no and yes, such as 0 and 1 or 1 and 2, or None if the outcome has other values too."""
    distinct = np.unique(values)
    if np.isin(distinct, (0, 1)).all():
        return 0.0, 1.0
    if len(distinct) == 2:
        return float(distinct[0]), float(distinct[1])
    return None


def _variance(terms: Array, groups: np.ndarray) -> float:
    """Return the variance of a sum of centred terms, of which each group's total is independent of the others."""
    _, numbers = np.unique(groups, return_inverse=True)
    return float(np.square(np.bincount(numbers, terms)).sum())


def _regression(
    samples: Sides, log_ratio: Sides, values: Array, *, weights: Array, groups: np.ndarray, degree: int, rng: Generator
) -> _Predictions:
    """Estimate m by ridge regression on the tamed columns, their products and the log ratio."""
    tamer = Tamer.of(samples)
    lowest, highest = np.quantile(log_ratio.denominator.clip(min=-30), [0.01, 1])

    def terms(side: int, rows: np.ndarray | slice) -> Array:
        products = expand(tamer(samples[side][rows]), degree)
        return np.column_stack([products, log_ratio[side][rows].clip(lowest, highest)])

    # Folds expects two samples, so pass the denominator as both.
    folds = Folds.up_to(Sides(values, values), _FOLDS, rng, Sampling(groups=(groups, groups)))
    fold_of_row = folds.numbers[_DENOMINATOR]
    term_count = terms(_DENOMINATOR, np.arange(1)).size
    most_rows = max(_MOST_CELLS // term_count, 1000)
    # The square root of the weights favours the rows that matter, without letting a few of them decide the fit.
    emphasis = np.sqrt(weights * len(weights)) + 1e-3
    models = []
    for fold in range(folds.count):
        rows = rng.permutation(np.flatnonzero(fold_of_row != fold))[:most_rows]
        models.append(_ridge(terms(_DENOMINATOR, rows), values[rows], emphasis[rows]))
    coefficients = np.transpose(models)
    intercepts = coefficients[0]
    slopes = coefficients[1:]

    def predict(side: int) -> Array:
        """Return a column of predictions for each fold's model."""
        parts = (slice(start, start + most_rows) for start in range(0, len(samples[side]), most_rows))
        return np.concatenate([intercepts + terms(side, rows) @ slopes for rows in parts])

    numerator = predict(_NUMERATOR)
    denominator = predict(_DENOMINATOR)
    return _Predictions(
        fitted=Sides(numerator.mean(axis=1), denominator.mean(axis=1)),
        held_out=denominator[np.arange(len(values)), fold_of_row],
    )


def _ridge(terms: Array, values: Array, emphasis: Array) -> list[float]:
    """Fit a ridge regression to standardised terms. Return the intercept and the slopes, in the terms' own units."""
    from sklearn.linear_model import RidgeCV

    scaler = Scaler.of(Sides(terms, terms))
    ridge = RidgeCV(alphas=np.geomspace(0.1, 100 * len(terms), 15))
    ridge.fit(scaler(terms), values, sample_weight=emphasis)
    slopes = ridge.coef_ / scaler.scale
    return [ridge.intercept_ - slopes @ scaler.center, *slopes]
