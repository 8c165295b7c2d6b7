from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np
from annotated_types import Gt, Interval

from dre_bench.methods.kernel.penalized import PenalizedKernelMethod, Terms
from dre_bench.protocol import Array, SearchSpace, Sides


@dataclass(frozen=True, kw_only=True)
class KMM(PenalizedKernelMethod):
    """Kernel mean matching, with a ridge on the weights that extends them to new rows (Huang et al. 2006).

    The weights w minimise the squared distance between the denominator's weighted mean of the kernel features φ and the
    numerator's mean of them, plus ridge times the mean of w². They lie within the bounds and have a mean of 1. It is
    the dual problem that is solved, in which w = clip(1 + s) for a score s that is linear in φ.
    """

    lower_bound: Annotated[float, Interval(ge=0, lt=1)] = 0.0
    upper_bound: Annotated[float, Gt(1)] = 1000.0

    cites: ClassVar[tuple[str, ...]] = ("huang2006correcting",)
    search_space: ClassVar[SearchSpace] = {
        **PenalizedKernelMethod.search_space,
        "lower_bound": [0.0, 0.02, 0.1],
        "upper_bound": [10.0, 100.0, 1000.0],
    }

    def terms(self, scores: Sides) -> tuple[Terms, Terms]:
        ones = np.ones(len(scores.numerator))
        numerator = Terms(value=-scores.numerator, slope=-ones, curvature=np.zeros_like(ones))
        free = 1 + scores.denominator
        weights = free.clip(self.lower_bound, self.upper_bound)
        is_within_bounds = weights == free
        denominator = Terms(
            value=weights * (free - weights / 2), slope=weights, curvature=is_within_bounds.astype(np.float64)
        )
        return numerator, denominator

    def link(self, scores: Array) -> Array:
        weights = (1 + scores).clip(self.lower_bound, self.upper_bound)
        with np.errstate(divide="ignore"):
            return np.asarray(np.log(weights))
