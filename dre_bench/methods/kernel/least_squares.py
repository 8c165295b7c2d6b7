"""The fit of uLSIF and RuLSIF, which minimise α Nu[g²]/2 + (1 - α) De[g²]/2 - Nu[g]. At α = 0, g is the ratio."""

from collections.abc import Callable, Sequence
from typing import Literal

import numpy as np

from dre_bench.common.folds import Folds
from dre_bench.common.holdout import ZERO_FLOOR
from dre_bench.methods.kernel.gaussian_basis import Basis, Grid, KernelSum, kernel, squared_distances
from dre_bench.methods.shared.base import LogRatio, chunks
from dre_bench.protocol import Array, Sides

Selection = Literal["squared", "logistic"]


def fit_least_squares(
    samples: Sides, basis: Basis, ridges: Grid, *, alpha: float, signed: bool, intercept: bool, selection: Selection
) -> LogRatio:
    """Return log g, at the bandwidth and ridge with the least held-out loss. Unless ``signed``, θ is clipped at 0."""

    def features(distances: Array, sigma: float) -> Array:
        values = kernel(distances, sigma)
        return np.column_stack([values, np.ones(len(values))]) if intercept else values

    def scores(sigma: float, ridges: list[float]) -> Array:
        numerator, denominator = (features(side, sigma) for side in basis.distances)
        if basis.folds is None:
            return leave_one_out(numerator, denominator, ridges, alpha, signed, selection)
        kernels = Sides(numerator, denominator)
        return leave_folds_out(kernels, basis.folds, len(basis.centers), ridges, alpha, signed, selection)

    sigma, ridge = _select(basis.sigmas, np.atleast_1d(ridges).tolist(), scores)
    numerator, denominator = (
        (features(squared_distances(part, basis.centers), sigma) for part in chunks(side)) for side in samples
    )
    moments = (1 - alpha) * sum(part.T @ part for part in denominator) / len(samples.denominator)
    mean = np.zeros(len(basis.centers) + intercept)
    for part in numerator:
        mean += part.sum(0) / len(samples.numerator)
        if alpha:
            moments += alpha / len(samples.numerator) * (part.T @ part)
    theta = np.asarray(np.linalg.solve(moments + ridge * np.eye(len(mean)), mean), np.float64)
    theta, constant = np.split(theta if signed else theta.clip(0), [len(basis.centers)])
    model = KernelSum(basis.centers, theta, sigma, float(constant.sum()))
    return LogRatio(model, {"sigma": sigma, "ridge": ridge})


def _select(
    sigmas: list[float], ridges: list[float], score: Callable[[float, list[float]], Array]
) -> tuple[float, float]:
    if len(sigmas) == len(ridges) == 1:
        return sigmas[0], ridges[0]
    scores = np.array([score(sigma, ridges) for sigma in sigmas])
    best = np.unravel_index(np.nanargmin(scores), scores.shape)
    return sigmas[best[0]], ridges[best[1]]


def leave_one_out(
    numerator: Array,
    denominator: Array,
    ridges: Sequence[float],
    alpha: float = 0.0,
    signed: bool = False,
    selection: Selection = "squared",
) -> Array:
    """Return the held-out loss for each ridge, from kernel matrices of shape (rows, centers).

    Row i of each sample, k and l, is left out together, for every i that both samples have. With B the ridged moments
    of all rows, the coefficients then solve (B - a kkᵀ - b llᵀ) θ = h. So θ = B⁻¹ (h + c k + d l), where c = a k·θ
    and d = b l·θ are two scalars for each row.
    """
    pairs = min(len(numerator), len(denominator))
    a, b = alpha / (len(numerator) - 1), (1 - alpha) / (len(denominator) - 1)
    moments = b * (denominator.T @ denominator) + (a * (numerator.T @ numerator) if alpha else 0)
    eigenvalues, vectors = np.linalg.eigh(moments)
    inverses = 1 / (eigenvalues.clip(0) + np.asarray(ridges)[:, None])
    total = numerator.sum(0) @ vectors

    def through_inverses(left: Array, right: Array) -> Array:
        """In the moments' eigenbasis every B is diagonal, so one product serves all ridges."""
        return np.asarray((left * right) @ inverses.T)

    scores = np.zeros(len(ridges))
    for block in zip(chunks(numerator[:pairs], 512), chunks(denominator[:pairs], 512), strict=True):
        rotated = Sides(*(side @ vectors for side in block))
        h = (total - rotated.numerator) / (len(numerator) - 1)
        lh, ll = (b * through_inverses(rotated.denominator, other) for other in (h, rotated.denominator))
        if alpha:
            kh, kk, kl = (through_inverses(rotated.numerator, other) for other in (h, *rotated))
            c = a * (kh + kl * lh / (1 - ll)) / (1 - a * kk - a * b * kl**2 / (1 - ll))
            lh += b * kl * c
        d = lh / (1 - ll)
        for index, inverse in enumerate(inverses):
            right_side = rotated.denominator * d[:, index, None]
            right_side += h + rotated.numerator * c[:, index, None] if alpha else h
            theta = right_side @ (vectors * inverse).T
            if not signed:
                np.maximum(theta, 0, out=theta)
            on_numerator, on_denominator = (np.vecdot(theta, side).clip(0) for side in block)
            if selection == "logistic":
                scores[index] += np.sum(np.log1p(1 / on_numerator.clip(ZERO_FLOOR)) + np.log1p(on_denominator))
            else:
                scores[index] += np.sum((alpha * on_numerator**2 + (1 - alpha) * on_denominator**2) / 2 - on_numerator)
    return scores / pairs


def leave_folds_out(
    kernels: Sides, folds: Folds, centers: int, ridges: list[float], alpha: float, signed: bool, selection: Selection
) -> Array:
    """Return the cross-validated loss for each ridge. The first ``centers`` numerator rows are the kernels' centres."""
    fitted = Sides(*(np.empty((len(side), len(ridges))) for side in kernels))
    for fold in range(folds.count):
        inside = [numbers == fold for numbers in folds.numbers]
        usable = np.ones(kernels.numerator.shape[1], bool)
        usable[:centers] = ~inside[0][:centers]  # a held-out row is no centre
        numerator, denominator = (side[np.ix_(~rows, usable)] for side, rows in zip(kernels, inside, strict=True))
        moments = (1 - alpha) / len(denominator) * (denominator.T @ denominator)
        eigenvalues, vectors = np.linalg.eigh(moments + alpha / len(numerator) * (numerator.T @ numerator))
        theta = vectors @ ((numerator.mean(0) @ vectors)[:, None] / (eigenvalues.clip(0)[:, None] + ridges))
        for values, side, rows in zip(fitted, kernels, inside, strict=True):
            values[rows] = (side[np.ix_(rows, usable)] @ (theta if signed else theta.clip(0))).clip(0)
    numerator, denominator = fitted
    if selection == "logistic":
        return np.asarray(np.log1p(1 / numerator.clip(ZERO_FLOOR)).mean(0) + np.log1p(denominator).mean(0))
    return np.asarray((alpha * numerator**2 / 2 - numerator).mean(0) + (1 - alpha) * (denominator**2).mean(0) / 2)
