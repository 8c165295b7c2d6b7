"""A mixture of Student's t distributions that share their degrees of freedom, fitted by EM."""

from dataclasses import dataclass, replace
from math import lgamma
from typing import Self

import numpy as np

from dre_bench.protocol import Array

_FREEDOMS = (1.0, 2.0, 3.0, 5.0, 8.0, 15.0, 40.0, 1000.0)
_FLOOR = 1e-3  # added to each variance, or a component would collapse onto one value of a discrete column


def products(x: Array) -> Array:
    """Return the products of all pairs of columns, a column of ones included, with shape (terms, rows).

    The distances and the moments that EM needs are linear in these.
    """
    columns = np.vstack([x.T, np.ones(len(x))])
    first, second = np.triu_indices(len(columns))
    return np.asarray(columns[first] * columns[second])


@dataclass(frozen=True)
class StudentMixture:
    shares: Array  # (components,)
    means: Array  # (components, columns)
    scatters: Array  # (components, columns, columns)
    freedom: float

    @classmethod
    def around(cls, means: Array) -> Self:
        """Return a mixture with these means for EM to start from, on columns of unit spread."""
        count, columns = means.shape
        scatters = np.tile(np.eye(columns) * count ** (-2 / columns), (count, 1, 1))
        return cls(shares=np.full(count, 1 / count), means=means, scatters=scatters, freedom=15.0)

    def log_density(self, terms: Array) -> Array:
        return self._log_density_at(self._distances(terms))

    def with_likeliest_freedom(self, terms: Array, weights: Array) -> Self:
        """Return the mixture with the likeliest degrees of freedom, of its own and the two next on the grid."""
        distances = self._distances(terms)
        place = _FREEDOMS.index(self.freedom)
        nearby = _FREEDOMS[max(place - 1, 0) : place + 2]
        options = [replace(self, freedom=freedom) for freedom in nearby]
        return max(options, key=lambda option: weights @ option._log_density_at(distances))

    def stepped(self, terms: Array, weights: Array, prior: Self, prior_rows: float, prior_mean_rows: float) -> Self:
        """Return the mixture after one step of EM, shrunk toward the matching components of ``prior``.

        The prior counts as ``prior_rows`` rows for each scatter matrix, and as ``prior_mean_rows`` for each mean.
        """
        columns = self.means.shape[1]
        distances = self._distances(terms)
        posteriors, _ = _normalized(self._log_joint(distances))
        members = posteriors * weights
        moments = np.zeros((len(self.shares), columns + 1, columns + 1))
        first, second = np.triu_indices(columns + 1)
        pulls = members * (self.freedom + columns) / (self.freedom + distances)  # far rows count for less
        moments[:, first, second] = moments[:, second, first] = pulls @ terms.T
        squares = moments[:, :-1, :-1]
        sums = moments[:, -1, :-1]
        totals = moments[:, -1:, -1]
        means = (sums + prior_mean_rows * prior.means) / (totals + prior_mean_rows)
        about_means = squares - _outer(sums, means) - _outer(means, sums - totals * means)
        scatters = (about_means + prior_rows * prior.scatters) / (totals[..., None] + prior_rows)
        counts = members.sum(1) + prior_mean_rows * len(self.shares) * prior.shares
        return replace(self, shares=counts / counts.sum(), means=means, scatters=scatters + _FLOOR * np.eye(columns))

    def _distances(self, terms: Array) -> Array:
        """Return the squared Mahalanobis distances, with shape (components, rows)."""
        count, columns = self.means.shape
        identities = np.tile(np.eye(columns), (count, 1, 1))
        centering = np.concatenate([identities, -self.means[..., None]], axis=2)
        forms = centering.mT @ np.linalg.solve(self.scatters, centering)
        first, second = np.triu_indices(columns + 1)
        # A term off the diagonal stands for two entries of the form.
        coefficients = forms[:, first, second] * np.where(first == second, 1, 2)
        return np.asarray((coefficients @ terms).clip(0))

    def _log_density_at(self, distances: Array) -> Array:
        _, log_density = _normalized(self._log_joint(distances))
        return log_density

    def _log_joint(self, distances: Array) -> Array:
        columns = self.means.shape[1]
        power = (self.freedom + columns) / 2
        constant = lgamma(power) - lgamma(self.freedom / 2) - columns / 2 * np.log(np.pi * self.freedom)
        _, log_determinants = np.linalg.slogdet(self.scatters)
        offsets = constant + np.log(self.shares) - log_determinants / 2
        return np.asarray(offsets[:, None] - power * np.log(1 + distances / self.freedom))


def _outer(left: Array, right: Array) -> Array:
    return left[:, :, None] * right[:, None]


def _normalized(log_joint: Array) -> tuple[Array, Array]:
    """Return each row's posterior probabilities of the components, and its log density."""
    top = log_joint.max(0)
    chances = np.exp((log_joint - top).clip(-100))  # clear of the denormals, which are slow
    totals = chances.sum(0)
    return chances / totals, top + np.log(totals)
