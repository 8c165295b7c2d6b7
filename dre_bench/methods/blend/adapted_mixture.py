"""A mixture fitted to the pooled rows and then adapted to each sample, so that shared errors cancel in the ratio."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from dre_bench.common.classifiers import sizes
from dre_bench.common.sampling import SIMPLE, Sampling
from dre_bench.methods.blend.student_mixture import StudentMixture, products
from dre_bench.methods.shared.base import LogRatio, Scaler, WeightedMethod
from dre_bench.protocol import Array, Count, Sides

_MOST_PRODUCTS = 4_000_000  # of two columns, over all rows
_POOLED_STEPS = 30
_OWN_STEPS = 8
# What the pooled mixture counts for, in each component of a sample's own.
_PRIOR_ROWS = 10
_PRIOR_MEAN_ROWS = 3


@dataclass(frozen=True, kw_only=True)
class AdaptedMixture(WeightedMethod):
    components: Count = 4

    def declines(self, numerator: Array, denominator: Array, *, split: int | None) -> str | None:
        size = numerator.shape[1] + 1
        if min(len(numerator), len(denominator)) < 10 * size * self.components:
            return "It needs ten rows a side for each component and dimension."
        terms = size * (size + 1) // 2
        if (len(numerator) + len(denominator)) * terms > _MOST_PRODUCTS:
            return "It has no room for the products of the columns."
        return None

    def scaler(self, samples: Sides) -> Scaler:
        """Standardise by the median and the quartiles, since heavy tails would inflate a standard deviation."""
        low, center, high = np.quantile(np.concatenate(samples), [0.25, 0.5, 0.75], axis=0)
        spread = (high - low) / 1.35
        deviation = Scaler.of(samples).scale
        return Scaler(center, np.where(spread > 1e-4 * deviation, spread, deviation))

    def fit_scaled(self, samples: Sides, rng: np.random.Generator, sampling: Sampling = SIMPLE) -> LogRatio:
        rows = np.concatenate(samples)
        shares = sampling.shares(samples)
        weights = [share * size for share, size in zip(shares, sizes(samples, sampling.weights), strict=True)]
        terms = products(rows)
        means = rng.choice(rows, self.components, replace=len(rows) < self.components)
        start = StudentMixture.around(means)
        pooled = _fitted(start, terms, np.concatenate(weights), _POOLED_STEPS, prior=lambda now: (_typical(now), 1, 1))

        def adapted(own_terms: Array, own_weights: Array) -> StudentMixture:
            prior = (pooled, _PRIOR_ROWS, _PRIOR_MEAN_ROWS)
            return _fitted(pooled, own_terms, own_weights, _OWN_STEPS, prior=lambda _: prior)

        terms_by_side = np.hsplit(terms, [len(samples.numerator)])
        numerator, denominator = map(adapted, terms_by_side, weights)
        return LogRatio(partial(_log_ratio, numerator, denominator))


def _fitted(
    mixture: StudentMixture,
    terms: Array,
    weights: Array,
    steps: int,
    prior: Callable[[StudentMixture], tuple[StudentMixture, float, float]],
) -> StudentMixture:
    """Run EM from ``mixture``. ``prior`` maps the current mixture to the prior arguments of ``stepped``."""
    for step in range(steps):
        mixture = mixture.stepped(terms, weights, *prior(mixture))
        if step % 4 == 1:  # which costs three steps
            mixture = mixture.with_likeliest_freedom(terms, weights)
    return mixture


def _typical(mixture: StudentMixture) -> StudentMixture:
    """Return the mixture with every component's scatter set to the average variances.

    Used as a prior, it keeps a component from collapsing onto a few rows.
    """
    by_component = mixture.scatters.diagonal(axis1=1, axis2=2)
    variances = np.exp(mixture.shares @ np.log(by_component))
    return replace(mixture, scatters=np.diag(variances)[None])


def _log_ratio(numerator: StudentMixture, denominator: StudentMixture, x: Array) -> Array:
    terms = products(x)
    return numerator.log_density(terms) - denominator.log_density(terms)
