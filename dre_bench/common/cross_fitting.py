"""Scoring each row by a model that never saw it."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import partial
from importlib import import_module
from typing import Any

from dre_bench.common.fitting import Build, fit_each, log_ratios_of
from dre_bench.common.folds import Folds
from dre_bench.common.progress import THREADS, counting
from dre_bench.common.threads import LARGE_CELLS
from dre_bench.protocol import Fitted, Sides, Traits

Splits = Sequence[tuple[Folds, int]]  # each names the fold to leave out


@dataclass(frozen=True)
class CrossFit:
    """For each fold that was fitted, the model that never saw it and that model's log ratios on it."""

    models: list[Fitted]
    held_out: list[Sides]


def every_fold(folds: Folds) -> Splits:
    """Return the splits that leave out each fold in turn."""
    return [(folds, fold) for fold in range(folds.count)]


def cross_fit(build: Build, splits: Splits, seeds: Sequence[int], device: str = "cpu") -> CrossFit:
    """Fit a model for each split, and score the fold that it left out.

    The splits may come from different samples, so that many trials can train in one stack.
    """
    with counting(len(splits)) as tick:
        return _cross_fit(build, splits, seeds, tick, device=device, ask=True)


def cross_fit_all(methods: Mapping[str, Any], folds: Folds, seeds: Sequence[int]) -> dict[str, CrossFit]:
    """Cross-fit several built-in methods, none of which declines these samples.

    With several threads the last method starts first, so list the slow ones last.
    """
    splits = every_fold(folds)
    with counting(len(methods) * folds.count) as tick:

        def fit(name: str, part: slice) -> CrossFit:
            build = partial(copy, methods[name])
            return _cross_fit(build, splits[part], seeds[part], tick, device="cpu", ask=False)

        # On large samples each fit would hold its own copies, and the libraries use the cores by themselves.
        is_large = sum(side.size for side in folds.samples) > LARGE_CELLS
        if THREADS.get() == 1 or is_large:
            return {name: fit(name, slice(None)) for name in methods}
        traits = {name: Traits.of(method) for name, method in methods.items()}
        return _in_threads(fit, traits, folds.count)


def _cross_fit(
    build: Build, splits: Splits, seeds: Sequence[int], tick: Callable[[], object], *, device: str, ask: bool
) -> CrossFit:
    method = build()
    width = method.stack_size(device) if Traits.of(method).stacks else 1
    done = CrossFit(models=[], held_out=[])
    for start in range(0, len(splits), width):  # a stack at a time, since every split copies the rows
        stack = slice(start, start + width)
        trains, tests = zip(*(folds.split(fold) for folds, fold in splits[stack]), strict=True)
        samplings = [folds.sampling_of(fold)[0] for folds, fold in splits[stack]]
        models = fit_each(build, trains, seeds[stack], device, samplings, ask=ask)
        for model, test in zip(models, tests, strict=True):
            done.models.append(model)
            done.held_out.append(log_ratios_of(model, test))
            tick()
    return done


def _in_threads(fit: Callable[[str, slice], CrossFit], traits: Mapping[str, Traits], count: int) -> dict[str, CrossFit]:
    """Share the methods' folds among threads, and return each method's results in the order of the folds."""
    from joblib import Parallel, delayed

    for own in traits.values():
        for module in own.requires:
            import_module(module)  # two threads that import one package can each meet it half made
    # A stack is one task. The others go a fold at a time, so that threads seldom wait for one library's lock.
    slowest_first = list(traits)[::-1]
    stacked = [name for name in slowest_first if traits[name].stacks]
    plain = [name for name in slowest_first if not traits[name].stacks]
    tasks = [(name, slice(None)) for name in stacked]
    for fold in range(count):
        tasks += [(name, slice(fold, fold + 1)) for name in plain]
    parallel = Parallel(n_jobs=THREADS.get(), backend="threading")
    parts = parallel(delayed(fit)(name, folds) for name, folds in tasks)
    fits = {name: CrossFit(models=[], held_out=[]) for name in traits}
    for (name, _), part in zip(tasks, parts, strict=True):
        fits[name].models.extend(part.models)
        fits[name].held_out.extend(part.held_out)
    return fits
