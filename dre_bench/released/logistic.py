"""`logistic:solver=liblinear`, as releases 0.1 and 0.2 fitted it: scikit-learn's solvers, from scratch every time."""

import threading
import warnings
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from dre_bench.common.classifiers import fit_classifier, sizes
from dre_bench.common.folds import Folds
from dre_bench.common.holdout import logistic_losses, mean_and_error
from dre_bench.methods.shared.linear import PATHS, RELAXED_FREEDOM, Linear, has_turned
from dre_bench.protocol import Sides

_LIBLINEAR = threading.Lock()  # its random state is global, so fits in two threads would not repeat


def fit_from_scratch(
    samples: Sides, weights: Sides | None, folds: Folds, penalties: list[str], seed: int, steps: int
) -> tuple[str, Linear]:
    _, penalty, freedom = min(_search(folds, penalty, seed, steps) for penalty in penalties)
    return penalty, _fit(samples, weights, penalty, freedom, seed, steps)


def _linear(classifier: Any, samples: Sides, weights: Sides | None) -> Linear:
    log_prior_odds = fit_classifier(classifier, samples, weights)
    return Linear(classifier.coef_[0], float(classifier.intercept_[0]) - log_prior_odds, classifier.C)


def _search(folds: Folds, penalty: str, seed: int, steps: int) -> tuple[float, str, float]:
    """Weaken the penalty until the held-out loss has risen twice, which spares the slowest fits."""
    splits = [(*folds.split(fold), folds.sampling_of(fold)[0].weights) for fold in range(folds.count)]
    losses: list[float] = []
    for freedom in PATHS[penalty]:
        fit = partial(_fit, penalty=penalty, freedom=freedom, seed=seed, steps=steps)
        held_out = [Sides(*map(fit(train, weights), test)) for train, test, weights in splits]
        losses.append(mean_and_error(logistic_losses(folds.join(held_out)), folds.sampling)[0])
        if has_turned(losses):
            break
    return min(losses), penalty, PATHS[penalty][int(np.argmin(losses))]


def _fit(samples: Sides, weights: Sides | None, penalty: str, freedom: float, seed: int, steps: int) -> Linear:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.linear_model import LogisticRegression

    information = 1 / sum(1 / size for size in sizes(samples, weights))
    if penalty == "l2":
        return _linear(LogisticRegression(C=freedom / information, max_iter=1000), samples, weights)
    # A useless column's gradient has this standard deviation; a freedom of 1 admits those four times as large.
    noise = information**0.5
    # liblinear penalises the intercept as well; the scaling makes that negligible.
    solver = {"solver": "liblinear", "intercept_scaling": 100, "tol": 1e-3, "max_iter": steps, "random_state": seed}
    sparse = LogisticRegression(C=freedom / (4 * noise), l1_ratio=1, **solver)
    with _LIBLINEAR, warnings.catch_warnings():
        # Separable samples have no optimum to speak of. The held-out loss judges the fit as it stands.
        warnings.simplefilter("ignore", ConvergenceWarning)
        logit = _linear(sparse, samples, weights)
    if penalty == "relaxed" and (picked := logit.slopes != 0).any():
        terms = Sides(*(side[:, picked] for side in samples))
        dense = _fit(terms, weights, "l2", RELAXED_FREEDOM, seed, steps)
        logit.slopes[picked] = dense.slopes
        return replace(logit, intercept=dense.intercept)
    return logit
