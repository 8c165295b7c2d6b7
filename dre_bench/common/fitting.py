"""The one route by which methods are fitted, and their ratios read."""

import zlib
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from typing import Any

import numpy as np

from dre_bench.common.sampling import SIMPLE, Sampling
from dre_bench.common.threads import one_thread
from dre_bench.protocol import Array, Declined, Fitted, Sides, Traits

Build = Callable[[], Any]  # gives a fresh method
_CELLS_IN_A_BATCH = 8_000_000


def reason_to_decline(method: Any, samples: Sides, sampling: Sampling = SIMPLE) -> str | None:
    """Return the reason why a method declines these samples, or None if it takes them.

    A method that cannot use groups is fitted without them. One that cannot use sampling weights is declined.
    """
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
    """Fit a model to each pair of samples, in stacks if the method supports them.

    Raises ``Declined`` if the method declines any pair. With ``ask=False`` the caller has checked that already.
    """
    method = build()
    samplings = samplings or [SIMPLE] * len(samples)
    for pair, sampling in zip(samples, samplings, strict=True):
        reason = reason_to_decline(method, pair, sampling) if ask else None
        if reason:
            raise Declined(reason)
    traits = Traits.of(method)
    for module in traits.requires:
        import_module(module)  # a library must be loaded before its threads can be limited
    keywords = [sampling.keywords(traits.keywords) for sampling in samplings]
    models: list[Fitted] = []
    cells = sum(side.size for side in samples[0])
    with one_thread(cells):
        if traits.stacks and _can_share_a_stack(keywords):
            width = method.stack_size(device)
            for start in range(0, len(samples), width):
                stack = slice(start, start + width)
                models += build().fit_many(samples[stack], seeds[stack], device, **keywords[0])
        else:
            for pair, seed, given in zip(samples, seeds, keywords, strict=True):
                models.append(build().fit(*pair, seed=seed, **given))
    _require_models(models, count=len(samples))
    return models


def _can_share_a_stack(keywords: Sequence[Mapping[str, Any]]) -> bool:
    """Return whether fits with these keywords can train together. A stack takes one split, and nothing else."""
    return all(given.keys() <= {"split"} and given == keywords[0] for given in keywords)


def _require_models(models: Sequence[Any], count: int) -> None:
    if len(models) != count:
        raise ValueError(f"fit_many returned {len(models)} models for {count} pairs of samples.")
    for model in models:
        if not hasattr(model, "ratio"):
            raise ValueError(f"fit returned {type(model).__name__}; it must return an object with ratio(x).")


def mapping_of(fitted: Fitted, name: str) -> Mapping[str, Any]:
    """Return a model's ``details`` or ``history``, or an empty mapping if it has none."""
    found = getattr(fitted, name, None)
    return found if isinstance(found, Mapping) else {}


def ratio_of(fitted: Fitted, rows: Array) -> Array:
    """Return a model's ratio for each row as float64, and raise if any is negative."""
    ratio = _one_per_row(fitted, "ratio", rows)
    if (ratio < 0).any():
        raise ValueError(f"ratio returned {np.nanmin(ratio):.3g}, and a density ratio is never negative.")
    return ratio


def log_ratio_of(fitted: Fitted, rows: Array) -> Array:
    """Return a model's log ratio for each row as float64, with -inf where the ratio is 0."""
    if hasattr(fitted, "log_ratio"):
        return _one_per_row(fitted, "log_ratio", rows)
    with np.errstate(divide="ignore"):
        return np.log(ratio_of(fitted, rows))


def log_ratios_of(fitted: Fitted, samples: Sides) -> Sides:
    """Predict both samples in one shuffled batch, so that the model cannot tell which sample a row is from.

    Very large samples go in several batches, each with the same share of either sample.
    """
    seed = zlib.crc32(samples.numerator[:64].tobytes())
    rng = np.random.default_rng(seed)
    batches = 1 + sum(side.size for side in samples) // _CELLS_IN_A_BATCH
    numerators = np.array_split(samples.numerator, batches)
    denominators = np.array_split(samples.denominator, batches)
    on_numerator = []
    on_denominator = []
    for numerator, denominator in zip(numerators, denominators, strict=True):
        order = rng.permutation(len(numerator) + len(denominator))
        shuffled = np.concatenate([numerator, denominator])[order]
        values = np.empty(len(order))
        values[order] = log_ratio_of(fitted, shuffled)
        on_numerator.append(values[: len(numerator)])
        on_denominator.append(values[len(numerator) :])
    return Sides(np.concatenate(on_numerator), np.concatenate(on_denominator))


def _one_per_row(fitted: Fitted, name: str, rows: Array) -> Array:
    with one_thread(rows.size):
        returned = getattr(fitted, name)(rows)
    if np.ma.is_masked(returned):
        raise ValueError(f"{name} returned masked values; it must give a number for each row.")
    values = np.asarray(returned, dtype=np.float64)
    if values.shape != (len(rows),):
        raise ValueError(f"{name} returned shape {values.shape} for {len(rows)} rows; it must be ({len(rows)},).")
    return values
