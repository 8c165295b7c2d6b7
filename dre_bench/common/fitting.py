"""The one route by which methods are fitted, and their ratios read."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from dre_bench.common.sampling import SIMPLE, Sampling
from dre_bench.protocol import Array, Declined, Fitted, Sides, Traits

Build = Callable[[], Any]  # gives a fresh method


def objection(method: Any, samples: Sides, sampling: Sampling = SIMPLE) -> str | None:
    """Why a method does not take these samples. It may do without their groups, but never without their weights."""
    traits = Traits.of(method)
    if sampling.weights is not None and "sample_weights" not in traits.keywords:
        return "It cannot use sampling weights: its fit takes no `sample_weights`."
    reason = method.declines(*samples, split=sampling.split) if traits.declines else None
    return str(reason) if reason else None


def fit_each(
    build: Build,
    samples: Sequence[Sides],
    seeds: Sequence[int],
    device: str = "cpu",
    samplings: Sequence[Sampling] = (),
    *,
    ask: bool = True,
) -> list[Fitted]:
    """Fit every pair of samples, in stacks if the method has them. First ``ask`` whether it declines any."""
    method, samplings = build(), samplings or [SIMPLE] * len(samples)
    for pair, sampling in zip(samples, samplings, strict=True):
        if ask and (reason := objection(method, pair, sampling)):
            raise Declined(reason)
    traits = Traits.of(method)
    keywords = [sampling.keywords(traits.keywords) for sampling in samplings]
    models: list[Fitted] = []
    if traits.stacks and all(given.keys() <= {"split"} and given == keywords[0] for given in keywords):
        width = method.stack_size(device)
        for start in range(0, len(samples), width):
            stack = slice(start, start + width)
            models += build().fit_many(samples[stack], seeds[stack], device, **keywords[0])
        if len(models) != len(samples):
            raise ValueError(f"fit_many returned {len(models)} models for {len(samples)} pairs of samples.")
    else:
        for pair, seed, given in zip(samples, seeds, keywords, strict=True):
            models.append(build().fit(*pair, seed=seed, **given))
    for model in models:
        if not hasattr(model, "ratio"):
            raise ValueError(f"fit returned {type(model).__name__}; it must return an object with ratio(x).")
    return models


def mapping_of(fitted: Fitted, name: str) -> Mapping[str, Any]:
    """A model's ``details`` or ``history``, which it need not have."""
    found = getattr(fitted, name, None)
    return found if isinstance(found, Mapping) else {}


def ratio_of(fitted: Fitted, rows: Array) -> Array:
    """Return (rows,) float64, never negative."""
    ratio = _one_per_row(fitted, "ratio", rows)
    if (ratio < 0).any():
        raise ValueError(f"ratio returned {np.nanmin(ratio):.3g}, and a density ratio is never negative.")
    return ratio


def log_ratio_of(fitted: Fitted, rows: Array) -> Array:
    """Return (rows,) float64, with -inf where the ratio is 0."""
    if hasattr(fitted, "log_ratio"):
        return _one_per_row(fitted, "log_ratio", rows)
    with np.errstate(divide="ignore"):
        return np.log(ratio_of(fitted, rows))


def _one_per_row(fitted: Fitted, name: str, rows: Array) -> Array:
    values = np.asarray(getattr(fitted, name)(rows), dtype=np.float64)
    if values.shape != (len(rows),):
        raise ValueError(f"{name} returned shape {values.shape} for {len(rows)} rows; it must be ({len(rows)},).")
    return values
