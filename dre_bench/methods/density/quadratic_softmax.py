"""Multinomial logistic regression with quadratic logits, without ever forming the matrix of all products of columns."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dre_bench.methods.shared.base import Scaler, chunks, own_scalers
from dre_bench.protocol import Array


@dataclass(frozen=True)
class QuadraticSoftmax:
    """Class k's logit is Σᵢⱼ Aᵢⱼ (uᵢuⱼ - δᵢⱼ) + b, where u is the row, whitened for that class, with a 1 appended.

    The last term of that sum is always 0, so b is stored in its place in A. Any quadratic can be written in this form.
    The whitening and the δ only make the optimiser converge sooner.
    """

    maps: Array  # (classes, columns + 1, columns + 1): from a row with a 1 appended to u
    forms: Array  # A, of the same shape

    @classmethod
    def start(cls, classes: Sequence[Array]) -> Self:
        """Return the model that fits a normal distribution to each class, as a start for the convex search."""
        maps = np.array([_whitening(rows, scaler) for rows, scaler in zip(classes, own_scalers(classes), strict=True)])
        forms = np.tile(-np.eye(maps.shape[1]) / 2, (len(maps), 1, 1))
        forms[:, -1, -1] = np.linalg.slogdet(maps).logabsdet
        return cls(maps, forms)

    def logits(self, x: Array) -> Array:
        """Return the logits, with shape (classes, rows)."""
        return _logits(self._plain_forms(), _with_ones(x))

    def loss(self, classes: Sequence[Array]) -> tuple[float, Array]:
        """Return the cross-entropy, with the same weight on every class, and its gradient by ``forms``."""
        plain = self._plain_forms()
        loss = 0.0
        gradient = np.zeros_like(self.forms)
        for label, rows in enumerate(classes):
            weight = 1 / (len(rows) * len(classes))
            for part in map(_with_ones, chunks(rows, 1024)):
                logits = _logits(plain, part)
                logits -= logits.max(0)
                chances = np.exp(logits.clip(-100))  # clear of the denormals, which are slow
                totals = chances.sum(0)
                loss += weight * (np.log(totals) - logits[label]).sum()
                # The rows' own class loses what the others gain. BLAS takes half the time over a product with itself.
                for other in set(range(len(classes))) - {label}:
                    scaled = part * np.sqrt(chances[other] * (weight / totals))
                    moments = scaled @ scaled.T
                    gradient[other] += moments
                    gradient[label] -= moments
        gradient = self.maps @ gradient @ self.maps.mT
        columns = self.forms.shape[1] - 1
        gradient[:, :-1, :-1] -= gradient[:, -1:, -1:] * np.eye(columns)
        return loss, gradient

    def fitted(self, classes: Sequence[Array], ridge: float, tolerance: float) -> Self:
        """Return the model that minimises the loss summed over rows plus ridge |A|² / 2. b is not penalised."""
        from scipy.optimize import minimize

        rows = sum(map(len, classes))
        penalty = np.full(self.forms.shape, ridge / rows)
        penalty[:, -1, -1] = 0

        def objective(flat: Array) -> tuple[float, Array]:
            forms = flat.reshape(self.forms.shape)
            loss, gradient = replace(self, forms=forms).loss(classes)
            loss += float(np.sum(penalty * forms**2)) / 2
            gradient += penalty * forms
            return loss, gradient.ravel()

        # Sampling error alone moves the loss by about coefficients / rows, so a far smaller gain means nothing.
        gain = tolerance * min(1, self.forms.size / rows)
        found = minimize(
            objective,
            self.forms.ravel(),
            jac=True,
            method="L-BFGS-B",
            options={"ftol": gain, "gtol": 0, "maxiter": 300},
        )
        return replace(self, forms=found.x.reshape(self.forms.shape))

    def _plain_forms(self) -> Array:
        """Return the quadratic forms in terms of the unwhitened row, with a 1 appended."""
        plain = self.maps.mT @ self.forms @ self.maps
        plain[:, -1, -1] -= np.linalg.trace(self.forms[:, :-1, :-1])
        return plain


def _whitening(rows: Array, scaler: Scaler) -> Array:
    count, columns = rows.shape
    scaled = scaler(rows)
    # As many imagined independent rows as there are columns keep the correlations invertible.
    correlations = (scaled.T @ scaled + columns * np.eye(columns)) / (count + columns)
    matrix = np.eye(columns + 1)
    matrix[:-1, :-1] = np.linalg.inv(np.linalg.cholesky(correlations)) / scaler.scale
    matrix[:-1, -1] = -matrix[:-1, :-1] @ scaler.center
    return matrix


def _with_ones(x: Array) -> Array:
    """Transpose the rows and append a row of ones, which gives shape (columns + 1, rows)."""
    return np.vstack([x.T, np.ones(len(x))])


def _logits(forms: Array, columns: Array) -> Array:
    return np.asarray(np.einsum("kir,ir->kr", forms @ columns, columns))
