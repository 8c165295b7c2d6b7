from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np

from dre_bench.common.folds import Folds
from dre_bench.common.sampling import SIMPLE, Sampling
from dre_bench.methods.shared.base import LogRatio, WeightedMethod
from dre_bench.protocol import Array, FoldCount, Sides

_CANDIDATES = list(product((0.0, 0.03, 0.2, 0.5, 0.8, 1.0), repeat=2))  # the shares of pooling and of the diagonal


@dataclass(frozen=True, kw_only=True)
class Gaussian(WeightedMethod):
    """Two fitted Gaussians, their covariances shrunk toward each other and toward their diagonals."""

    folds: FoldCount = 3

    method_family = "density"

    def fit_scaled(self, samples: Sides, rng: np.random.Generator, sampling: Sampling = SIMPLE) -> LogRatio:
        losses = np.zeros(len(_CANDIDATES))
        folds = Folds.up_to(samples, self.folds, rng, sampling)
        for fold, (train, test) in enumerate(folds):
            train_sampling, test_sampling = folds.sampling_of(fold)
            means = _means(train, train_sampling)
            train_roots = _roots(train, train_sampling, means)
            test_roots = _roots(test, test_sampling, means)
            is_wide = sum(map(len, train)) < len(means[0]) / 2
            losses_of = _wide_losses if is_wide else _losses
            losses += list(losses_of(train_roots, test_roots))
        pooling, diagonal = _CANDIDATES[int(losses.argmin())]
        means = _means(samples, sampling)
        covariances = [root.T @ root for root in _roots(samples, sampling, means)]
        shrunk = _shrink(covariances, pooling, diagonal)
        whitenings = [np.linalg.inv(np.linalg.cholesky(covariance)) for covariance in shrunk]
        normals = list(zip(means, whitenings, strict=True))
        return LogRatio(partial(_log_ratio, normals), {"pooling": pooling, "diagonal": diagonal})


def _means(samples: Sides, sampling: Sampling) -> list[Array]:
    weights = sampling.weights or (None, None)
    return [np.average(side, axis=0, weights=own) for side, own in zip(samples, weights, strict=True)]


def _roots(samples: Sides, sampling: Sampling, means: list[Array]) -> list[Array]:
    """Return, for each sample, the (rows, columns) matrix R whose RᵀR is the weighted scatter about its mean."""
    shares = sampling.shares(samples)
    return [(side - mean) * np.sqrt(share)[:, None] for side, mean, share in zip(samples, means, shares, strict=True)]


def _losses(train: list[Array], test: list[Array]) -> Iterator[float]:
    """Yield each shrinkage candidate's held-out negative log-likelihood, computed from the scatter matrices."""
    covariances = [root.T @ root for root in train]
    scatters = [root.T @ root for root in test]
    for pooling, diagonal in _CANDIDATES:
        loss = 0.0
        for covariance, scatter in zip(_shrink(covariances, pooling, diagonal), scatters, strict=True):
            _, log_determinant = np.linalg.slogdet(covariance)
            loss += log_determinant + np.vdot(np.linalg.inv(covariance), scatter)
        yield loss


def _wide_losses(train: list[Array], test: list[Array]) -> Iterator[float]:
    """Yield the same losses by Woodbury's identity, which is cheaper if there are more columns than rows."""
    rows = np.concatenate(train)
    jitter = _jitter(np.square(rows).sum(0) / 2)
    sides = np.repeat([0, 1], [len(root) for root in train])
    for pooling, diagonal in _CANDIDATES:
        loss = 0.0
        for side, held_out in enumerate(test):
            row_weights = np.where(sides == side, 1 - pooling, 0) + pooling / 2
            mixed = rows * np.sqrt(row_weights)[:, None]
            spread = np.sqrt(diagonal * np.square(mixed).sum(0) + jitter)
            factor = mixed * (np.sqrt(1 - diagonal) / spread)
            query = held_out / spread
            lower = np.linalg.cholesky(np.eye(len(rows)) + factor @ factor.T)
            explained = np.linalg.solve(lower, factor @ query.T)
            log_determinant = 2 * (np.log(spread).sum() + np.log(lower.diagonal()).sum())
            loss += log_determinant + np.square(query).sum() - np.square(explained).sum()
        yield loss


def _jitter(variances: Array) -> Array:
    """Return what to add to each variance, so that constant or collinear columns leave the covariance invertible."""
    return 1e-10 * np.where(variances > 1e-20, variances, 1)


def _shrink(covariances: list[Array], pooling: float, diagonal: float) -> list[Array]:
    pooled = (covariances[0] + covariances[1]) / 2
    jitter = np.diag(_jitter(pooled.diagonal()))
    mixed = [(1 - pooling) * covariance + pooling * pooled for covariance in covariances]
    return [(1 - diagonal) * matrix + diagonal * np.diag(matrix.diagonal()) + jitter for matrix in mixed]


def _log_ratio(normals: list[tuple[Array, Array]], x: Array) -> Array:
    numerator, denominator = (_log_density(mean, whitening, x) for mean, whitening in normals)
    return np.asarray(numerator - denominator)


def _log_density(mean: Array, whitening: Array, x: Array) -> Array:
    """Return a normal's log density, up to a constant that both samples share."""
    white = (x - mean) @ whitening.T
    log_determinant = np.log(whitening.diagonal()).sum()
    return np.asarray(log_determinant - np.square(white).sum(1) / 2)
