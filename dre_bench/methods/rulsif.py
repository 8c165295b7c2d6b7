from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, ClassVar

import numpy as np
from annotated_types import Interval

from dre_bench.common.sampling import SIMPLE, Sampling
from dre_bench.methods.kernel.gaussian_basis import HALF_DECADES, Grid, KernelMethod
from dre_bench.methods.kernel.least_squares import fit_least_squares
from dre_bench.methods.shared.base import LogRatio
from dre_bench.methods.ulsif import ULSIF
from dre_bench.protocol import Array, SearchSpace, Sides


@dataclass(frozen=True, kw_only=True)
class RuLSIF(KernelMethod):
    """Kernel least squares on the bounded ratio g = r / (αr + 1 - α), turned back into r (Yamada et al. 2011)."""

    alpha: Annotated[float, Interval(ge=0, lt=1)] = 0.5
    ridge: Grid = HALF_DECADES
    signed: bool = True  # keep negative coefficients, as the authors' code does
    intercept: bool = True

    cites: ClassVar[tuple[str, ...]] = ("yamada2011relative",)
    search_space: ClassVar[SearchSpace] = {
        **{name: values for name, values in ULSIF.search_space.items() if name != "selection"},
        "alpha": [0.01, 0.1, 0.5],
    }

    def fit_scaled(self, samples: Sides, rng: np.random.Generator, sampling: Sampling = SIMPLE) -> LogRatio:
        relative = fit_least_squares(
            samples,
            self.basis(samples, rng, sampling),
            self.ridge,
            alpha=self.alpha,
            signed=self.signed,
            intercept=self.intercept,
            selection="squared",
        )
        least_divisor = len(samples.denominator) ** -0.5
        return replace(relative, function=partial(_plain_ratio, relative.function, self.alpha, least_divisor))


def _plain_ratio(relative: Callable[[Array], Array], alpha: float, least_divisor: float, x: Array) -> Array:
    """Return log r, for r = (1 - α) g / (1 - αg). A fitted g may pass 1 / α, where r would be infinite."""
    log_g = relative(x)
    divisor = np.maximum(1 - alpha * np.exp(log_g), least_divisor)
    return np.asarray(np.log1p(-alpha) + log_g - np.log(divisor))
