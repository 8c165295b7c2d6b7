from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from dre_bench.common.cross_fitting import Folds, cross_fit_all
from dre_bench.common.holdout import subsample_with
from dre_bench.common.sampling import SIMPLE, Sampling, takes
from dre_bench.methods.blend.candidates import BASIC, EXTENDED, affordable, suits
from dre_bench.methods.blend.shares import blend
from dre_bench.methods.shared.base import LogRatio, ScaledMethod, WeightedMethod
from dre_bench.methods.shared.ceiling import Blend, ceiling_of
from dre_bench.methods.shared.classifier import draw_seed
from dre_bench.protocol import Array, Count, FoldCount, Sides, later

_MOST_CELLS = 12_000_000  # of both samples together


@dataclass(frozen=True, kw_only=True)
class Auto(WeightedMethod):
    """A blend of fast methods, chosen by cross-validated logistic loss; 1 everywhere if none helps."""

    folds: FoldCount = 4
    most_rows: Count = 20_000  # a side; larger samples are subsampled
    bounded: bool = later(False, default=True)  # no ratio far above those of the numerator's own rows
    thrifty: bool = later(False, default=True)  # lighten or leave out what the samples' shape makes dear
    extended: bool = later(False, default=True)  # more candidates, whose shares may add up to over 1

    requires: ClassVar[tuple[str, ...]] = ("torch", "sklearn.ensemble", "sklearn.linear_model")

    @property
    def parts(self) -> list[ScaledMethod]:
        return list(self._offered.values())

    @property
    def _offered(self) -> dict[str, Any]:
        return EXTENDED if self.extended else BASIC

    def row_limit(self, columns: int) -> int:
        return min(self.most_rows, max(_MOST_CELLS // (2 * columns), 1000)) if self.thrifty else self.most_rows

    def candidates(self, samples: Sides, weighted: bool) -> dict[str, Any]:
        kept = {name: x for name, x in self._offered.items() if not weighted or takes(x, "sample_weights")}
        kept = {name: x for name, x in kept.items() if suits(x, samples)}
        return affordable(kept, samples, self.extended) if self.thrifty else kept

    def fit_scaled(self, samples: Sides, rng: np.random.Generator, sampling: Sampling = SIMPLE) -> LogRatio:
        if min(map(len, samples)) < 2 * self.folds:
            raise ValueError(f"auto needs at least {2 * self.folds} rows a side.")
        samples, sampling = subsample_with(samples, sampling, self.row_limit(samples.numerator.shape[1]), rng)
        models = self.fit_folds(Folds.up_to(samples, self.folds, rng, sampling), rng)
        # The folds' own models are averaged: they are the ones that were judged, and averaging steadies them.
        return LogRatio(Blend([(1 / len(models), model) for model in models]), models[0].details)

    def fit_folds(
        self, folds: Folds, rng: np.random.Generator, threads: int = 1, tick: Callable[[], object] = lambda: None
    ) -> list[LogRatio]:
        """For each fold, the blend of the models that never saw it. All folds have the same shares."""
        seeds = [draw_seed(rng) for _ in range(folds.count)]
        candidates = self.candidates(folds.samples, folds.sampling.weights is not None)
        fits = cross_fit_all(candidates, folds, seeds, threads, tick)
        held_out = {name: folds.join(fit.held_out) for name, fit in fits.items()}
        held_out = {name: sides for name, sides in held_out.items() if np.isfinite(np.hstack(sides)).all()}
        # Each candidate is judged with its ceiling, or one wild row would rule out the best of them.
        ceilings = {name: ceiling_of(sides.numerator) if self.bounded else np.inf for name, sides in held_out.items()}
        capped = {name: Sides(*(side.clip(max=ceilings[name]) for side in sides)) for name, sides in held_out.items()}
        shares = blend(capped, folds.sampling, stretch=self.extended)
        chosen = {**shares, "constant": 1 - sum(shares.values())}
        details = {name: round(share, 3) for name, share in chosen.items() if share > 5e-4}

        def member(name: str, fold: int) -> LogRatio:
            return LogRatio(Blend([(1.0, fits[name].models[fold])], ceilings[name]))

        members = ([(share, member(name, fold)) for name, share in shares.items()] for fold in range(folds.count))
        return [LogRatio(Blend(list(parts)), details) for parts in members]


def _weighted_sum(members: list[tuple[float, Any]], x: Array) -> Array:
    """Pickles of release 0.1 name this function."""
    return sum((share * model.log_ratio(x) for share, model in members), np.zeros(len(x)))
