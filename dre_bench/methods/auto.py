from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from dre_bench.common.cross_fitting import Folds, cross_fit_all
from dre_bench.common.holdout import subsample_with
from dre_bench.common.sampling import SIMPLE, Sampling, takes
from dre_bench.methods.boosting import Boosting
from dre_bench.methods.density.adapted_mixture import AdaptedMixture
from dre_bench.methods.density.few_directions import FewDirections
from dre_bench.methods.gan import GAN
from dre_bench.methods.gaussian import Gaussian
from dre_bench.methods.kliep import KLIEP
from dre_bench.methods.logistic import Logistic
from dre_bench.methods.shared.base import LogRatio, ScaledMethod, Scaler, WeightedMethod
from dre_bench.methods.shared.blending import blend
from dre_bench.methods.shared.ceiling import Blend, ceiling_of
from dre_bench.methods.shared.classifier import draw_seed
from dre_bench.methods.shared.normal_scores import NormalScores
from dre_bench.protocol import Array, Count, FoldCount, Sides, later


class _OnNormalScores(FewDirections):
    def scaler(self, samples: Sides) -> Scaler:
        return NormalScores.of(samples)


_CANDIDATES: dict[str, Any] = {
    "logistic": Logistic(penalty="l1", folds=3),
    "quadratic logistic": Logistic(penalty="l1", degree=2, folds=3),
    "gaussian": Gaussian(),
    "kliep": KLIEP(folds=3, selection_rows=2000),
    "boosting": Boosting(),
    "gan": GAN(epochs=100, patience=10, learning_rate=2e-3, averaging=0.95),
}
_EXTENDED: dict[str, Any] = {
    "few directions": FewDirections(),
    "few directions on normal scores": _OnNormalScores(),
    **{f"mixture of {count}": AdaptedMixture(components=count) for count in (1, 4, 8, 16, 32)},
    **{name: method for name, method in _CANDIDATES.items() if name != "kliep"},
    "quadratic logistic": Logistic(penalty="l1", degree=2, folds=3, relaxed=True),
}
_MOST_PRODUCTS = 4_000_000  # of two columns, over all rows, which a mixture holds
_LARGE_ROWS, _LARGE_CELLS, _MOST_CELLS = 20_000, 500_000, 12_000_000  # of both samples together
_LIGHTER: dict[str, dict[str, Any]] = {
    "logistic": {"selection_rows": 4000},
    "quadratic logistic": {"selection_rows": 4000},
    "boosting": {"learning_rate": 0.25, "rounds": 120, "patience": 5},
    "gan": {"batch_size": 512, "epochs": 40, "patience": 5, "learning_rate": 4e-3, "averaging": 0.9},
}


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
        return _EXTENDED if self.extended else _CANDIDATES

    def row_limit(self, columns: int) -> int:
        return min(self.most_rows, max(_MOST_CELLS // (2 * columns), 1000)) if self.thrifty else self.most_rows

    def candidates(self, samples: Sides, weighted: bool) -> dict[str, Any]:
        kept = {name: x for name, x in self._offered.items() if not weighted or takes(x, "sample_weights")}
        kept = {name: x for name, x in kept.items() if not isinstance(x, AdaptedMixture) or _suits(x, samples)}
        if not self.thrifty:
            return kept
        columns = samples.numerator.shape[1]
        cells = columns * sum(map(len, samples))
        too_dear = {"gan": cells > _LARGE_CELLS, "gaussian": columns > 400, "quadratic logistic": cells > 4_000_000}
        too_dear["few directions"] = too_dear["few directions on normal scores"] = too_dear["gaussian"]
        too_dear["mixture of 8"] = too_dear["mixture of 32"] = sum(map(len, samples)) >= _LARGE_ROWS
        changes = _LIGHTER if cells > _LARGE_CELLS or sum(map(len, samples)) > _LARGE_ROWS else {}
        return {name: replace(x, **changes.get(name, {})) for name, x in kept.items() if not too_dear.get(name)}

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


def _suits(mixture: AdaptedMixture, samples: Sides) -> bool:
    """Whether each component has ten rows a side for each of its dimensions, and the products are few enough."""
    size = samples.numerator.shape[1] + 1
    products = sum(map(len, samples)) * size * (size + 1) // 2
    return min(map(len, samples)) >= 10 * size * mixture.components and products <= _MOST_PRODUCTS


def _weighted_sum(members: list[tuple[float, Any]], x: Array) -> Array:
    """Pickles of release 0.1 name this function."""
    return sum((share * model.log_ratio(x) for share, model in members), np.zeros(len(x)))
