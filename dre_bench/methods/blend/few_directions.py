"""Two Gaussians whose covariances differ along a few directions only. With many columns, the rest is mostly noise."""

from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from dre_bench.common.classifiers import sizes
from dre_bench.common.folds import Folds
from dre_bench.common.sampling import SIMPLE, Sampling
from dre_bench.methods.shared.base import LogRatio, WeightedMethod
from dre_bench.protocol import Array, Sides


class _Directions(NamedTuple):
    """Axes along which both covariances are diagonal, ordered from the largest difference in variance down."""

    axes: Array  # (columns, directions)
    means: Array  # (sides, directions)
    variances: Array  # likewise; the sides' average is 1


@dataclass(frozen=True, kw_only=True)
class FewDirections(WeightedMethod):
    """Gives the samples separate variances along as many directions as cross-validation supports."""

    def fit_scaled(self, samples: Sides, rng: np.random.Generator, sampling: Sampling = SIMPLE) -> LogRatio:
        folds = Folds.up_to(samples, 3, rng, sampling)
        gains = np.zeros(samples.numerator.shape[1])  # in held-out likelihood, of a direction's own variances
        for fold, (train, test) in enumerate(folds):
            train_sampling, test_sampling = folds.sampling_of(fold)
            axes, means, variances = _directions(train, train_sampling)
            for side, share, mean, variance in zip(test, test_sampling.shares(test), means, variances, strict=True):
                squares = share @ np.square(side @ axes - mean)
                gains += squares * (1 - 1 / variance) - np.log(variance)
        gain_by_count = np.append(0, gains.cumsum())
        kept = int(np.argmax(gain_by_count))
        found = _directions(samples, sampling)
        found.variances[:, kept:] = 1
        return LogRatio(partial(_log_ratio, found), {"directions": kept})


def _directions(samples: Sides, sampling: Sampling) -> _Directions:
    shares = sampling.shares(samples)
    rows = sizes(samples, sampling.weights)
    columns = samples.numerator.shape[1]
    means = np.array([share @ side for share, side in zip(shares, samples, strict=True)])
    covariances = []
    for side, mean, share, size in zip(samples, means, shares, rows, strict=True):
        root = (side - mean) * np.sqrt(share)[:, None]
        # One imagined row of independent columns keeps each covariance invertible.
        covariances.append(root.T @ root + np.eye(columns) / size)
    numerator, denominator = covariances
    whitening = np.linalg.inv(np.linalg.cholesky((numerator + denominator) / 2))
    excess, vectors = np.linalg.eigh(whitening @ (numerator - denominator) @ whitening.T / 2)
    order = np.argsort(-np.abs(excess))
    axes = whitening.T @ vectors[:, order]
    middle = means.mean(0) @ axes
    half_gap = (means[0] - means[1]) @ axes / 2
    noise = columns * sum(1 / size for size in rows) / 4
    half_gap *= 1 - noise / max(half_gap @ half_gap, noise)  # James and Stein's shrinkage
    signs = np.array([[1], [-1]])
    return _Directions(axes, means=middle + signs * half_gap, variances=1 + signs * excess[order])


def _log_ratio(directions: _Directions, x: Array) -> Array:
    along = x @ directions.axes
    log_densities = []
    for mean, variance in zip(directions.means, directions.variances, strict=True):
        distances = np.square(along - mean) @ (1 / variance)
        log_densities.append(-(distances + np.log(variance).sum()) / 2)
    numerator, denominator = log_densities
    return np.asarray(numerator - denominator)
