from dataclasses import dataclass
from functools import partial
from typing import Annotated, ClassVar, Literal

import numpy as np
from annotated_types import Ge

from dre_bench.common.folds import Folds
from dre_bench.common.holdout import subsample_with
from dre_bench.common.sampling import SIMPLE, Sampling
from dre_bench.methods.density.quadratic_softmax import QuadraticSoftmax
from dre_bench.methods.kernel.gaussian_basis import Grid
from dre_bench.methods.shared.base import GroupedMethod, LogRatio, Scaler
from dre_bench.methods.shared.designed import FAR_APART
from dre_bench.methods.shared.ties import DensityMethod
from dre_bench.protocol import Array, Positive, SearchSpace, Sides


@dataclass(frozen=True, kw_only=True)
class MDRE(GroupedMethod, DensityMethod):
    """One quadratic softmax over both samples and auxiliary classes that overlap them (Srivastava et al. 2023)."""

    mixtures: Annotated[int, Ge(0)] = 3  # auxiliary classes that lie between the samples
    mixing: Literal["spherical", "linear"] = "spherical"  # linear mixtures are narrower than the samples
    wide: Literal["normal", "cauchy", "none"] = "normal"  # one more auxiliary class, which covers both samples
    ridge: Grid = (1e4, 1e3, 100.0, 10.0, 1.0, 0.1, 0.01)  # against the summed loss, so it fades as the rows grow
    selection_rows: Annotated[int, Ge(2)] = 5000  # rows a side for choosing the ridge; the final fit uses all
    tolerance: Positive = 1e-4  # a search ends when a step gains less than this times coefficients / rows

    requires: ClassVar[tuple[str, ...]] = ("scipy.optimize",)
    method_family = "bridge"
    designed_on = FAR_APART
    cites: ClassVar[tuple[str, ...]] = ("srivastava2023estimating",)
    search_space: ClassVar[SearchSpace] = {
        "mixtures": [0, 1, 3, 5, 9],
        "mixing": ["spherical", "linear"],
        "wide": ["normal", "cauchy", "none"],
        "ridge": [ridge, 100.0, 1.0, 0.01],
    }

    def fit_scaled(self, samples: Sides, rng: np.random.Generator, sampling: Sampling = SIMPLE) -> LogRatio:
        chosen, chosen_sampling = subsample_with(samples, sampling, self.selection_rows, rng)
        ridge, start = self._select(chosen, chosen_sampling, rng)
        classes = [*samples, *self.auxiliaries(samples, samples, rng)]
        model = start.fitted(classes, ridge, self.tolerance)
        return LogRatio(partial(_log_ratio, model), {"ridge": ridge})

    def _select(self, samples: Sides, sampling: Sampling, rng: np.random.Generator) -> tuple[float, QuadraticSoftmax]:
        """Weaken the ridge while the softmax's loss on a fifth of the rows falls."""
        # Split before mixing, or the auxiliary classes would carry held-out rows into the fit.
        train_rows, held_rows = Folds.up_to(samples, 5, rng, sampling).split(0)
        train = [*train_rows, *self.auxiliaries(train_rows, reference=train_rows, rng=rng)]
        held_out = [*held_rows, *self.auxiliaries(held_rows, reference=train_rows, rng=rng)]
        ridges = sorted(np.atleast_1d(self.ridge).tolist(), reverse=True)
        best_ridge = ridges[0]
        best = QuadraticSoftmax.start(train)
        if len(ridges) == 1:
            return best_ridge, best
        best_loss = np.inf
        for ridge in ridges:
            model = best.fitted(train, ridge, self.tolerance)
            loss, _ = model.loss(held_out)
            if loss >= best_loss:
                break
            best_loss, best_ridge, best = loss, ridge, model
        return best_ridge, best

    def auxiliaries(self, samples: Sides, reference: Sides, rng: np.random.Generator) -> list[Array]:
        """Mix the samples' rows. Means and spreads are the reference's, so that all parts draw from the same laws."""
        rows = max(map(len, samples))
        classes = []
        for share in np.linspace(0, 1, self.mixtures + 2)[1:-1]:
            mixed = (1 - share) * _repeated(samples.numerator, rows, rng)
            mixed += share * _repeated(samples.denominator, rows, rng)
            if self.mixing == "spherical":
                center = (1 - share) * reference.numerator.mean(0) + share * reference.denominator.mean(0)
                mixed = center + (mixed - center) / np.hypot(1 - share, share)
            classes.append(mixed)
        if self.wide != "none":
            pooled = Scaler.of(reference)
            noise = rng.standard_normal((rows, samples.numerator.shape[1]))
            if self.wide == "cauchy":
                noise /= np.abs(rng.standard_normal((rows, 1)))
            is_constant = np.ptp(np.concatenate(reference), axis=0) == 0
            noise[:, is_constant] = 0  # or such a column would give the class away
            classes.append(pooled.center + pooled.scale * noise)
        return classes


def _repeated(x: Array, rows: int, rng: np.random.Generator) -> Array:
    return x[rng.permutation(rows) % len(x)]


def _log_ratio(model: QuadraticSoftmax, x: Array) -> Array:
    numerator, denominator, *_ = model.logits(x)
    return np.asarray(numerator - denominator)
