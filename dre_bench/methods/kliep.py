from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from dre_bench.common.holdout import subsample
from dre_bench.common.sampling import SIMPLE, Sampling
from dre_bench.methods.kernel.gaussian_basis import (
    BASIS_SPACE,
    Basis,
    KernelMethod,
    KernelSum,
    kernel,
    squared_distances,
)
from dre_bench.methods.shared.base import LogRatio, chunks
from dre_bench.protocol import Array, FoldCount, SearchSpace, Sides

_MOST_ROWS = 200_000  # the solver holds a (centers, numerator rows) matrix


@dataclass(frozen=True, kw_only=True)
class KLIEP(KernelMethod):
    """Kernel maximum likelihood, tuned by cross-validation (Sugiyama et al. 2007)."""

    folds: FoldCount = 5

    requires: ClassVar[tuple[str, ...]] = ("scipy.optimize",)
    cites: ClassVar[tuple[str, ...]] = ("sugiyama2007direct",)
    search_space: ClassVar[SearchSpace] = BASIS_SPACE

    def fit_scaled(self, samples: Sides, rng: np.random.Generator, sampling: Sampling = SIMPLE) -> LogRatio:
        from dre_bench.methods.kernel.likelihood import mixture_weights

        basis = self.basis(samples, rng, sampling, self.folds)
        sigma = self._select(basis) if len(basis.sigmas) > 1 else basis.sigmas[0]
        kernels = (kernel(squared_distances(part, basis.centers), sigma) for part in chunks(samples.denominator))
        totals = np.sum([part.sum(0) for part in kernels], 0)
        mass = self._mass(totals, len(samples.denominator), sampling)
        numerator = subsample(samples, _MOST_ROWS, rng).numerator
        distances = squared_distances(numerator, basis.centers)
        weights = mixture_weights(_components(distances, mass, sigma))
        return LogRatio(KernelSum(basis.centers, weights / mass, sigma), {"sigma": sigma})

    def _mass(self, totals: Array, rows: int, sampling: Sampling) -> Array:
        """Return each kernel's denominator mean. With the default grid, a kernel covers at least one row, or group.

        Otherwise the likelihood rewards narrow kernels that miss every denominator row, with ratios of 1e10 and more.
        """
        if self.sigma is None:
            least = 1 if sampling.groups is None else rows / len(np.unique(sampling.groups[1]))
            totals = totals.clip(min=least)
        return totals / rows

    def _select(self, basis: Basis) -> float:
        """Narrow the bandwidth while the held-out Nu[log r] improves."""
        from dre_bench.methods.kernel.likelihood import mixture_weights

        numerator, denominator = basis.distances
        centers = len(basis.centers)
        if basis.folds is None:
            folds = min(self.folds, len(numerator), centers)
            numbers = np.arange(len(numerator)) % folds
            sampling = SIMPLE
        else:
            folds = basis.folds.count
            numbers = basis.folds.numbers[0]
            sampling = basis.folds.sampling
        best_sigma = basis.sigmas[0]
        if np.ptp(numbers[:centers]) == 0:  # each fit needs a centre outside its fold
            return best_sigma
        best_score = -np.inf
        starts: list[Array | None] = [None] * folds
        for sigma in basis.sigmas:
            totals = kernel(denominator, sigma).sum(0)
            mass = self._mass(totals, len(denominator), sampling)
            components = _components(numerator, mass, sigma)
            score = -numerator.min(1).sum() / (2 * sigma**2)  # what _components took out
            for fold in range(folds):
                held_out = numbers == fold
                usable = components[~held_out[:centers]]  # a held-out row is no centre
                train = usable.compress(~held_out, axis=1)
                weights = mixture_weights(train, tolerance=1e-3, start=starts[fold])
                starts[fold] = weights
                score += np.log((weights @ usable)[held_out]).sum()
            if score <= best_score:
                break
            best_score, best_sigma = score, sigma
        return best_sigma


def _components(distances: Array, mass: Array, sigma: float) -> Array:
    """Return kernels with denominator mean 1, as (centers, rows), up to a factor per row that averts underflow."""
    beyond_nearest = distances - distances.min(1, keepdims=True)
    components = kernel(beyond_nearest, sigma) / mass
    return np.ascontiguousarray(components.T)
