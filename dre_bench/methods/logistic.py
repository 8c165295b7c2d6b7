from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, ClassVar, Literal

import numpy as np

from dre_bench.common.classifiers import labelled, row_weights
from dre_bench.common.folds import Folds
from dre_bench.common.holdout import logistic_losses, mean_and_error
from dre_bench.common.sampling import SIMPLE, Sampling
from dre_bench.methods.shared.base import LogRatio, Scaler, WeightedMethod, draw_seed
from dre_bench.methods.shared.linear import PATHS, RELAXED_FREEDOM, Linear, expand, has_turned
from dre_bench.protocol import Array, Count, FoldCount, SearchSpace, Sides, later
from dre_bench.released.logistic import fit_from_scratch

if TYPE_CHECKING:
    from dre_bench.methods.shared.logistic_path import Problem

_LEAST_STEPS, _MOST_WORK = 20, 80_000_000  # steps × cells, at each sparse penalty


@dataclass(frozen=True, kw_only=True)
class Logistic(WeightedMethod):
    """Logistic regression, with a sparse or dense penalty chosen by cross-validation."""

    penalty: Literal["l1", "l2", "both"] = "both"
    degree: Literal[1, 2] = 1  # 2 adds squares, and for up to 16 columns all products
    folds: FoldCount = 5
    selection_rows: Count | None = later(None)  # rows a side that choose the penalty; the final fit uses all
    relaxed: bool = later(False)  # the sparse penalty only picks the terms, which are then fitted almost unshrunk
    sparse_steps: Count = later(100)  # of the sparse solver, at each penalty. Collinear columns use them all
    solver: Literal["path", "liblinear"] = later("liblinear", default="path")

    requires: ClassVar[tuple[str, ...]] = ("scipy.optimize",)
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
        if self.solver == "liblinear":
            penalty, logit = fit_from_scratch(
                features, sampling.weights, folds, penalties, draw_seed(rng), self.sparse_steps
            )
        else:
            _, penalty, place = min(self._search(folds, penalty) for penalty in penalties)
            problem = _problem(features, sampling)
            *_, (coefficients, freedom) = self._path(problem, penalty, PATHS[penalty][: place + 1])
            logit = Linear(coefficients[:-1, 0], float(coefficients[-1, 0] - problem.start()[-1, 0]), freedom)
        return LogRatio(partial(_predict, logit, scaler, self.degree), {"penalty": penalty, "C": logit.freedom})

    def _search(self, folds: Folds, penalty: str) -> tuple[float, str, int]:
        """The least held-out loss, and its place on the path."""
        held_out = np.concatenate(folds.numbers)[:, None] == np.arange(folds.count)
        problem = _problem(folds.samples, folds.sampling, ~held_out)
        losses = []
        for coefficients, _ in self._path(problem, penalty, PATHS[penalty]):
            scores = (problem.logits(coefficients) - problem.start()[-1])[held_out]
            sides = Sides(*np.split(scores, [len(folds.samples.numerator)]))
            losses.append(mean_and_error(logistic_losses(sides), folds.sampling)[0])
            if has_turned(losses):
                break
        return min(losses), penalty, int(np.argmin(losses))

    def _path(self, problem: "Problem", penalty: str, freedoms: tuple[float, ...]) -> Iterator[tuple[Array, float]]:
        """The coefficients at each freedom, and the first fit's C."""
        coefficients, information = problem.start(), problem.information()
        steps = min(self.sparse_steps, max(_LEAST_STEPS, _MOST_WORK // problem.rows.size))
        for freedom in freedoms:
            if penalty == "l2":
                strength = information / freedom
                coefficients = problem.dense(strength, coefficients)
            else:
                # A useless column's gradient has a variance of `information`. A freedom of 1 admits 4 times its root.
                strength = 4 * np.sqrt(information) / freedom
                coefficients = problem.sparse(strength, coefficients, steps)
            unshrunk = (
                problem.refitted(information / RELAXED_FREEDOM, coefficients) if penalty == "relaxed" else coefficients
            )
            yield unshrunk, float(1 / strength[0])


def _problem(samples: Sides, sampling: Sampling, trained: np.ndarray | bool = True) -> "Problem":
    from dre_bench.methods.shared.logistic_path import Problem

    rows, labels = labelled(samples)
    weights = row_weights(sampling.weights)
    if weights is None:
        weights = np.ones(len(rows))
    return Problem(rows, 1.0 - 2 * labels[:, None], weights[:, None] * trained)


def _predict(logit: Linear, scaler: Scaler, degree: int, x: Array) -> Array:
    return logit(scaler(expand(x, degree)))
