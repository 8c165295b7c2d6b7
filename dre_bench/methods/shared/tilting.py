"""Exponential tilting: the least change to a ratio, in KL, that gives the denominator the numerator's means."""

from dataclasses import dataclass

import numpy as np

from dre_bench.methods.shared.base import chunks
from dre_bench.protocol import Array, Sides

_MOST_STEPS = 80
_EXACT = 1e-8  # standard deviations


@dataclass(frozen=True)
class Tilt:
    """A linear term to add to the log ratio."""

    slopes: Array
    intercept: float
    gaps: Array  # what is left of each column's difference in means
    exact: bool
    free_slopes: float = np.nan  # the ridge regression's effective degrees of freedom

    def __call__(self, x: Array) -> Array:
        return x @ self.slopes + self.intercept


def tilt(
    samples: Sides, shares: Sides, start: Array | float = 0.0, ridge: float = 0.0, ceiling: float = np.inf
) -> Tilt:
    """Find the linear term that, added to the log ratios ``start``, makes the weighted means of the samples agree.

    Newton's method minimises the denominator's mean of exp(start + a + β·(x - m)), less a, plus ridge |β|² / 2, where m
    is the numerator's mean. The columns should be standardised, and ``shares`` holds each row's share of its sample.

    Above ``ceiling`` the exponential continues as a line, so the means are matched by log ratios that are capped there.
    """
    target = shares.numerator @ samples.numerator
    terms = np.ones((len(samples.denominator), len(target) + 1))
    np.subtract(samples.denominator, target, out=terms[:, 1:])
    wanted = np.zeros(terms.shape[1])  # the terms' weighted sums: a mass of 1, and no gap in any mean
    wanted[0] = 1
    penalty = ridge * (1 - wanted)

    def evaluate(point: Array) -> tuple[float, Array, np.ndarray]:
        """Return the loss, each row's mass, and whether each row is under the ceiling."""
        log_ratio = start + terms @ point
        with np.errstate(over="ignore", invalid="ignore"):
            mass = shares.denominator * np.exp(np.minimum(log_ratio, ceiling))
            excess = np.maximum(log_ratio - ceiling, 0)
            loss = mass @ (1 + excess) - point[0] + penalty @ point**2 / 2
        return float(loss), mass, log_ratio < ceiling

    def hessian(mass: Array) -> Array:
        total: Array = np.diag(penalty + 1e-12)
        for part, weights in zip(chunks(terms), chunks(mass), strict=True):
            total += (part.T * weights) @ part
        return total

    point = np.zeros(terms.shape[1])
    point[0] = -np.logaddexp.reduce(start + np.log(shares.denominator))
    loss, mass, free = evaluate(point)
    for _ in range(_MOST_STEPS):
        gradient = mass @ terms - wanted + penalty * point
        if np.abs(gradient).max() < 1e-13:
            break
        step = np.linalg.solve(hessian(mass * free), gradient)
        trials = (point - step / 2**halvings for halvings in range(60))
        better = next((trial for trial in trials if evaluate(trial)[0] <= loss + 1e-14), None)
        if better is None:
            break
        point = better
        loss, mass, free = evaluate(point)
        if ridge == 0 and (terms[:, 1:] @ point[1:]).max() < -1:
            break  # a plane parts the target from every row, so no weights reach it
    gaps = mass @ terms - wanted
    shrunk = penalty @ np.linalg.inv(hessian(mass * free)).diagonal() if ridge else 0.0
    slopes = point[1:]
    return Tilt(
        slopes=slopes,
        intercept=float(point[0] - target @ slopes),
        gaps=gaps[1:],
        exact=bool(np.abs(gaps).max() < _EXACT),
        free_slopes=float(len(target) - shrunk),
    )
