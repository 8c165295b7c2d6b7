import warnings
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from annotated_types import MinLen

from dre_bench.common.folds import Folds
from dre_bench.common.sampling import SIMPLE, Sampling
from dre_bench.methods.shared.base import GroupedMethod, LogRatio, draw_seed
from dre_bench.methods.shared.ties import DensityMethod
from dre_bench.protocol import Array, Count, Positive, SearchSpace, Sides


@dataclass(frozen=True, kw_only=True)
class MixtureRatio(GroupedMethod, DensityMethod):
    """A Gaussian mixture for each sample, fitted by EM, with its size and form chosen by BIC."""

    components: Count | Annotated[tuple[Count, ...], MinLen(1)] = (1, 2, 3, 4, 6, 8, 12, 16, 20)
    covariance: Literal["full", "diag", "both"] = "both"
    floor: Positive = 1e-4  # added to every variance, as a share of the narrower sample's mean variance

    requires: ClassVar[tuple[str, ...]] = ("sklearn.mixture",)
    method_family = "density"
    cites: ClassVar[tuple[str, ...]] = ("dempster1977maximum",)
    search_space: ClassVar[SearchSpace] = {
        "components": [components, 1, 2, 4, 8, 20],
        "covariance": ["both", "full", "diag"],
        "floor": [1e-6, 1e-4, 1e-2, 0.1],
        "standardize": [True, False],
    }

    def fit_scaled(self, samples: Sides, rng: np.random.Generator, sampling: Sampling = SIMPLE) -> LogRatio:
        # One floor for both, or a column that is constant in both would not cancel.
        variances = [side.var(0).mean() for side in samples if np.ptp(side, axis=0).any()]
        floor = self.floor * min(variances, default=1)
        folds = Folds.if_grouped(samples, sampling, rng, 3)
        fold_numbers = folds.numbers if folds else (None, None)
        mixtures = [
            self._best(rows, floor, draw_seed(rng), numbers)
            for rows, numbers in zip(samples, fold_numbers, strict=True)
        ]
        details = {
            name: f"{mixture.n_components} {mixture.covariance_type}"
            for name, mixture in zip(Sides._fields, mixtures, strict=True)
        }
        numerator, denominator = map(_Mixture.of, mixtures)
        return LogRatio(partial(_difference, numerator, denominator), details)

    def _best(self, rows: Array, floor: float, seed: int, folds: np.ndarray | None) -> Any:
        """Fit the mixture with the least BIC. That assumes independent rows, so groups are cross-validated instead."""
        from sklearn.exceptions import ConvergenceWarning
        from sklearn.mixture import GaussianMixture
        from sklearn.model_selection import LeaveOneGroupOut, cross_val_score

        most = len(rows) if folds is None else len(rows) - np.bincount(folds).max()
        counts = np.unique(np.minimum(self.components, most))
        covariances = ("diag", "full") if self.covariance == "both" else (self.covariance,)
        candidates = []
        for covariance in covariances:
            scores: list[float] = []
            for count in counts:
                mixture = GaussianMixture(int(count), covariance_type=covariance, reg_covar=floor, random_state=seed)
                with warnings.catch_warnings():
                    warnings.simplefilter("ignore", ConvergenceWarning)  # such a fit competes as it stands
                    score = mixture.fit(rows).bic(rows)
                    if folds is not None:
                        score = -cross_val_score(mixture, rows, groups=folds, cv=LeaveOneGroupOut()).mean()
                scores.append(score)
                candidates.append((score, mixture))
                if len(scores) - np.argmin(scores) > 2:  # two larger ones were no better
                    break
        _, best = min(candidates, key=lambda candidate: candidate[0])
        return best


@dataclass(frozen=True)
class _Mixture:
    shares: Array
    means: Array
    whitenings: Array  # for each component a triangular matrix, or only its diagonal

    @classmethod
    def of(cls, mixture: Any) -> Self:
        return cls(mixture.weights_, mixture.means_, mixture.precisions_cholesky_)

    def log_density(self, x: Array) -> Array:
        """Return the log density, up to a constant that both samples share."""
        terms = []
        for share, mean, whitening in zip(self.shares, self.means, self.whitenings, strict=True):
            if whitening.ndim == 2:
                white = (x - mean) @ whitening
                diagonal = whitening.diagonal()
            else:
                white = (x - mean) * whitening
                diagonal = whitening
            log_volume = -np.log(diagonal).sum()
            terms.append(np.log(share) - log_volume - np.vecdot(white, white) / 2)
        return np.asarray(np.logaddexp.reduce(terms))


def _difference(numerator: _Mixture, denominator: _Mixture, x: Array) -> Array:
    return numerator.log_density(x) - denominator.log_density(x)
