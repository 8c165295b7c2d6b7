from dataclasses import dataclass
from functools import partial
from typing import Annotated, ClassVar, Literal

import numpy as np
from annotated_types import Ge

from dre_bench.common.sampling import SIMPLE, Sampling
from dre_bench.methods.shared.base import LogRatio, WeightedMethod
from dre_bench.methods.shared.linear import expand
from dre_bench.methods.shared.tilting import Tilt, tilt
from dre_bench.protocol import Array, SearchSpace, Sides

_FALLBACK_RIDGE = 0.01


@dataclass(frozen=True, kw_only=True)
class Entropy(WeightedMethod):
    """Entropy balancing: the most even weights that match the numerator's means (Hainmueller 2012)."""

    degree: Literal[1, 2] = 1  # 2 matches squares too, and for up to 16 columns all products
    ridge: Annotated[float, Ge(0)] = 0.0  # 0 matches exactly; where no weights can, it becomes 0.01

    in_sample: ClassVar[bool] = True  # the balance holds on the rows that it was fitted to
    method_family = "moment matching"
    cites = ("hainmueller2012entropy",)
    search_space: ClassVar[SearchSpace] = {"degree": [1, 2], "ridge": [0.0, 1e-4, 1e-3, 1e-2, 0.1, 1.0]}

    def fit_scaled(self, samples: Sides, rng: np.random.Generator, sampling: Sampling = SIMPLE) -> LogRatio:
        features = Sides(*(expand(side, self.degree) for side in samples))
        shares = sampling.shares(samples)
        ridge = self.ridge
        found = tilt(features, shares, ridge=ridge)
        if ridge == 0 and not found.exact:
            ridge = _FALLBACK_RIDGE
            found = tilt(features, shares, ridge=ridge)
        return LogRatio(partial(_predict, found, self.degree), {"ridge": ridge, "balanced": found.exact})


def _predict(found: Tilt, degree: int, x: Array) -> Array:
    return found(expand(x, degree))
