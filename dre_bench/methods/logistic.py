import threading
import warnings
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar, Literal, Self

import numpy as np

from dre_bench.common.folds import Folds
from dre_bench.common.holdout import logistic_losses, mean_and_error
from dre_bench.common.sampling import SIMPLE, Sampling
from dre_bench.methods.shared.base import LogRatio, Scaler, WeightedMethod, draw_seed
from dre_bench.methods.shared.classifier import fit_classifier, sizes
from dre_bench.methods.shared.quadratic import expand
from dre_bench.protocol import Array, Count, FoldCount, SearchSpace, Sides, later

_LIBLINEAR = threading.Lock()  # its random state is global, so fits in two threads would not repeat
# Inverse strengths, in units that `_fit` scales to the sample sizes.
_PATHS = {"l1": (0.5, 1, 1.5, 2.2, 3.3, 5, 10, 30, 100, 1000), "l2": (0.003, 0.03, 0.1, 0.3, 1, 3, 10, 100, 1e4)}
_PATHS["relaxed"] = (0.5, 0.75, 1, 1.25, 1.5, 2.2, 3.3, 5, 10, 30)
_RELAXED_FREEDOM = 300


@dataclass(frozen=True)
class _Linear:
    slopes: Array
    intercept: float
    freedom: float  # scikit-learn's C

    @classmethod
    def fit(cls, classifier: Any, samples: Sides, weights: Sides | None) -> Self:
        log_prior_odds = fit_classifier(classifier, samples, weights)
        return cls(classifier.coef_[0], float(classifier.intercept_[0]) - log_prior_odds, classifier.C)

    def __call__(self, x: Array) -> Array:
        return x @ self.slopes + self.intercept


@dataclass(frozen=True, kw_only=True)
class Logistic(WeightedMethod):
    """Logistic regression, with a sparse or dense penalty chosen by cross-validation."""

    penalty: Literal["l1", "l2", "both"] = "both"
    degree: Literal[1, 2] = 1  # 2 adds squares, and for up to 16 columns all products
    folds: FoldCount = 5
    # Rows a side that choose the penalty; the final fit uses all.
    selection_rows: Count | None = later(None)
    relaxed: bool = later(False)  # the sparse penalty only picks the terms, which are then fitted almost unshrunk
    sparse_steps: Count = later(100)  # of the sparse solver. On collinear columns each is dearer than the last

    requires: ClassVar[tuple[str, ...]] = ("sklearn.linear_model",)
    search_space: ClassVar[SearchSpace] = {"penalty": ["both", "l1", "l2"], "degree": [1, 2]}

    def fit_scaled(self, samples: Sides, rng: np.random.Generator, sampling: Sampling = SIMPLE) -> LogRatio:
        features = Sides(*(expand(side, self.degree) for side in samples))
        scaler = self.scaler(features)
        features = scaler.both(features)
        folds = Folds.up_to(features, self.folds, rng, sampling)
        if self.selection_rows:
            folds = folds.thinned(self.selection_rows, rng)
        seed = draw_seed(rng)
        penalties = ["l1", "l2"] if self.penalty == "both" else [self.penalty]
        penalties = ["relaxed" if self.relaxed and penalty == "l1" else penalty for penalty in penalties]
        _, penalty, freedom = min(_search(folds, penalty, seed, self.sparse_steps) for penalty in penalties)
        logit = _fit(features, sampling.weights, penalty, freedom, seed, self.sparse_steps)
        function = partial(_predict, logit, scaler, self.degree)
        return LogRatio(function, {"penalty": penalty, "C": logit.freedom})


def _search(folds: Folds, penalty: str, seed: int, steps: int) -> tuple[float, str, float]:
    """Weaken the penalty until the held-out loss has risen twice, which spares the slowest fits."""
    splits = [(*folds.split(fold), folds.sampling_of(fold)[0].weights) for fold in range(folds.count)]
    losses: list[float] = []
    for freedom in _PATHS[penalty]:
        fit = partial(_fit, penalty=penalty, freedom=freedom, seed=seed, steps=steps)
        held_out = [Sides(*map(fit(train, weights), test)) for train, test, weights in splits]
        losses.append(mean_and_error(logistic_losses(folds.join(held_out)), folds.sampling)[0])
        if len(losses) > 2 and losses[-1] > losses[-2] > min(losses):
            break
    return min(losses), penalty, _PATHS[penalty][int(np.argmin(losses))]


def _fit(samples: Sides, weights: Sides | None, penalty: str, freedom: float, seed: int, steps: int) -> _Linear:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    information = 1 / sum(1 / size for size in sizes(samples, weights))
    if penalty == "l2":
        return _Linear.fit(LogisticRegression(C=freedom / information, max_iter=1000), samples, weights)
    # A useless column's gradient has this standard deviation; a freedom of 1 admits those four times as large.
    noise = information**0.5
    # liblinear penalises the intercept as well; the scaling makes that negligible.
    solver = {"solver": "liblinear", "intercept_scaling": 100, "tol": 1e-3, "max_iter": steps, "random_state": seed}
    sparse = LogisticRegression(C=freedom / (4 * noise), l1_ratio=1, **solver)
    with _LIBLINEAR, warnings.catch_warnings():
        # Separable samples have no optimum to speak of. The held-out loss judges the fit as it stands.
        warnings.simplefilter("ignore", ConvergenceWarning)
        logit = _Linear.fit(sparse, samples, weights)
    if penalty == "relaxed" and (picked := logit.slopes != 0).any():
        terms = Sides(*(side[:, picked] for side in samples))
        dense = _fit(terms, weights, "l2", _RELAXED_FREEDOM, seed, steps)
        logit.slopes[picked] = dense.slopes
        return replace(logit, intercept=dense.intercept)
    return logit


def _predict(logit: _Linear, scaler: Scaler, degree: int, x: Array) -> Array:
    return logit(scaler(expand(x, degree)))
