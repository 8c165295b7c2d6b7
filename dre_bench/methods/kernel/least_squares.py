"""uLSIF's closed-form leave-one-out score."""

from collections.abc import Sequence

import numpy as np

from dre_bench.protocol import Array


def leave_one_out(numerator: Array, denominator: Array, ridges: Sequence[float]) -> Array:
    """Return De[r²]/2 - Nu[r] for each ridge, from kernel matrices of shape (rows, centers).

    Row i of each sample is left out together, for every i that both samples have. With sums H and h
    over all rows and B = H + ridge (n_de - 1) I, the Sherman-Morrison formula gives the coefficients
    without row i as a multiple of B⁻¹ (h - k_nu + c k_de), where c is a scalar for each row.
    """
    numerator_rows, denominator_rows = len(numerator), len(denominator)
    pairs = min(numerator_rows, denominator_rows)
    eigenvalues, vectors = np.linalg.eigh(denominator.T @ denominator)
    inverses = 1 / (eigenvalues.clip(0) + (denominator_rows - 1) * np.asarray(ridges)[:, None])

    # In H's eigenbasis every B is diagonal, so one product gives c for all ridges.
    others = (numerator.sum(0) - numerator[:pairs]) @ vectors
    left_out = denominator[:pairs] @ vectors
    corrections = (left_out * others) @ inverses.T / (1 - np.square(left_out) @ inverses.T)

    scale = (denominator_rows - 1) / (numerator_rows - 1)
    scores = np.empty(len(ridges))
    right_side, theta = np.empty_like(others), np.empty_like(others)
    for index, inverse in enumerate(inverses):
        np.multiply(left_out, corrections[:, index, None], out=right_side)
        right_side += others
        np.matmul(right_side, (vectors * (scale * inverse)).T, out=theta)
        np.maximum(theta, 0, out=theta)
        on_numerator, on_denominator = (np.vecdot(theta, side[:pairs]) for side in (numerator, denominator))
        scores[index] = np.mean(on_denominator**2) / 2 - on_numerator.mean()
    return scores
