"""Fitting a method to a user's encoded samples: cross-fitted, bounded, and calibrated if asked."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from dre_bench.common.cross_fitting import cross_fit, every_fold
from dre_bench.common.errors import describe
from dre_bench.common.fitting import fit_each, log_ratio_of, mapping_of
from dre_bench.common.folds import Folds
from dre_bench.common.sampling import Sampling
from dre_bench.methods.shared.base import LogRatio, Scaler
from dre_bench.methods.shared.ceiling import Blend, ceiling_of
from dre_bench.methods.shared.tilting import tilt
from dre_bench.plugins.components import Component, resolve
from dre_bench.plugins.parameters import as_spec
from dre_bench.protocol import Array, Declined, InputError, Sides
from dre_bench.weighting.encoding.columns import GAP
from dre_bench.weighting.encoding.pair import Pair
from dre_bench.weighting.tamed import tamed

WEIGHTED_METHODS = "balanced, auto, logistic, boosting, gaussian and entropy"
_MOST_THREADS = 4
_HEADROOM = np.log(1.5)  # of a new row's ratio over the largest of those that were balanced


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
    if weighted and "sample_weights" not in component.traits.keywords:
        raise InputError(f"{component.name} cannot use sampling weights. {WEIGHTED_METHODS} can.")
    return tamed(component)


@contextmanager
def blamed_on(name: str) -> Iterator[None]:
    """Whatever a method does wrong, ending the process included, is one error."""
    try:
        yield
    except Declined as reason:
        raise InputError(f"{name} declines these samples. {reason}") from None
    except MemoryError:
        raise InputError(f"{name} ran out of memory on these samples. Take fewer rows or columns.") from None
    except (Exception, SystemExit) as error:
        raise InputError(f"{name} failed on these samples. {describe(error)}") from error


def checked_seed(seed: Any) -> int:
    if not (isinstance(seed, Integral) and 0 <= int(seed) < 2**31):
        raise InputError(f"The seed must be a whole number from 0 to {2**31 - 1:,}, not {seed!r}.")
    return int(seed)


def threads_for(jobs: int | None) -> int:
    from joblib import cpu_count

    if jobs is not None and jobs < 1:
        raise InputError(f"The number of jobs must be at least 1, not {jobs}.")
    return jobs or min(int(cpu_count()), _MOST_THREADS)


def fit_samples(method: Component, samples: Sides, sampling: Sampling, seed: int, folds: int | None = None) -> Fit:
    """With ``folds``, each row is scored by a model that never saw it, unless the method needs it in sample."""
    traits, rng = method.traits, np.random.default_rng(seed)
    parts = None if folds is None else Folds(samples, folds, rng, sampling)
    with blamed_on(method.name):
        if parts is None or traits.in_sample:
            models = fit_each(method.build, [samples], [seed], samplings=[sampling])
            scores = Sides(*(log_ratio_of(models[0], side) for side in samples))
        else:
            if traits.cross_fits:
                done = method.build().cross_fit(parts, rng)
            else:
                done = cross_fit(method.build, every_fold(parts), fold_seeds(seed, parts))
            models, scores = done.models, parts.join(done.held_out)
    details = [mapping_of(model, "details") for model in models]
    # Only a row that stands out from both samples is lowered, and none where that would undo the balance.
    ceiling = scores.denominator.max() + _HEADROOM if traits.in_sample else max(map(ceiling_of, scores))
    return Fit(LogRatio(Blend.mean(models), details[0]), ceiling, scores, details)


def held_out_scores(method: Component, fit: Fit, pair: Pair, seed: int) -> Sides:
    if not method.traits.in_sample:
        return fit.scores
    try:
        halves = Folds(pair.samples, 2, np.random.default_rng(seed), pair.sampling)
        with blamed_on(method.name):
            return halves.join(cross_fit(method.build, every_fold(halves), fold_seeds(seed, halves)).held_out)
    except InputError:  # half of these rows are too few for it, and so to show anything
        return Sides(*map(np.zeros_like, fit.scores))


def fold_seeds(seed: int, folds: Folds) -> list[int]:
    return [(seed + fold) % 2**31 for fold in range(folds.count)]


def calibrated(fit: Fit, pair: Pair, cap: float) -> Fit:
    """Tilt the ratio until the means match, with no log ratio above ``cap``."""
    samples, sampling = pair.samples, pair.sampling
    scaler = Scaler.of(samples)
    scaled = scaler.both(samples)
    found = tilt(scaled, sampling.shares(samples), fit.log_ratio, ceiling=cap)
    if not found.exact:
        target = np.average(scaled.numerator, 0, sampling.weights and sampling.weights.numerator)
        outside = np.maximum(scaled.denominator.min(0) - target, target - scaled.denominator.max(0))
        is_alone = outside.max() > 0
        worst = _feature_in_words(pair, int((outside if is_alone else np.abs(found.gaps)).argmax()))
        limit = " under the cap" if cap < np.inf else ""
        cause = f"that of {worst} is outside the denominator's range" if is_alone else f"{worst} stays furthest off"
        raise InputError(
            f"No weights{limit} can match the numerator's means: {cause}. "
            "Leave out that column, pool its rare values, or do without --calibrate."
        )
    before = LogRatio(Blend([(1.0, fit.model)], fit.ceiling))
    model = LogRatio(Blend([(1.0, before), (1.0, LogRatio(found, scaler=scaler))]), fit.model.details)
    scores = Sides(*(np.minimum(x, fit.ceiling) + found(side) for x, side in zip(fit.scores, scaled, strict=True)))
    return Fit(model, min(cap, scores.denominator.max() + _HEADROOM), scores, fit.details)


def _feature_in_words(pair: Pair, feature: int) -> str:
    """With the values that the denominator lacks, since rare ones share a feature."""
    index = next(index for index, span in enumerate(pair.encoding.spans) if feature < span.stop)
    column = pair.encoding.columns[index]
    codes = np.setdiff1d(pair.codes[0][index], pair.codes[1][index])
    absent = [repr(column.labels[code]) for code in codes if code != GAP]
    lacks = f" (the denominator has no {', '.join(absent[:5])})" if absent else ""
    return f"{pair.encoding.features[feature]!r}{lacks}"
