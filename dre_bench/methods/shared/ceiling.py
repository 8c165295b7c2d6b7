"""An upper bound on a fitted log ratio, because most models grow without limit away from their training rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from dre_bench.common.fitting import log_ratio_of
from dre_bench.common.sampling import Sampling
from dre_bench.protocol import Array, Fitted, Sides


def ceiling_of(numerator_log_ratio: Array, groups: np.ndarray | None = None) -> float:
    """Return a bound as far above the highest values as those are above the median, passing over up to 5 wild ones.

    Where the true ratio is large the numerator has rows, so its own values show how large that can be. With
    ``groups``, each counts by its highest value, because all the rows of one group are wild together.
    """
    is_finite = np.isfinite(numerator_log_ratio)
    finite = numerator_log_ratio[is_finite]
    if len(finite) == 0:
        return np.inf
    rising = np.sort(finite)
    tops = rising
    if groups is not None:
        falling = np.argsort(-finite)
        _, first_of_each = np.unique(groups[is_finite][falling], return_index=True)
        tops = np.sort(finite[falling[first_of_each]])
    wild = min(5, len(tops) // 100 + 1, len(tops) // 4)
    high = tops[-1 - wild]
    median = rising[len(rising) // 2]
    return float(max(2 * high - median, 0))  # a ratio with a mean of 1 must reach 1


def ceiling_of_both(log_ratio: Sides, sampling: Sampling) -> float:
    """Return the higher of the two samples' ceilings, which lowers only the outliers of both."""
    return max(map(ceiling_of, log_ratio, sampling.groups or (None, None)))


@dataclass(frozen=True)
class Blend:
    """A weighted sum of fitted log ratios, up to a ceiling."""

    members: list[tuple[float, Fitted]]
    ceiling: float = np.inf

    @classmethod
    def mean(cls, models: Sequence[Fitted]) -> Self:
        return cls([(1 / len(models), model) for model in models])

    def __call__(self, x: Array) -> Array:
        total = np.zeros(len(x))
        for share, model in self.members:
            total += share * log_ratio_of(model, x)
        return np.minimum(total, self.ceiling)
