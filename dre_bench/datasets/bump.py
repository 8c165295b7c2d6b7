from dataclasses import dataclass

import numpy as np

from dre_bench.datasets.shared.distributions import Gamma, Mixture
from dre_bench.datasets.shared.synthetic import Synthetic

_PEAK_CENTER = 2.0
_PEAK_WIDTH = 0.05  # its standard deviation
_PEAK_SHARE = 0.25


@dataclass(frozen=True, kw_only=True)
class Bump(Synthetic):
    """A narrow peak on a falling background, over a background that falls more slowly, in one column."""

    def distributions(self) -> tuple[Mixture, Gamma]:
        shape = (_PEAK_CENTER / _PEAK_WIDTH) ** 2
        peak = _gamma(shape, mean=_PEAK_CENTER)  # nearly normal, but never below 0, where the denominator has no rows
        # With equal backgrounds most rows would have one ratio, and that number alone would score well.
        background = _gamma(1, mean=0.5)
        return Mixture([peak, background], np.array([_PEAK_SHARE, 1 - _PEAK_SHARE])), _gamma(1, mean=1)


def _gamma(shape: float, *, mean: float) -> Gamma:
    return Gamma(shape=np.array([shape], np.float64), scale=np.array([mean / shape]))
