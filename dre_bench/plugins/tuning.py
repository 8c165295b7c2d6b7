"""Tuning as part of a method. It sees only the training rows, and ranks settings by held-out logistic loss."""

import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from numbers import Real
from typing import Any, TypeVar

import numpy as np

from dre_bench.common.cross_fitting import cross_fit
from dre_bench.common.errors import is_out_of_memory
from dre_bench.common.fitting import Build, fit_each, log_ratio_of, mapping_of, ratio_of
from dre_bench.common.folds import Folds
from dre_bench.common.holdout import improvement, logistic_losses, mean_and_error
from dre_bench.common.sampling import Sampling
from dre_bench.plugins.identity import digest
from dre_bench.plugins.wrapper import Wrapper
from dre_bench.protocol import Array, Fitted, InputError, SearchSpace, Sides, Traits

MOST_SETTINGS = 1000
_PARTS = 4  # one is held out, so N settings and the refit cost about 3N/4 + 1 fits
_CLEAR_ERRORS = 1.5  # standard errors by which a setting must beat the method's own
_CLEAR_GAIN = 1e-3  # and in loss: on separable samples every setting is near 0, and what is left says nothing
ResultT = TypeVar("ResultT")


def draw_settings(space: SearchSpace, own: Mapping[str, Any], budget: int) -> list[dict[str, Any]]:
    """Return up to ``budget`` distinct settings. The first is empty, and stands for the method's own.

    The draws do not depend on the trial or the budget, so a larger budget extends a smaller one.
    """
    own_values = [own.get(name) for name in space]
    distinct: dict[Any, dict[str, Any]] = {_value(own_values): {}}
    draws = zip(*(_values(name, choices) for name, choices in space.items()), strict=False)
    for values in islice(draws, 50 * budget):  # a small space runs out
        if len(distinct) == budget:
            break
        setting = dict(zip(space, values, strict=True))
        distinct.setdefault(_value(values), setting)
    return list(distinct.values())


def _value(setting: Any) -> object:
    """Return a hashable form of a setting in which 1 equals 1.0, and a list equals a tuple."""
    if isinstance(setting, list | tuple | np.ndarray):
        return tuple(map(_value, setting))
    is_number = isinstance(setting, Real) and not isinstance(setting, bool)
    return setting if is_number else digest(setting)


def _values(name: str, choices: Any) -> Iterator[Any]:
    """Yield a parameter's values without end. A list is drawn without replacement, so a small budget covers it."""
    rng = np.random.default_rng(zlib.crc32(name.encode()))
    if hasattr(choices, "rvs"):
        while True:
            value = np.asarray(choices.rvs(random_state=rng)).item()
            yield float(f"{value:.6g}") if isinstance(value, float) else value  # the same key on every machine
    if isinstance(choices, str) or not isinstance(choices, Sequence | np.ndarray):
        raise InputError(f"In search_space, {name} must be a list or a scipy.stats distribution.")
    if len(choices) == 0:
        raise InputError(f"In search_space, {name} has no values.")
    while True:
        for index in rng.permutation(len(choices)):
            yield choices[index]


@dataclass(frozen=True)
class Chosen:
    """The winning setting's model, with the choice in its details."""

    fitted: Fitted
    details: Mapping[str, Any]

    def ratio(self, x: Array) -> Array:
        return ratio_of(self.fitted, x)

    def log_ratio(self, x: Array) -> Array:
        return log_ratio_of(self.fitted, x)

    @property
    def history(self) -> Any:
        return mapping_of(self.fitted, "history")


@dataclass(frozen=True)
class Tuned(Wrapper):
    """A method that tries several settings and refits the best. In a stack, all trials try a setting together."""

    builds: Sequence[Build]  # one for each setting, the method's own first
    settings: Sequence[Mapping[str, Any]]

    revision = 1

    @property
    def traits(self) -> Traits:
        traits = super().traits
        return replace(traits, keywords=traits.keywords | {"groups"})  # for its own folds

    def part(self) -> Any:
        return self.builds[0]()

    def fit_all(self, samples: Sequence[Sides], seeds: Sequence[int], device: str, sampling: Sampling) -> list[Fitted]:
        everyone = list(range(len(samples)))
        rngs = [np.random.default_rng([seed, 1]) for seed in seeds]
        folds = [Folds.up_to(samples[trial], _PARTS, rngs[trial], sampling) for trial in everyone]

        def judge(build: Build, trials: list[int]) -> list[Sides]:
            splits = [(folds[trial], 0) for trial in trials]
            own_seeds = [seeds[trial] for trial in trials]
            return cross_fit(build, splits, own_seeds, device).held_out

        def refit(build: Build, trials: list[int]) -> list[Fitted]:
            copies = [Sides(*map(np.copy, samples[trial])) for trial in trials]
            # With the trial's own seed, so that keeping the first setting gives exactly the untuned fit.
            own_seeds = [seeds[trial] for trial in trials]
            return fit_each(build, copies, own_seeds, device, samplings=[sampling] * len(trials))

        by_setting = [_each(partial(judge, build), everyone) for build in self.builds]
        queues = []
        failures = []
        for trial in everyone:
            held_out = [results[trial] for results in by_setting]
            _, held_out_sampling = folds[trial].sampling_of(0)
            queues.append(_ranked(held_out, held_out_sampling))
            failures.append(sum(not _worked(result) for result in held_out))
        return self._refit_best(refit, samples, queues, failures)

    def _refit_best(
        self,
        refit: Callable[[Build, list[int]], list[Fitted]],
        samples: Sequence[Sides],
        queues: list[list[int]],
        failures: list[int],
    ) -> list[Fitted]:
        """Refit each trial with the first setting in its queue that works. Trials that want the same one share a stack.

        ``failures`` counts each trial's settings that have failed so far.
        """
        models: dict[int, Fitted] = {}
        waiting = list(range(len(samples)))
        while waiting:
            setting = queues[waiting[0]][0]
            trials = [trial for trial in waiting if queues[trial][0] == setting]
            refitted = _each(partial(refit, self.builds[setting]), trials)
            for trial, model in zip(trials, refitted, strict=True):
                queues[trial].pop(0)
                if queues[trial] and not _predicts(model, samples[trial]):
                    failures[trial] += 1  # it failed on all the rows, so the next best has its turn
                elif isinstance(model, BaseException):
                    raise model
                else:
                    choice = {"setting": setting + 1, "chosen": self.settings[setting], "failed": failures[trial]}
                    models[trial] = Chosen(model, details={**mapping_of(model, "details"), **choice})
            waiting = [trial for trial in waiting if trial not in models]
        return [models[trial] for trial in range(len(samples))]


def _each(work: Callable[[list[int]], list[ResultT]], trials: list[int]) -> list[ResultT | BaseException]:
    """Run ``work`` on all trials together, and on fewer at a time if that fails.

    A trial that fails alone gets its exception as its result.
    """
    try:
        return list(work(trials))
    except (Exception, SystemExit) as error:
        if len(trials) == 1:
            return [error]
        width = len(trials) // 2 if is_out_of_memory(error) else 1
    results = []
    for start in range(0, len(trials), width):
        results += _each(work, trials[start : start + width])
    return results


def _worked(log_ratios: Sides | BaseException) -> bool:
    """Return whether a setting was fitted, and gave no log ratio of NaN or +inf."""
    if not isinstance(log_ratios, Sides):
        return False
    return bool((np.concatenate(log_ratios) < np.inf).all())


def _predicts(model: Fitted | BaseException, samples: Sides) -> bool:
    """Return whether a model was fitted, and gives usable log ratios on a few of its training rows."""
    if isinstance(model, BaseException):
        return False
    try:
        log_ratios = log_ratio_of(model, samples.denominator[:100].copy())
    except Exception:
        return False
    return bool((log_ratios < np.inf).all())


def _ranked(held_out: Sequence[Any], sampling: Sampling) -> list[int]:
    """Return the settings in the order in which to try refitting them.

    Those that clearly beat the method's own setting come first, best first. Then comes its own, and then the rest.
    Settings that failed are left out.
    """
    losses = {setting: logistic_losses(own) for setting, own in enumerate(held_out) if _worked(own)}

    def rank(setting: int) -> tuple[bool, bool, bool, float]:
        # A ratio of 0 where a numerator row lies has infinite loss. Floored, it would hide in its own variance.
        impossible = bool(np.isneginf(held_out[setting].numerator).any())
        wins_clearly = False
        if 0 in losses:
            gain, error = improvement(losses[0], losses[setting], sampling)
            wins_clearly = gain > _CLEAR_GAIN and gain > _CLEAR_ERRORS * error
        mean_loss, _ = mean_and_error(losses[setting], sampling)
        return impossible, not wins_clearly, setting != 0, mean_loss

    return sorted(losses, key=rank) or [0]
