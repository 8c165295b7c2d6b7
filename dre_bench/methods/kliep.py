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
        mass = self._mass(np.sum([part.sum(0) for part in kernels], 0), len(samples.denominator), sampling)
        distances = squared_distances(subsample(samples, _MOST_ROWS, rng).numerator, basis.centers)
        weights = mixture_weights(_components(distances, mass, sigma))
        return LogRatio(KernelSum(basis.centers, weights / mass, sigma), {"sigma": sigma})

    def _mass(self, totals: Array, rows: int, sampling: Sampling) -> Array:
        """Each kernel's denominator mean. With the default grid, a kernel covers at least one row, or group.

        Otherwise the likelihood rewards narrow kernels that miss every denominator row, with ratios of 1e10 and more.
        """
        least = 1 if sampling.groups is None else rows / len(np.unique(sampling.groups[1]))
        return (totals.clip(min=least) if self.sigma is None else totals) / rows

    def _select(self, basis: Basis) -> float:
        """Narrow the bandwidth while the held-out Nu[log r] improves."""
        from dre_bench.methods.kernel.likelihood import mixture_weights

        numerator, denominator = basis.distances
        folds = min(self.folds, len(numerator), len(basis.centers))
        numbers, sampling = np.arange(len(numerator)) % folds, SIMPLE
        if basis.folds is not None:
            numbers, sampling = basis.folds.numbers[0], basis.folds.sampling
            folds = basis.folds.count if np.ptp(numbers[: len(basis.centers)]) else 1  # each fit needs a centre
        starts: list[Array | None] = [None] * folds
        best_score, best_sigma = -np.inf, basis.sigmas[0]
        for sigma in basis.sigmas if folds > 1 else ():
            mass = self._mass(kernel(denominator, sigma).sum(0), len(denominator), sampling)
            components = _components(numerator, mass, sigma)
            score = -numerator.min(1).sum() / (2 * sigma**2)  # what _components took out
            for fold in range(folds):
                held_out = numbers == fold
                usable = components[~held_out[: len(basis.centers)]]  # a held-out row is no centre
                starts[fold] = weights = mixture_weights(usable.compress(~held_out, 1), 1e-3, starts[fold])
                score += np.log((weights @ usable)[held_out]).sum()
            if score <= best_score:
                break
            best_score, best_sigma = score, sigma
        return best_sigma


def _components(distances: Array, mass: Array, sigma: float) -> Array:
    """Kernels with denominator mean 1, as (centers, rows), up to a factor for each row that averts underflow."""
    return np.ascontiguousarray((kernel(distances - distances.min(1, keepdims=True), sigma) / mass).T)
