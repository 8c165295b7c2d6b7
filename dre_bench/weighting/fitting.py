"""Fitting a method to a user's encoded samples: cross-fitted, bounded, and calibrated if asked."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from tqdm import tqdm

from dre_bench.common.cross_fitting import Folds, cross_fit, every_fold, fit_each, log_ratio_of
from dre_bench.common.errors import describe
from dre_bench.common.sampling import Sampling, takes
from dre_bench.methods.auto import Auto
from dre_bench.methods.shared.base import LogRatio, Scaler
from dre_bench.methods.shared.ceiling import Blend, ceiling_of
from dre_bench.methods.shared.tilting import tilt
from dre_bench.plugins.components import Component, resolve
from dre_bench.plugins.estimator import Model
from dre_bench.plugins.parameters import as_spec
from dre_bench.protocol import Array, Fitted, InputError, Sides

WEIGHTED_METHODS = "auto, logistic, boosting, gaussian and entropy"
_MOST_THREADS = 4


@dataclass(frozen=True)
class Fit:
    model: LogRatio  # for new rows, before the ceiling
    ceiling: float
    scores: Sides  # the log ratios of the samples' own rows; held out, unless the method needs them in sample
    details: list[Mapping[str, Any]]

    @property
    def log_ratio(self) -> Array:
        """Of the denominator's rows."""
        return np.minimum(self.scores.denominator, self.ceiling)


def method_for(method: Any, weighted: bool) -> Component:
    component = resolve("method", as_spec(method))
    if weighted and not takes(component.build(), "sample_weights"):
        raise InputError(f"{component.name} cannot use sampling weights. {WEIGHTED_METHODS} can.")
    return component


@contextmanager
def blamed_on(name: str) -> Iterator[None]:
    """Whatever a method does wrong, ending the process included, is one error."""
    try:
        yield
    except (Exception, SystemExit) as error:
        raise InputError(f"{name} failed on these samples. {describe(error)}") from error


def threads_for(jobs: int | None) -> int:
    from joblib import cpu_count

    if jobs is not None and jobs < 1:
        raise InputError(f"The number of jobs must be at least 1, not {jobs}.")
    return jobs or min(int(cpu_count()), _MOST_THREADS)


def progress_bar(total: int, verbose: bool) -> Any:
    return tqdm(total=total, desc="Fitting", unit="fit", disable=not verbose, leave=False)


def fit_whole(method: Component, samples: Sides, sampling: Sampling, seed: int) -> Fit:
    with blamed_on(method.name):
        (fitted,) = fit_each(method.build, [samples], [seed], samplings=[sampling])
        return _averaged([fitted], Sides(*(log_ratio_of(fitted, side) for side in samples)))


def fit_crosswise(
    method: Component, samples: Sides, sampling: Sampling, count: int, seed: int, threads: int, verbose: bool
) -> Fit:
    rng = np.random.default_rng(seed)
    folds = Folds(samples, count, rng, sampling.groups, sampling.weights)
    instance = method.build()
    if getattr(instance, "in_sample", False):
        fit = fit_whole(method, samples, sampling, seed)
        return replace(fit, ceiling=max(fit.ceiling, fit.scores.denominator.max()))  # a cap would undo the balance
    with blamed_on(method.name):
        if type(instance) is not Auto:
            with progress_bar(count, verbose) as bar:
                done = cross_fit(
                    method.build, every_fold(folds), [(seed + n) % 2**31 for n in range(count)], tick=bar.update
                )
            return _averaged(done.models, folds.join(done.held_out))
        # auto cross-fits its candidates anyway, so doing that within each fold again would only multiply the cost.
        fewer = folds.thinned(instance.row_limit(samples.numerator.shape[1]), rng)
        with progress_bar(count * len(instance.candidates(fewer.samples, bool(sampling.weights))), verbose) as bar:
            models = instance.fit_folds(fewer, rng, threads, bar.update)
        held_out = [Sides(*map(model.log_ratio, folds.inside(fold))) for fold, model in enumerate(models)]
        return _averaged(list(models), folds.join(held_out))


def calibrated(fit: Fit, samples: Sides, sampling: Sampling, features: list[str], cap: float) -> Fit:
    """Tilt the ratio until the means match, with no log ratio above ``cap``."""
    scaler = Scaler.of(samples)
    scaled = scaler.both(samples)
    found = tilt(scaled, sampling.shares(samples), fit.log_ratio, ceiling=cap)
    if not found.exact:
        target = np.average(scaled.numerator, 0, sampling.weights and sampling.weights.numerator)
        outside = np.maximum(scaled.denominator.min(0) - target, target - scaled.denominator.max(0))
        is_alone = outside.max() > 0
        worst = features[int((outside if is_alone else np.abs(found.gaps)).argmax())]
        raise InputError(
            f"No weights{' under the cap' * bool(cap < np.inf)} can match the numerator's means: "
            + (
                f"that of {worst!r} is outside the denominator's range."
                if is_alone
                else f"{worst!r} stays furthest off."
            )
            + " Leave out that column, pool its rare values, or do without --calibrate."
        )
    before = LogRatio(Blend([(1.0, fit.model)], fit.ceiling))
    model = LogRatio(Blend([(1.0, before), (1.0, LogRatio(found, scaler=scaler))]), fit.model.details)
    scores = Sides(*(np.minimum(x, fit.ceiling) + found(side) for x, side in zip(fit.scores, scaled, strict=True)))
    return Fit(model, min(cap, max(_ceiling(scores), scores.denominator.max())), scores, fit.details)


def _averaged(models: list[Fitted], scores: Sides) -> Fit:
    details = [Model(model, 0).details for model in models]
    model = LogRatio(Blend([(1 / len(models), model) for model in models]), details[0])
    return Fit(model, _ceiling(scores), scores, details)


def _ceiling(scores: Sides) -> float:
    """Only a row that stands out from both samples is lowered, whatever the method makes of them."""
    return max(map(ceiling_of, scores))
