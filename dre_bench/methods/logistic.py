from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np

from dre_bench.common.classifiers import labelled, row_weights
from dre_bench.common.folds import Folds
from dre_bench.common.holdout import logistic_losses, mean_and_error
from dre_bench.common.sampling import SIMPLE, Sampling
from dre_bench.methods.shared.base import LogRatio, Scaler, WeightedMethod
from dre_bench.methods.shared.linear import Linear, expand, has_turned
from dre_bench.protocol import Array, Count, FoldCount, SearchSpace, Sides

if TYPE_CHECKING:
    from dre_bench.methods.shared.logistic_path import Problem

# Inverse penalties to try, in units that are scaled to the sample sizes.
_PATHS = {
    "l1": (0.5, 1, 1.5, 2.2, 3.3, 5, 10, 30, 100, 1000),
    "l2": (0.003, 0.03, 0.1, 0.3, 1, 3, 10, 100, 1e4),
    "relaxed": (0.5, 0.75, 1, 1.25, 1.5, 2.2, 3.3, 5, 10, 30),
}
_RELAXED_INVERSE_PENALTY = 300
_LEAST_STEPS = 20
_MOST_WORK = 80_000_000  # steps × cells, at each sparse penalty


@dataclass(frozen=True, kw_only=True)
class Logistic(WeightedMethod):
    """Logistic regression, with a sparse or dense penalty chosen by cross-validation."""

    penalty: Literal["l1", "l2", "both"] = "both"
    degree: Literal[1, 2] = 1  # 2 adds squares, and for up to 16 columns all products
    folds: FoldCount = 5
    selection_rows: Count | None = None  # rows a side that choose the penalty; the final fit uses all
    relaxed: bool = False  # the sparse penalty only picks the terms, which are then fitted almost unshrunk
    sparse_steps: Count = 100  # of the sparse solver, at each penalty. Collinear columns use them all

    revision = 1
    requires: ClassVar[tuple[str, ...]] = ("scipy.optimize",)
    method_family = "classifier"
    search_space: ClassVar[SearchSpace] = {"penalty": ["both", "l1", "l2"], "degree": [1, 2]}

    def fit_scaled(self, samples: Sides, rng: np.random.Generator, sampling: Sampling = SIMPLE) -> LogRatio:
        features = Sides(*(expand(side, self.degree) for side in samples))
        scaler = self.scaler(features)
        features = scaler.both(features)
        folds = Folds.up_to(features, self.folds, rng, sampling)
        if self.selection_rows:
            folds = folds.thinned(self.selection_rows, rng)
        sparse = "relaxed" if self.relaxed else "l1"
        penalties = {"l1": [sparse], "l2": ["l2"], "both": [sparse, "l2"]}[self.penalty]
        _, penalty, place = min(self._search(folds, penalty) for penalty in penalties)
        problem = _problem(features, sampling)
        fits = list(self._path(problem, penalty, _PATHS[penalty][: place + 1]))
        coefficients, chosen = fits[-1]
        log_prior_odds = problem.start()[-1, 0]
        logit = Linear(slopes=coefficients[:-1, 0], intercept=float(coefficients[-1, 0] - log_prior_odds))
        return LogRatio(partial(_predict, logit, scaler, self.degree), {"penalty": penalty, "C": chosen})

    def _search(self, folds: Folds, penalty: str) -> tuple[float, str, int]:
        """Cross-validate one kind of penalty. Return its least loss, its name, and that loss's place on its path."""
        held_out = np.concatenate(folds.numbers)[:, None] == np.arange(folds.count)
        problem = _problem(folds.samples, folds.sampling, trained=~held_out)
        log_prior_odds = problem.start()[-1]
        losses = []
        for coefficients, _ in self._path(problem, penalty, _PATHS[penalty]):
            scores = (problem.logits(coefficients) - log_prior_odds)[held_out]
            sides = Sides(*np.split(scores, [len(folds.samples.numerator)]))
            loss, _ = mean_and_error(logistic_losses(sides), folds.sampling)
            losses.append(loss)
            if has_turned(losses):
                break
        return min(losses), penalty, int(np.argmin(losses))

    def _path(self, problem: "Problem", penalty: str, path: tuple[float, ...]) -> Iterator[tuple[Array, float]]:
        """Yield the coefficients at each inverse penalty in turn, and that penalty as scikit-learn's C."""
        coefficients = problem.start()
        fisher_information = problem.fisher_information()
        affordable_steps = max(_LEAST_STEPS, _MOST_WORK // problem.rows.size)
        steps = min(self.sparse_steps, affordable_steps)
        for inverse_penalty in path:
            if penalty == "l2":
                strength = fisher_information / inverse_penalty
                coefficients = problem.dense(strength, coefficients)
            else:
                # A useless column's gradient has this variance. An inverse penalty of 1 admits 4 times its root.
                strength = 4 * np.sqrt(fisher_information) / inverse_penalty
                coefficients = problem.sparse(strength, coefficients, steps)
            fitted = coefficients
            if penalty == "relaxed":
                ridge = fisher_information / _RELAXED_INVERSE_PENALTY
                fitted = problem.refitted(ridge, coefficients)
            yield fitted, float(1 / strength[0])


def _problem(samples: Sides, sampling: Sampling, trained: np.ndarray | bool = True) -> "Problem":
    from dre_bench.methods.shared.logistic_path import Problem

    rows, labels = labelled(samples)
    weights = row_weights(sampling.weights)
    if weights is None:
        weights = np.ones(len(rows))
    return Problem(rows, signs=1.0 - 2 * labels[:, None], weights=weights[:, None] * trained)


def _predict(logit: Linear, scaler: Scaler, degree: int, x: Array) -> Array:
    return logit(scaler(expand(x, degree)))
