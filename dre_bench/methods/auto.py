from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from dre_bench.common.cross_fitting import CrossFit, cross_fit_all
from dre_bench.common.fitting import log_ratio_of, mapping_of, objection
from dre_bench.common.folds import Folds
from dre_bench.common.holdout import subsample_with
from dre_bench.common.sampling import SIMPLE, Sampling
from dre_bench.methods.blend.candidates import CANDIDATES, MOST_ROWS, Candidate, affordable, affordable_rows
from dre_bench.methods.blend.shares import blend
from dre_bench.methods.shared.base import LogRatio, WeightedMethod, draw_seed
from dre_bench.methods.shared.ceiling import Blend, ceiling_of
from dre_bench.protocol import Count, Fitted, FoldCount, Sides, Traits, later
from dre_bench.released.candidates import FIRST_CANDIDATES


@dataclass(frozen=True, kw_only=True)
class Auto(WeightedMethod):
    """A blend of fast methods, chosen by cross-validated logistic loss; 1 everywhere if none helps."""

    folds: FoldCount = 4
    most_rows: Count = MOST_ROWS  # a side; larger samples are subsampled
    bounded: bool = later(False, default=True)  # no ratio far above those of the numerator's own rows
    thrifty: bool = later(False, default=True)  # lighten or leave out what the samples' shape makes dear
    extended: bool = later(False, default=True)  # more candidates, whose shares may add up to over 1

    requires: ClassVar[tuple[str, ...]] = ("torch", "sklearn.ensemble", "sklearn.linear_model")

    @property
    def traits(self) -> Traits:
        return replace(Traits.read(self), cross_fits=type(self).fit is Auto.fit)

    @property
    def parts(self) -> list[Any]:
        return [candidate.method for candidate in self._offered.values()]

    @property
    def _offered(self) -> dict[str, Candidate]:
        return CANDIDATES if self.extended else FIRST_CANDIDATES

    def candidates(self, samples: Sides, sampling: Sampling = SIMPLE) -> dict[str, Any]:
        methods = (
            affordable(self._offered, samples) if self.thrifty else dict(zip(self._offered, self.parts, strict=True))
        )
        return {name: method for name, method in methods.items() if not objection(method, samples, sampling)}

    def fit_scaled(self, samples: Sides, rng: np.random.Generator, sampling: Sampling = SIMPLE) -> LogRatio:
        if min(map(len, samples)) < 2 * self.folds:
            raise ValueError(f"auto needs at least {2 * self.folds} rows a side.")
        samples, sampling = subsample_with(samples, sampling, self._row_limit(samples), rng)
        models = self._blends(Folds.up_to(samples, self.folds, rng, sampling), rng)
        # The folds' own models are averaged: they are the ones that were judged, and averaging steadies them.
        return LogRatio(Blend.mean(models), mapping_of(models[0], "details"))

    def cross_fit(self, folds: Folds, rng: np.random.Generator) -> CrossFit:
        """The candidates are cross-fitted anyway, and doing so again within each fold would multiply the cost."""
        models = self._blends(folds.thinned(self._row_limit(folds.samples), rng), rng)
        held_out = [
            Sides(*(log_ratio_of(model, side) for side in folds.inside(fold))) for fold, model in enumerate(models)
        ]
        return CrossFit(models, held_out)

    def _row_limit(self, samples: Sides) -> int:
        return affordable_rows(samples.numerator.shape[1], self.most_rows) if self.thrifty else self.most_rows

    def _blends(self, folds: Folds, rng: np.random.Generator) -> list[Fitted]:
        """For each fold, the blend of the models that never saw it. All folds have the same shares."""
        seeds = [draw_seed(rng) for _ in range(folds.count)]
        fits = cross_fit_all(self.candidates(folds.samples, folds.sampling), folds, seeds)
        held_out, ceilings = {}, {}
        for name, fit in fits.items():
            scores = folds.join(fit.held_out)
            if np.isfinite(np.hstack(scores)).all():
                # Each candidate is judged with its ceiling, or one wild row would rule out the best of them.
                ceilings[name] = ceiling_of(scores.numerator) if self.bounded else np.inf
                held_out[name] = Sides(*(side.clip(max=ceilings[name]) for side in scores))
        shares = blend(held_out, folds.sampling, stretch=self.extended)
        chosen = {**shares, "constant": 1 - sum(shares.values())}
        details = {name: round(share, 3) for name, share in chosen.items() if share > 5e-4}

        def member(name: str, fold: int) -> LogRatio:
            return LogRatio(Blend([(1.0, fits[name].models[fold])], ceilings[name]))

        return [
            LogRatio(Blend([(share, member(name, fold)) for name, share in shares.items()]), details)
            for fold in range(folds.count)
        ]
