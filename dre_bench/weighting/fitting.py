"""Fit a method to a user's encoded samples, with cross-fitting, a cap on the ratio, and optional calibration."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from numbers import Integral
from typing import Any

import numpy as np

from dre_bench.common.cross_fitting import cross_fit, every_fold
from dre_bench.common.errors import describe
from dre_bench.common.fitting import fit_each, log_ratios_of, mapping_of
from dre_bench.common.folds import Folds
from dre_bench.common.sampling import Sampling
from dre_bench.methods.shared.base import LogRatio, Scaler
from dre_bench.methods.shared.ceiling import Blend, ceiling_of_both
from dre_bench.methods.shared.tilting import Tilt, tilt
from dre_bench.plugins.components import Component, resolve
from dre_bench.plugins.parameters import as_spec
from dre_bench.plugins.wrapper import Wrapper
from dre_bench.protocol import Array, Declined, InputError, Sides, Traits
from dre_bench.weighting.encoding import strata
from dre_bench.weighting.encoding.columns import MISSING
from dre_bench.weighting.encoding.margins import rake
from dre_bench.weighting.encoding.pair import Pair
from dre_bench.weighting.tamed import tamed

WEIGHTED_METHODS = "balanced, auto, logistic, boosting, gaussian, copula and entropy"
_MOST_THREADS = 4
_HEADROOM = np.log(1.5)  # after balancing, a new row's ratio may be this much above the largest in the fit


@dataclass(frozen=True)
class Fit:
    model: LogRatio  # scores new rows, without the ceiling
    ceiling: float  # the cap on the log ratio
    scores: Sides  # log ratios of the samples' rows, held out if the method was cross-fitted
    details: list[Mapping[str, Any]]

    @property
    def capped_scores(self) -> Sides:
        return Sides(*(np.minimum(side, self.ceiling) for side in self.scores))

    @property
    def log_ratio(self) -> Array:
        """The capped log ratios of the denominator's rows."""
        return np.minimum(self.scores.denominator, self.ceiling)


def method_for(method: Any, weighted: bool) -> Component:
    """Look up a method and prepare it for users' tables. If ``weighted``, it must support sampling weights."""
    component = resolve("method", as_spec(method))
    if weighted and "sample_weights" not in component.traits.keywords:
        raise InputError(f"{component.name} cannot use sampling weights. {WEIGHTED_METHODS} can.")
    return tamed(component)


def group_warnings(method: Component, sampling: Sampling) -> list[str]:
    """Warn if there are groups and a plug-in, alone or inside a wrapper, cannot take them."""
    inner = method.build()
    while isinstance(inner, Wrapper):
        inner = inner.part()
    if sampling.groups is None or method.traits.built_in or "groups" in Traits.of(inner).keywords:
        return []
    why = "If it tunes itself on rows that it holds out, it may overfit. Add the keyword `groups` to its fit."
    return [f"{method.name} cannot take the groups of --group. {why}"]


def fit_warnings(fit: Fit, *, is_calibrated: bool = False) -> list[str]:
    """Warn if the cap lowered any ratio, or if a method that balances the means could not."""
    warnings = []
    lowered = np.count_nonzero(fit.scores.denominator > fit.ceiling + 1e-6)
    if lowered:
        warnings += [f"Ratios far above all others were lowered to {np.exp(fit.ceiling):.3g}: {lowered:,} of them."]
    if fit.details[0].get("balanced") is False and not is_calibrated:
        warnings += ["The means are not matched exactly: either no weights can match them, or a ridge was asked for."]
    return warnings


@contextmanager
def blamed_on(name: str) -> Iterator[None]:
    """Turn any failure inside the block, even ``sys.exit``, into an InputError that names the method."""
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
    """Fit the method, and score the rows of both samples.

    With ``folds``, each row is scored by a model that was not trained on it. The exception is a method with the
    ``in_sample`` trait: it balances only the rows that it was fitted to, so it is fitted to all of them.
    """
    rng = np.random.default_rng(seed)
    parts = None if folds is None else Folds(samples, folds, rng, sampling)
    with blamed_on(method.name):
        if parts is None or method.traits.in_sample:
            models = fit_each(method.build, [samples], [seed], samplings=[sampling])
            scores = log_ratios_of(models[0], samples)
        else:
            if method.traits.cross_fits:
                done = method.build().cross_fit(parts, rng)
            else:
                done = cross_fit(method.build, every_fold(parts), fold_seeds(seed, parts))
            models = done.models
            scores = parts.join(done.held_out)
    details = [mapping_of(model, "details") for model in models]
    model = LogRatio(Blend.mean(models), details[0])
    if method.traits.in_sample:
        return _balanced_fit(model, scores, np.inf, details)
    return Fit(model=model, ceiling=ceiling_of_both(scores, sampling), scores=scores, details=details)


def _balanced_fit(model: LogRatio, scores: Sides, cap: float, details: list[Mapping[str, Any]]) -> Fit:
    """Return a fit whose own ceiling lowers no fitted row, since that would undo the balance."""
    ceiling = min(cap, scores.denominator.max() + _HEADROOM)
    return Fit(model=model, ceiling=ceiling, scores=scores, details=details)


def held_out_scores(method: Component, fit: Fit, pair: Pair, seed: int) -> Sides:
    """Return held-out log ratios. A method that was fitted to all rows is fitted again, to each half."""
    if pair.is_matched_directly or not method.traits.in_sample:
        return fit.scores
    try:
        halves = Folds(pair.samples, 2, np.random.default_rng(seed), pair.sampling)
        with blamed_on(method.name):
            done = cross_fit(method.build, every_fold(halves), fold_seeds(seed, halves))
            return halves.join(done.held_out)
    except InputError:  # the method cannot be fitted to half the rows, so report no evidence
        return Sides(*map(np.zeros_like, fit.scores))


def fold_seeds(seed: int, folds: Folds) -> list[int]:
    return [(seed + fold) % 2**31 for fold in range(folds.count)]


def raked(pair: Pair, cap: float = np.inf) -> Fit:
    """Rake the denominator to the target's margins, with no log ratio above ``cap``."""
    shares = pair.sampling.shares(pair.samples)
    model = LogRatio(rake(pair.margins, pair.samples.denominator, shares.denominator, cap))
    return _balanced_fit(model, log_ratios_of(model, pair.samples), cap, details=[{}])


def post_stratified(pair: Pair) -> Fit:
    """Give each of the target's cells its share."""
    model = LogRatio(strata.post_stratify(pair))
    return _balanced_fit(model, log_ratios_of(model, pair.samples), np.inf, details=[{}])


def calibrated(fit: Fit, pair: Pair, cap: float) -> Fit:
    """Tilt the ratio exponentially until the weighted means match the numerator's, with no log ratio above ``cap``."""
    if pair.margins:
        return raked(pair, cap)
    if pair.is_stratified:
        model = LogRatio(strata.calibrate(pair, cap))
        return _balanced_fit(model, log_ratios_of(model, pair.samples), cap, details=[{}])
    scaler = Scaler.of(pair.samples)
    scaled = scaler.both(pair.samples)
    found = tilt(scaled, pair.sampling.shares(pair.samples), fit.log_ratio, ceiling=cap)
    if not found.exact:
        raise InputError(_why_not_calibrated(pair, scaled, found, cap))
    before = LogRatio(Blend([(1.0, fit.model)], fit.ceiling))
    change = LogRatio(found, scaler=scaler)
    model = LogRatio(Blend([(1.0, before), (1.0, change)]), fit.model.details)
    scores = Sides(*(start + found(side) for start, side in zip(fit.capped_scores, scaled, strict=True)))
    return _balanced_fit(model, scores, cap, fit.details)


def _why_not_calibrated(pair: Pair, scaled: Sides, found: Tilt, cap: float) -> str:
    weights = pair.sampling.weights
    target = np.average(scaled.numerator, axis=0, weights=None if weights is None else weights.numerator)
    below = scaled.denominator.min(axis=0) - target
    above = target - scaled.denominator.max(axis=0)
    outside = np.maximum(below, above)
    if outside.max() > 0:
        cause = f"that of {_feature_in_words(pair, int(outside.argmax()))} is outside the denominator's range"
    else:
        cause = f"{_feature_in_words(pair, int(np.abs(found.gaps).argmax()))} stays furthest off"
    limit = " under the cap" if cap < np.inf else ""
    advice = "Leave out that column, pool its rare values, or do without --calibrate."
    return f"No weights{limit} can match the numerator's means: {cause}. {advice}"


def _feature_in_words(pair: Pair, feature: int) -> str:
    """Name a feature for an error message, with up to five of its column's values that the denominator lacks.

    The feature's name may not show them, because rare values share one feature.
    """
    index = next(index for index, span in enumerate(pair.encoding.spans) if feature < span.stop)
    column = pair.encoding.columns[index]
    codes = np.setdiff1d(pair.codes[0][index], pair.codes[1][index])
    absent = [repr(column.labels[code]) for code in codes if code != MISSING]
    lacks = f" (the denominator has no {', '.join(absent[:5])})" if absent else ""
    return f"{pair.encoding.features[feature]!r}{lacks}"
