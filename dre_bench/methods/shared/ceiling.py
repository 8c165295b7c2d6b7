"""An upper bound on a fitted log ratio, because most models grow without limit away from their training rows."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from dre_bench.common.fitting import log_ratio_of
from dre_bench.protocol import Array, Fitted


def ceiling_of(numerator_log_ratio: Array) -> float:
    """As far above the highest values as those are above the median, passing over up to 5 that may be wild.

    Where the true ratio is large the numerator has rows, so its own values show how large that can be.
    """
    finite = np.sort(numerator_log_ratio[np.isfinite(numerator_log_ratio)])
    if len(finite) == 0:
        return np.inf
    median, high = finite[len(finite) // 2], finite[-1 - min(5, len(finite) // 100 + 1, len(finite) // 4)]
    return float(max(2 * high - median, 0))  # a ratio with a mean of 1 must reach 1


@dataclass(frozen=True)
class Blend:
    """A weighted sum of fitted log ratios, up to a ceiling."""

    members: list[tuple[float, Fitted]]
    ceiling: float = np.inf

    @classmethod
    def mean(cls, models: Sequence[Fitted]) -> Self:
        return cls([(1 / len(models), model) for model in models])

    def __call__(self, x: Array) -> Array:
        total = sum((share * log_ratio_of(model, x) for share, model in self.members), np.zeros(len(x)))
        return np.minimum(total, self.ceiling)
