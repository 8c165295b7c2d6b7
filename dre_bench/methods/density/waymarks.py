"""The intermediate samples of telescoping ratio estimation (TRE), and quadratic classifiers between them.

Waymarks are samples that lead from the numerator to the denominator. A bridge joins two neighbouring waymarks, and
its head is the classifier that tells them apart.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Self

import numpy as np

from dre_bench.methods.density.quadratic_softmax import QuadraticSoftmax
from dre_bench.protocol import Array, Sides

_POWERS = (1.0, 2.0, 4.0, 7.0)  # the first and the last are TRE's own
_SHORT_ENOUGH = 0.5  # a Bhattacharyya distance; that of two normals two standard deviations apart
_MOST_BRIDGES = 64  # bounds the cost
_RIDGE = 0.01  # it only gives separable waymarks an optimum
_TOLERANCE = 1e-4


def shares_of(bridges: int, power: float) -> Array:
    """Return the coefficient of the denominator's row in each waymark, rising from 0 to 1."""
    return np.asarray(np.linspace(0, 1, bridges + 1) ** power, np.float64)


def waymarks(paired: Sides, shares: Array) -> Iterator[Array]:
    return (np.sqrt(1 - share**2) * paired.numerator + share * paired.denominator for share in shares)


def power_for(samples: Sides, bridges: int) -> float:
    """Return the least power of the spacing that makes every bridge short, or else the longest one shortest."""

    def longest(power: float) -> float:
        lengths = _lengths(samples, shares_of(bridges, power))
        return max(float(lengths.max()), _SHORT_ENOUGH)

    return min(_POWERS, key=longest)


def shortened(samples: Sides, bridges: int, power: float) -> Array:
    """Return the waymarks' shares, after halving the longest bridge until all are short or there are 64.

    A head cannot be estimated well between waymarks that hardly overlap.
    """
    places = np.linspace(0, 1, bridges + 1)
    while len(places) <= _MOST_BRIDGES:
        lengths = _lengths(samples, places**power)
        if not lengths.max() > _SHORT_ENOUGH:
            break
        longest = int(lengths.argmax())
        middle = places[longest : longest + 2].mean()
        places = np.insert(places, longest + 1, middle)
    return np.asarray(places**power, np.float64)


def _lengths(samples: Sides, shares: Array) -> Array:
    """Return each bridge's Bhattacharyya distance, taking its ends as normal with independent columns."""
    shares = shares[:, None]
    means = np.sqrt(1 - shares**2) * samples.numerator.mean(0) + shares * samples.denominator.mean(0)
    variances = (1 - shares**2) * samples.numerator.var(0) + shares**2 * samples.denominator.var(0) + 1e-20
    near, far = variances[:-1], variances[1:]
    from_means = np.diff(means, axis=0) ** 2 / (near + far)
    from_variances = np.log((near + far) ** 2 / (4 * near * far))
    lengths = from_means + from_variances
    return np.asarray(lengths.sum(1) / 4, np.float64)


@dataclass(frozen=True)
class QuadraticHeads:
    """A quadratic classifier for each bridge. Like a network, it maps rows to logits of shape (rows, bridges)."""

    heads: list[QuadraticSoftmax]

    @classmethod
    def fit(cls, paired: Sides, shares: Array) -> Self:
        bridges = pairwise(waymarks(paired, shares))
        return cls([QuadraticSoftmax.start(ends).fitted(ends, _RIDGE, _TOLERANCE) for ends in bridges])

    def __call__(self, x: Array) -> Array:
        return np.column_stack([np.subtract(*head.logits(x)) for head in self.heads])
