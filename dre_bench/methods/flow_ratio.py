from dataclasses import dataclass
from functools import partial
from typing import Any, ClassVar, Literal

import numpy as np

from dre_bench.common.folds import Folds
from dre_bench.common.sampling import SIMPLE, Sampling
from dre_bench.methods.neural.settings import Schedule, Widths
from dre_bench.methods.shared.base import GroupedMethod, LogRatio, Scaler, draw_seed, own_scalers
from dre_bench.methods.shared.ties import DensityMethod
from dre_bench.protocol import Array, Count, Positive, SearchSpace, Sides, later


@dataclass(frozen=True, kw_only=True)
class FlowRatio(GroupedMethod, DensityMethod):
    """Two densities from one normalising flow that is conditioned on the sample. Needs zuko."""

    transform: Literal["affine", "spline"] = "affine"  # in one column, an affine flow is a Gaussian
    transforms: Count = 3
    hidden: Widths = (64, 64)
    learning_rate: Positive = 2e-3
    batch_size: Count = 256
    epochs: Count = 200
    patience: Count = 8
    schedule: Schedule = later("constant")  # cosine decays the learning rate to 0 over `epochs`
    max_gradient_norm: Positive | None = later(10.0)  # clipped by default, so that one outlier cannot undo the fit

    requires: ClassVar[tuple[str, ...]] = ("torch", "zuko")
    method_family = "density"
    cites: ClassVar[tuple[str, ...]] = ("papamakarios2017masked",)
    search_space: ClassVar[SearchSpace] = {
        "transform": ["affine", "spline"],
        "transforms": [1, 3, 5, 8],
        "hidden": [(32,), (100,), (64, 64)],
        "learning_rate": [3e-4, 1e-3, 3e-3],
    }

    def fit_scaled(self, samples: Sides, rng: np.random.Generator, sampling: Sampling = SIMPLE) -> LogRatio:
        from dre_bench.methods.density.conditional_flow import TrainedFlow, new_flow, train

        varies = np.ptp(np.concatenate(samples), axis=0) > 0  # a constant column has no density
        if not varies.any():
            varies[:] = True
        scalers = own_scalers([side[:, varies] for side in samples])
        scaled = Sides(*(scaler(side[:, varies]) for scaler, side in zip(scalers, samples, strict=True)))
        columns = int(varies.sum())
        is_spline = self.transform == "spline"
        recipe = (columns, is_spline, self.transforms, self.hidden, draw_seed(rng))
        flow = new_flow(*recipe)
        parts = Folds.up_to(scaled, 5, rng, sampling).split(0)
        epoch = train(flow, parts, self, rng)
        trained = TrainedFlow.of(flow, recipe)
        return LogRatio(partial(_log_ratio, trained, varies, scalers), {"epoch": epoch})


def _log_ratio(flow: Any, varies: np.ndarray, scalers: list[Scaler], x: Array) -> Array:
    from dre_bench.methods.density.conditional_flow import log_density

    numerator, denominator = (
        log_density(flow, side, scaler(x[:, varies])) - np.log(scaler.scale).sum()
        for side, scaler in enumerate(scalers)
    )
    return np.asarray(numerator - denominator)
