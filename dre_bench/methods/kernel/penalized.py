"""Minimising Nu[f(s)] + De[g(s)] + ridge |β|²/2 for convex f and g, where s = b + β·φ(x) and φ are kernel features."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np

from dre_bench.common.folds import Folds
from dre_bench.common.holdout import logistic_losses, mean_and_error, subsample_with
from dre_bench.common.sampling import SIMPLE, Sampling
from dre_bench.methods.kernel.gaussian_basis import BASIS_SPACE, Grid, bandwidths_for, kernel, squared_distances
from dre_bench.methods.shared.base import GroupedMethod, LogRatio, chunks
from dre_bench.methods.shared.linear import has_turned
from dre_bench.protocol import Array, Count, SearchSpace, Sides

_BLOCK = 1024  # rows


class Terms(NamedTuple):
    """Each row's loss, and its first two derivatives by the row's score."""

    value: Array
    slope: Array
    curvature: Array


class Features:
    """Nyström features, whose products are the kernel within the span of the centres. The last is the constant 1."""

    def __init__(self, centers: Array, sigma: float) -> None:
        self.centers = centers
        self.sigma = sigma
        eigenvalues, vectors = np.linalg.eigh(kernel(squared_distances(centers, centers), sigma))
        kept = eigenvalues > 1e-9 * eigenvalues[-1]
        self.projection = vectors[:, kept] / np.sqrt(eigenvalues[kept])

    def __call__(self, x: Array) -> Array:
        features = np.ones((len(x), self.projection.shape[1] + 1))
        for rows, out in zip(chunks(x, _BLOCK), chunks(features, _BLOCK), strict=True):
            out[:, :-1] = kernel(squared_distances(rows, self.centers), self.sigma) @ self.projection
        return features


@dataclass(frozen=True, kw_only=True)
class PenalizedKernelMethod(GroupedMethod):
    sigma: Grid | None = None  # None scales a grid to the data
    ridge: Grid = tuple(10.0**-power for power in range(8))
    centers: Count = 100  # drawn from both samples
    selection_rows: Count = 2000  # rows a side for model selection; the final fit uses all

    method_family: ClassVar[str] = "kernel"
    search_space: ClassVar[SearchSpace] = {**BASIS_SPACE, "sigma": [None, 1.0, 2.0, 4.0], "centers": [100, 300, 600]}

    @abstractmethod
    def terms(self, scores: Sides) -> tuple[Terms, Terms]:
        """Return f on the numerator's scores, and g on the denominator's."""

    @abstractmethod
    def link(self, scores: Array) -> Array:
        """Convert scores to log ratios. A score of 0 must give 0, which is where a large ridge leads."""

    def fit_scaled(self, samples: Sides, rng: np.random.Generator, sampling: Sampling = SIMPLE) -> LogRatio:
        chosen, sampling = subsample_with(samples, sampling, max(self.selection_rows, self.centers), rng)
        from_both = np.concatenate([side[: self.centers] for side in chosen])
        centers = rng.permutation(from_both)[: self.centers]
        folds = Folds.if_grouped(chosen, sampling, rng)
        candidates = self._candidates(chosen, centers, folds)
        _, sigma, ridge, start = min(candidates, key=lambda candidate: candidate[0])
        features = Features(centers, sigma)
        coefficients, _ = self._solve(Sides(*map(features, samples)), ridge, start)
        return LogRatio(partial(_predict, features, coefficients, self.link), {"sigma": sigma, "ridge": ridge})

    def _candidates(
        self, samples: Sides, centers: Array, folds: Folds | None
    ) -> Iterator[tuple[float, float, float, Array]]:
        """Yield each fit's held-out loss, bandwidth, ridge and coefficients.

        For each bandwidth, the ridge is weakened until the loss has risen twice.
        """
        sigmas: Grid | Array | None = self.sigma
        if sigmas is None:
            distances = Sides(*(squared_distances(side, centers) for side in samples))
            sigmas = bandwidths_for(distances, count=6)
        ridges = sorted(np.atleast_1d(self.ridge).tolist(), reverse=True)
        for sigma in np.atleast_1d(sigmas).tolist():
            features = Sides(*map(Features(centers, sigma), samples))
            coefficients = np.zeros(features.numerator.shape[1])
            by_fold = [coefficients] * folds.count if folds else []
            losses: list[float] = []
            for ridge in ridges:
                coefficients, hessian = self._solve(features, ridge, coefficients, tolerance=1e-5)
                if folds is None:
                    held_out = self.left_out_scores(features, coefficients, hessian)
                else:
                    held_out, by_fold = self._cross_validated(features, folds, ridge, by_fold)
                log_ratios = Sides(*map(self.link, held_out))
                loss, _ = mean_and_error(logistic_losses(log_ratios))
                losses.append(loss)
                yield loss, sigma, ridge, coefficients
                if has_turned(losses):
                    break

    def _cross_validated(
        self, features: Sides, folds: Folds, ridge: float, starts: list[Array]
    ) -> tuple[Sides, list[Array]]:
        """Return each row's score from the fit that lacks its fold, and the coefficients of those fits."""
        scores = []
        fits = []
        for (train, test), start in zip(folds.over(features), starts, strict=True):
            coefficients, _ = self._solve(train, ridge, start, tolerance=1e-5)
            fits.append(coefficients)
            scores.append(_scores(test, coefficients))
        return folds.join(scores), fits

    def left_out_scores(self, features: Sides, coefficients: Array, hessian: Array) -> Sides:
        """Return each row's score after one Newton step of the fit that lacks that row."""
        scores = _scores(features, coefficients)
        inverse = np.linalg.inv(hessian)
        left_out = []
        for side, score, terms in zip(features, scores, self.terms(scores), strict=True):
            leverage = np.vecdot(side @ inverse, side) / len(side)
            divisor = np.maximum(1 - terms.curvature * leverage, 1e-9)
            left_out.append(score + terms.slope * leverage / divisor)
        return Sides(*left_out)

    def _solve(self, features: Sides, ridge: float, start: Array, tolerance: float = 1e-13) -> tuple[Array, Array]:
        """Take damped Newton steps. Return the coefficients, and the Hessian that the last step used."""
        penalty = np.append(np.full(len(start) - 1, ridge), 1e-10)  # b is free, but the Hessian must have an inverse

        def evaluate(coefficients: Array) -> tuple[float, tuple[Terms, Terms]]:
            terms = self.terms(_scores(features, coefficients))
            loss = sum(side.value.mean() for side in terms)
            return loss + penalty @ coefficients**2 / 2, terms

        coefficients = start
        loss, terms = evaluate(start)
        for _ in range(100):
            gradient = penalty * coefficients
            hessian = np.diag(penalty)
            for side, (_, slope, curvature) in zip(features, terms, strict=True):
                gradient += slope @ side / len(side)
                hessian += _weighted_moments(side, curvature)
            step = np.linalg.solve(hessian, gradient)
            last_loss = loss
            loss, terms = evaluate(coefficients - step)
            while loss > last_loss and gradient @ step > tolerance:
                step /= 2
                loss, terms = evaluate(coefficients - step)
            coefficients = coefficients - step
            if gradient @ step <= tolerance:
                break
        return coefficients, hessian


def _scores(features: Sides, coefficients: Array) -> Sides:
    return Sides(*(side @ coefficients for side in features))


def _weighted_moments(features: Array, weights: Array) -> Array | float:
    roots = np.sqrt(weights / len(weights))
    blocks = zip(chunks(features, _BLOCK), chunks(roots, _BLOCK), strict=True)
    scaled = (block * root[:, None] for block, root in blocks if root.any())
    return sum(block.T @ block for block in scaled)


def _predict(features: Features, coefficients: Array, link: Callable[[Array], Array], x: Array) -> Array:
    return link(features(x) @ coefficients)
