"""The fit of uLSIF and RuLSIF, which minimise α Nu[g²]/2 + (1 - α) De[g²]/2 - Nu[g]. At α = 0, g is the ratio."""

from collections.abc import Callable, Iterator, Sequence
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
        kernels = Sides(*(features(side, sigma) for side in basis.distances))
        if basis.folds is None:
            return leave_one_out(
                kernels.numerator, kernels.denominator, ridges, alpha=alpha, signed=signed, selection=selection
            )
        return leave_folds_out(kernels, basis.folds, centers, ridges, alpha=alpha, signed=signed, selection=selection)

    def features_in_chunks(rows: Array, sigma: float) -> Iterator[Array]:
        for part in chunks(rows):
            yield features(squared_distances(part, basis.centers), sigma)

    centers = len(basis.centers)
    sigma, ridge = _select(basis.sigmas, np.atleast_1d(ridges).tolist(), scores)
    products = sum(part.T @ part for part in features_in_chunks(samples.denominator, sigma))
    moments = (1 - alpha) * products / len(samples.denominator)
    mean = np.zeros(centers + 1 if intercept else centers)
    for part in features_in_chunks(samples.numerator, sigma):
        mean += part.sum(0) / len(samples.numerator)
        if alpha:
            moments += alpha / len(samples.numerator) * (part.T @ part)
    ridged = moments + ridge * np.eye(len(mean))
    theta = np.asarray(np.linalg.solve(ridged, mean), np.float64)
    if not signed:
        theta = theta.clip(0)
    constant = float(theta[centers]) if intercept else 0.0
    model = KernelSum(basis.centers, theta[:centers], sigma, intercept=constant)
    return LogRatio(model, {"sigma": sigma, "ridge": ridge})


def _select(
    sigmas: list[float], ridges: list[float], score: Callable[[float, list[float]], Array]
) -> tuple[float, float]:
    if len(sigmas) == len(ridges) == 1:
        return sigmas[0], ridges[0]
    scores = np.array([score(sigma, ridges) for sigma in sigmas])
    row, column = np.unravel_index(np.nanargmin(scores), scores.shape)
    return sigmas[row], ridges[column]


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
    a = alpha / (len(numerator) - 1)
    b = (1 - alpha) / (len(denominator) - 1)
    moments = b * (denominator.T @ denominator)
    if alpha:
        moments += a * (numerator.T @ numerator)
    eigenvalues, vectors = np.linalg.eigh(moments)
    inverses = 1 / (eigenvalues.clip(0) + np.asarray(ridges)[:, None])
    total = numerator.sum(0) @ vectors

    def through_inverses(left: Array, right: Array) -> Array:
        """Return leftᵀ B⁻¹ right for each row and ridge. In the eigenbasis every B is diagonal, so one product does."""
        return np.asarray((left * right) @ inverses.T)

    scores = np.zeros(len(ridges))
    for block in zip(chunks(numerator[:pairs], 512), chunks(denominator[:pairs], 512), strict=True):
        rotated = Sides(*(side @ vectors for side in block))
        h = (total - rotated.numerator) / (len(numerator) - 1)
        lh = b * through_inverses(rotated.denominator, h)
        ll = b * through_inverses(rotated.denominator, rotated.denominator)
        if alpha:
            kh = through_inverses(rotated.numerator, h)
            kk = through_inverses(rotated.numerator, rotated.numerator)
            kl = through_inverses(rotated.numerator, rotated.denominator)
            divisor = 1 - a * kk - a * b * kl**2 / (1 - ll)
            c = a * (kh + kl * lh / (1 - ll)) / divisor
            lh += b * kl * c
        d = lh / (1 - ll)
        for index, inverse in enumerate(inverses):
            right_side = rotated.denominator * d[:, index, None]
            if alpha:
                right_side += h + rotated.numerator * c[:, index, None]
            else:
                right_side += h
            theta = right_side @ (vectors * inverse).T
            if not signed:
                np.maximum(theta, 0, out=theta)
            on_numerator, on_denominator = (np.vecdot(theta, side).clip(0) for side in block)
            if selection == "logistic":
                losses = np.log1p(1 / on_numerator.clip(ZERO_FLOOR)) + np.log1p(on_denominator)
            else:
                losses = (alpha * on_numerator**2 + (1 - alpha) * on_denominator**2) / 2 - on_numerator
            scores[index] += np.sum(losses)
    return scores / pairs


def leave_folds_out(
    kernels: Sides, folds: Folds, centers: int, ridges: list[float], *, alpha: float, signed: bool, selection: Selection
) -> Array:
    """Return the cross-validated loss for each ridge. The first ``centers`` numerator rows are the kernels' centres."""
    fitted = Sides(*(np.empty((len(side), len(ridges))) for side in kernels))
    for fold in range(folds.count):
        inside = [numbers == fold for numbers in folds.numbers]
        usable = np.ones(kernels.numerator.shape[1], bool)
        usable[:centers] = ~inside[0][:centers]  # a held-out row is no centre
        numerator, denominator = (side[np.ix_(~rows, usable)] for side, rows in zip(kernels, inside, strict=True))
        moments = (1 - alpha) / len(denominator) * (denominator.T @ denominator)
        moments += alpha / len(numerator) * (numerator.T @ numerator)
        eigenvalues, vectors = np.linalg.eigh(moments)
        rotated_mean = numerator.mean(0) @ vectors
        ridged = eigenvalues.clip(0)[:, None] + ridges
        theta = vectors @ (rotated_mean[:, None] / ridged)  # a column for each ridge
        if not signed:
            theta = theta.clip(0)
        for values, side, rows in zip(fitted, kernels, inside, strict=True):
            held_out = side[np.ix_(rows, usable)]
            values[rows] = (held_out @ theta).clip(0)
    numerator, denominator = fitted
    if selection == "logistic":
        numerator_loss = np.log1p(1 / numerator.clip(ZERO_FLOOR)).mean(0)
        denominator_loss = np.log1p(denominator).mean(0)
    else:
        numerator_loss = (alpha * numerator**2 / 2 - numerator).mean(0)
        denominator_loss = (1 - alpha) * (denominator**2).mean(0) / 2
    return np.asarray(numerator_loss + denominator_loss)
