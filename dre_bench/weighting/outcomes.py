"""The weighted mean of an outcome, with an interval.

With m(x) the outcome's mean at x, the estimate's error has three parts:

    Σ wᵢ (yᵢ - m(xᵢ))                the denominator's noise that the features do not explain
    Σ wᵢ m(xᵢ) - Σ tⱼ m(xⱼ)          the imbalance that is left
    Σ tⱼ m(xⱼ) - E[m(x)]             the numerator's noise

Here w are the weights of the denominator's rows and t those of the numerator's, each summing to 1.
m is estimated by ridge regression. That affects only the interval's width, never the estimate.
"""

import numpy as np
import pandas as pd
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

_FOLDS = 5
_MOST_CELLS = 4_000_000  # in one regression


def estimate(pair: Pair, ratio: Array, scores: Sides, seed: int) -> list[float]:
    """Return the unweighted mean, the weighted mean and the ends of the 95% interval, for the pair's one outcome."""
    (name, values), sampling = next(iter(pair.outcomes.items())), pair.sampling
    targets, _, weights = row_shares(pair, ratio)
    groups = np.arange(len(values)) if sampling.groups is None else sampling.groups[1]
    if len(np.unique(groups)) < 2:
        raise InputError(f"The outcome {name!r} needs values in at least two groups.")
    # Raking leaves products of columns unbalanced, so what they explain is still noise.
    degree, rng = 1 if pair.margins else 2, np.random.default_rng(seed)
    fitted, held_out = _regression(pair.samples, scores, values, weights, groups, degree, rng)

    residuals = values - held_out
    source_noise = weights * (residuals - weights @ residuals)
    target_noise = targets * (fitted.numerator - targets @ fitted.numerator) / np.sqrt(pair.population)
    imbalance = weights @ fitted.denominator - targets @ fitted.numerator
    noise = np.square(group_totals([target_noise, source_noise], sampling.groups)).sum()
    units = effective_size(np.asarray(pd.Series(weights).groupby(groups).sum(), np.float64))
    dof = max(min(units, sampling.units(pair.samples)) - 1, 1)
    half_width = stats.t.isf(0.025, dof) * np.sqrt(noise * (dof + 1) / dof + imbalance**2)
    mean = float(np.clip(weights @ values, values.min(), values.max()))
    if not np.isin(values, (0, 1)).all():
        return [values.mean(), mean, mean - half_width, mean + half_width]
    # Korn and Graubard's interval is Clopper and Pearson's, for the sample size that would have this variance.
    size = mean * (1 - mean) * (stats.norm.isf(0.025) / half_width) ** 2 if 0 < mean < 1 else units
    yes, no = np.array([mean, 1 - mean]) * min(size, effective_size(weights))
    low = float(stats.beta.ppf(0.025, yes, no + 1)) if yes else 0.0
    return [values.mean(), mean, low, float(stats.beta.ppf(0.975, yes + 1, no)) if no else 1.0]


def _regression(
    samples: Sides, log_ratio: Sides, values: Array, weights: Array, groups: np.ndarray, degree: int, rng: Generator
) -> tuple[Sides, Array]:
    """Estimate m by ridge regression on the tamed columns, their products and the log ratio.

    Return the predictions on both samples, averaged over the folds' models, and the held-out prediction for each
    denominator row.
    """
    from sklearn.linear_model import RidgeCV

    tamer, bounds = Tamer.of(samples), np.quantile(log_ratio.denominator.clip(-30), [0.01, 1])

    def terms(side: int, rows: np.ndarray | slice) -> Array:
        return np.column_stack([expand(tamer(samples[side][rows]), degree), log_ratio[side][rows].clip(*bounds)])

    # Folds expects two samples, so pass the denominator as both.
    folds = Folds.up_to(Sides(values, values), _FOLDS, rng, Sampling(groups=(groups, groups)))
    most_rows = max(_MOST_CELLS // terms(1, np.arange(1)).size, 1000)
    models = []
    for fold in range(folds.count):
        rows = rng.permutation(np.flatnonzero(folds.numbers[1] != fold))[:most_rows]
        train = terms(1, rows)
        scaler = Scaler.of(Sides(train, train))
        # The square root of the weights favours the rows that matter, without letting a few of them decide the fit.
        ridge = RidgeCV(np.geomspace(0.1, 100 * len(rows), 15))
        ridge.fit(scaler(train), values[rows], np.sqrt(weights[rows] * len(weights)) + 1e-3)
        slopes = ridge.coef_ / scaler.scale
        models.append([ridge.intercept_ - slopes @ scaler.center, *slopes])
    table = np.transpose(models)

    def predict(side: int) -> Array:
        parts = (slice(start, start + most_rows) for start in range(0, len(samples[side]), most_rows))
        return np.concatenate([table[0] + terms(side, rows) @ table[1:] for rows in parts])

    numerator, denominator = predict(0), predict(1)
    return Sides(numerator.mean(1), denominator.mean(1)), denominator[np.arange(len(values)), folds.numbers[1]]
