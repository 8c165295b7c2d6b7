"""The model r(x) = Σ θ_j exp(-|x - c_j|² / 2σ²), and the choice of its centres and bandwidths."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from annotated_types import MinLen

from dre_bench.common.folds import Folds
from dre_bench.common.holdout import subsample_with
from dre_bench.common.sampling import SIMPLE, Sampling
from dre_bench.methods.shared.base import GroupedMethod
from dre_bench.protocol import Array, Count, Positive, SearchSpace, Sides

Grid = Positive | Annotated[tuple[Positive, ...], MinLen(1)]
HALF_DECADES = tuple(10 ** (power / 2) for power in range(-6, 3))  # uLSIF's authors search these, for sigma and ridge
BASIS_SPACE: SearchSpace = {
    "sigma": [None, HALF_DECADES, 1.0, 2.0, 4.0],
    "centers": [30, 100, 300],
    "standardize": [True, False],
}
_LEAST_EXPONENT = -150.0  # products of two kernel values stay clear of the denormals, which are slow
_REACH = 30.0  # a kernel under exp(-30) on every denominator row says nothing of the denominator


def squared_distances(x: Array, centers: Array) -> Array:
    """Return each row's squared distance to each centre, with shape (rows, centers)."""
    origin = centers.mean(0)  # the expansion below cancels badly far from the origin
    x, centers = x - origin, centers - origin
    distances: Array = x @ (-2 * centers.T)
    distances += np.einsum("ij,ij->i", x, x)[:, None]
    distances += np.einsum("ij,ij->i", centers, centers)
    np.maximum(distances, 0, out=distances)
    return distances


def kernel(distances: Array, sigma: float) -> Array:
    values = distances * (-0.5 / sigma**2)
    np.maximum(values, _LEAST_EXPONENT, out=values)
    np.exp(values, out=values)
    return values


@dataclass(frozen=True)
class KernelSum:
    """The logarithm of the model, which stays finite far from every centre. A negative sum is read as 0."""

    centers: Array
    theta: Array
    sigma: float
    intercept: float = 0.0

    def __call__(self, x: Array) -> Array:
        if self.intercept:
            total = kernel(squared_distances(x, self.centers), self.sigma) @ self.theta + self.intercept
            with np.errstate(divide="ignore"):
                return np.asarray(np.log(total.clip(0)))
        used = self.theta != 0
        distances = squared_distances(x, self.centers[used])
        nearest = distances.min(1)
        total = kernel(distances - nearest[:, None], self.sigma) @ self.theta[used]
        with np.errstate(divide="ignore"):
            log_ratio: Array = np.log(total.clip(0)) - nearest / (2 * self.sigma**2)
        return log_ratio


@dataclass(frozen=True)
class Basis:
    """What model selection works on. The centres are the first rows of its shuffled numerator."""

    centers: Array
    distances: Sides  # (rows, centers)
    sigmas: list[float]  # widest first
    folds: Folds | None = None  # of those rows, if they come in groups


@dataclass(frozen=True, kw_only=True)
class KernelMethod(GroupedMethod):
    sigma: Grid | None = None  # None scales a grid to the data
    centers: Count = 100
    selection_rows: Count = 5000  # rows a side for model selection; the final fit uses all

    method_family = "kernel"

    def basis(self, samples: Sides, rng: np.random.Generator, sampling: Sampling = SIMPLE, folds: int = 5) -> Basis:
        chosen, sampling = subsample_with(samples, sampling, max(self.selection_rows, self.centers), rng)
        centers = chosen.numerator[: self.centers]
        distances = Sides(*(squared_distances(side, centers) for side in chosen))
        grid = bandwidths_for(distances) if self.sigma is None else np.atleast_1d(self.sigma)
        nearest = distances.denominator.min()
        sigmas = sorted((float(sigma) for sigma in grid if nearest < 2 * sigma**2 * _REACH), reverse=True)
        if not sigmas:
            raise ValueError(
                f"Every candidate bandwidth fails: the widest is {max(grid):.3g}, but no denominator row is "
                f"within {nearest**0.5:.3g} of a kernel centre. Widen sigma, or leave it unset."
            )
        return Basis(centers, distances, sigmas, folds=Folds.if_grouped(chosen, sampling, rng, folds))


def bandwidths_for(distances: Sides, count: int = 9) -> Array:
    """Return a grid from well under the numerator's own spread to well over the distance between the samples."""
    within = _typical_distance(distances.numerator)
    between = _typical_distance(distances.denominator)
    widest = max(within, between) or 1.0
    narrowest = within or widest
    return np.geomspace(narrowest / 8, 3 * widest, count)


def _typical_distance(squared: Array) -> float:
    """Return the median of the distances that are not 0, or 0 if all are."""
    if not squared.any():
        return 0
    positive = squared[squared > 1e-12 * squared.max()]
    return float(np.sqrt(np.median(positive)))
