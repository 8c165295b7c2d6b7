"""KLIEP's optimisation, which is a maximum-likelihood fit of mixture weights."""

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtrs
from scipy.optimize import nnls

from dre_bench.protocol import Array


def mixture_weights(components: Array, tolerance: float = 1e-7, start: Array | None = None) -> Array:
    """Maximise mean(log(weights @ components)) over the simplex, for positive components of shape (centers, rows).

    Newton's method runs only on the weights that are positive or would gain from rising. The largest gradient, less 1,
    bounds the distance from the optimum, and the search ends when that is under ``tolerance``.
    """
    count, rows = components.shape
    weights = np.full(count, 1 / count)
    # Newton's method recovers slowly from a start that leaves some row almost unexplained.
    if start is not None and start.any() and (start @ components > 1e-3 * (weights @ components)).all():
        weights = start / start.sum()
    else:
        for _ in range(5):
            weights *= components @ (1 / (weights @ components)) / rows  # EM
    mixture = weights @ components
    for _ in range(200):
        gradient = components @ (1 / mixture) / rows
        if gradient.max() - 1 < tolerance:
            break
        working = np.flatnonzero((weights > 0) | (gradient > 1))
        used = components[working]
        target = _newton_target(used / mixture, gradient[working], weights[working])
        target_mixture = target @ used
        score = np.log(mixture).mean()
        step = 1.0
        while True:
            trial = (1 - step) * mixture + step * target_mixture
            if (trial > 0.01 * mixture).all() and np.log(trial).mean() >= score:
                break
            step /= 2
            if step < 1e-9:  # at the optimum, to rounding
                return weights
        weights[working] = (1 - step) * weights[working] + step * target
        mixture = trial
    return weights


def _newton_target(scaled: Array, gradient: Array, weights: Array) -> Array:
    """Minimise the quadratic model of sum(w) - mean(log(w @ components)) over w ≥ 0, and rescale."""
    hessian = scaled @ scaled.T / scaled.shape[1]
    # Wide kernels are nearly collinear. Damping toward the present weights does not move the optimum.
    damping = 1e-10 * (1 + hessian.diagonal())
    factor, _ = dpotrf(hessian + np.diag(damping))  # Cholesky's, which turns the model into a least-squares problem
    linear_term = 2 * gradient - 1 + damping * weights
    right_side, _ = dtrtrs(factor, linear_term, trans=1)
    target: Array = nnls(factor, right_side, maxiter=10_000)[0]
    return target / float(target.sum())
