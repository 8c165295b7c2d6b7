from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from dre_bench.common.sampling import SIMPLE, Sampling
from dre_bench.methods.kernel.gaussian_basis import BASIS_SPACE, HALF_DECADES, Grid, KernelMethod
from dre_bench.methods.kernel.least_squares import Selection, fit_least_squares
from dre_bench.methods.shared.base import LogRatio
from dre_bench.methods.shared.designed import TWO_SAMPLES
from dre_bench.protocol import SearchSpace, Sides, later


@dataclass(frozen=True, kw_only=True)
class ULSIF(KernelMethod):
    """Kernel least squares, tuned by leave-one-out (Kanamori, Hido and Sugiyama 2009)."""

    ridge: Grid = HALF_DECADES
    signed: bool = later(old=False, default=True)  # keep negative coefficients, and clip the ratio at 0 instead
    intercept: bool = later(old=False, default=True)  # without one, the ratio falls to 0 away from the centres
    selection: Selection = later("squared", default="logistic")  # a few rows decide the paper's squared loss

    designed_on = TWO_SAMPLES
    cites: ClassVar[tuple[str, ...]] = ("kanamori2009least",)
    search_space: ClassVar[SearchSpace] = {
        **BASIS_SPACE,
        "ridge": [HALF_DECADES, 0.01, 0.1, 1.0],
        "signed": [True, False],
        "intercept": [True, False],
        "selection": ["logistic", "squared"],
    }

    def fit_scaled(self, samples: Sides, rng: np.random.Generator, sampling: Sampling = SIMPLE) -> LogRatio:
        return fit_least_squares(
            samples,
            self.basis(samples, rng, sampling),
            self.ridge,
            alpha=0.0,
            signed=self.signed,
            intercept=self.intercept,
            selection=self.selection,
        )
