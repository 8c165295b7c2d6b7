"""Penalised logistic regression along a path of penalties, each fit starting from the one before.

All folds are solved together, as the columns of one matrix, so that a step is two matrix products.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import Bounds, minimize
from scipy.special import expit

from dre_bench.protocol import Array, Sides

_DENSE_STEPS = 200


@dataclass(frozen=True)
class Problem:
    """Several logistic regressions on the same rows, each with its own weights.

    Coefficients have shape (columns + 1, fits). The last row is the intercept, which is never penalised.
    """

    rows: Array
    signs: Array  # (rows, 1): -1 in the numerator, and 1 in the denominator
    weights: Array  # (rows, fits), with 0 where a fit holds a row out

    def logits(self, coefficients: Array) -> Array:
        return np.asarray((coefficients[:-1].T @ self.rows.T).T + coefficients[-1])

    def start(self) -> Array:
        """Return coefficients to start from: slopes of 0, and each fit's log prior odds as its intercept."""
        numerator, denominator = self._sizes
        slopes = np.zeros((self.rows.shape[1], len(numerator)))
        return np.vstack([slopes, np.log(numerator / denominator)])

    def fisher_information(self) -> Array:
        """Return each fit's information about a standardised column's slope, if the samples do not differ."""
        numerator, denominator = self._sizes
        return 1 / (1 / numerator + 1 / denominator)

    @cached_property
    def _sizes(self) -> Sides:
        signs = self.signs[:, 0]
        return Sides(numerator=self.weights[signs == -1].sum(0), denominator=self.weights[signs == 1].sum(0))

    def refitted(self, ridges: Array, start: Array) -> Array:
        """Refit each fit's non-zero slopes with a ridge penalty alone, and leave the others at 0."""
        coefficients = start.copy()
        for fit, picked in enumerate(start[:-1].T != 0):
            if picked.any():
                terms = np.append(picked, values=True)  # with the intercept
                fewer = Problem(self.rows[:, picked], self.signs, self.weights[:, [fit]])
                refit = fewer.dense(ridges[[fit]], start[terms, fit, None])
                coefficients[terms, fit] = refit[:, 0]
        return coefficients

    def dense(self, ridges: Array, start: Array) -> Array:
        """Minimise the loss plus ridge |β|² / 2, from the coefficients ``start``.

        Steps are scaled along the rows' principal axes, so that collinear columns do not slow the search.
        """
        variances, axes = self._principal_axes
        slope_scales = 1 / np.sqrt(variances[:, None] / 4 + ridges)
        intercept_scale = 2 / np.sqrt(self.weights.sum(0))
        scales = np.vstack([slope_scales, intercept_scale])

        def coefficients_at(point: Array) -> Array:
            rotated = scales * point
            return np.vstack([axes @ rotated[:-1], rotated[-1]])

        def objective(point: Array) -> tuple[float, Array]:
            coefficients = coefficients_at(point)
            loss, gradient = self._loss(coefficients)
            gradient[:-1] += ridges * coefficients[:-1]
            penalty = np.sum(ridges * coefficients[:-1] ** 2) / 2
            rotated_gradient = np.vstack([axes.T @ gradient[:-1], gradient[-1]])
            return loss + penalty, scales * rotated_gradient

        point = np.vstack([axes.T @ start[:-1], start[-1]]) / scales
        return coefficients_at(_minimum(objective, point, lowest=-np.inf, steps=_DENSE_STEPS))

    def sparse(self, lassos: Array, start: Array, steps: int) -> Array:
        """Minimise the loss plus lasso |β|₁, by writing β as the difference of two non-negative vectors."""
        scale = 2 / np.sqrt(self.weights.sum(0))  # in standard errors of one standardised column

        def coefficients_at(point: Array) -> Array:
            rises, falls = np.split(scale * point[:-1], 2)
            return np.vstack([rises - falls, scale * point[-1]])

        def objective(point: Array) -> tuple[float, Array]:
            loss, gradient = self._loss(coefficients_at(point))
            penalty = np.sum(lassos * scale * point[:-1])
            by_rises = lassos + gradient[:-1]
            by_falls = lassos - gradient[:-1]
            return loss + penalty, scale * np.vstack([by_rises, by_falls, gradient[-1]])

        slopes, intercept = start[:-1], start[-1]
        point = np.vstack([slopes.clip(0), (-slopes).clip(0), intercept]) / scale
        lowest = np.zeros_like(point)
        lowest[-1] = -np.inf
        return coefficients_at(_minimum(objective, point, lowest.ravel(), steps))

    def _loss(self, coefficients: Array) -> tuple[float, Array]:
        """Return the weighted logistic loss, summed over all fits, and its gradient."""
        margins = self.signs * self.logits(coefficients)
        residuals = self.weights * self.signs * expit(margins)
        softplus = margins.clip(0) + np.log1p(np.exp(-np.abs(margins)))
        loss = float(np.sum(self.weights * softplus))
        by_slopes = (residuals.T @ self.rows).T
        return loss, np.vstack([by_slopes, residuals.sum(0)])

    @cached_property
    def _principal_axes(self) -> tuple[Array, Array]:
        """The weighted sum of squares along each of the rows' principal axes, and those axes.

        Only axes within the span of the rows are needed, since a ridge penalty keeps the slopes there.
        """
        if self.rows.shape[1] > len(self.rows):
            _, roots, axes = np.linalg.svd(self.rows, full_matrices=False)
            return roots**2 * self.weights.mean(), axes.T
        variances, axes = np.linalg.eigh(self.rows.T @ self.rows)
        return variances.clip(0) * self.weights.mean(), axes


def _minimum(
    objective: Callable[[Array], tuple[float, Array]], start: Array, lowest: Array | float, steps: int
) -> Array:
    def flat(point: Array) -> tuple[float, Array]:
        loss, gradient = objective(point.reshape(start.shape))
        return loss, gradient.ravel()

    options = {"maxiter": steps, "gtol": 3e-3, "ftol": 0, "maxcor": 5}  # the gradient is in standard errors
    bounds = Bounds(lowest, np.inf) if np.ndim(lowest) else None
    found = minimize(flat, start.ravel(), jac=True, method="L-BFGS-B", bounds=bounds, options=options)  # type: ignore[call-overload]
    return np.asarray(found.x.reshape(start.shape))
