"""Built-in methods get users' columns through a one-to-one map, so that a typo or a long tail cannot flatten one."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from dre_bench.common.cross_fitting import CrossFit
from dre_bench.common.fitting import Build, fit_each, mapping_of
from dre_bench.common.folds import Folds
from dre_bench.common.sampling import Sampling
from dre_bench.methods.shared.base import LogRatio
from dre_bench.methods.shared.ceiling import Blend
from dre_bench.methods.shared.taming import Tamer
from dre_bench.plugins.components import Component
from dre_bench.plugins.wrapper import Wrapper
from dre_bench.protocol import Array, Fitted, Sides, Traits


def tamed(method: Component) -> Component:
    """A plug-in gets the values as given. So does a method that balances them, or tames them itself."""
    if method.traits.in_sample or not method.traits.built_in:
        return method
    return replace(method, build=partial(Tamed, method.build))


class InUnits(Tamer):
    """The body keeps its units, in which a setting such as a bandwidth may be given."""

    @staticmethod
    def _counted(column: Array) -> Array:
        """Each value once, so that a code such as -999 is a stray however many rows hold it."""
        return np.unique(column)

    def __call__(self, x: Array) -> Array:
        tame = super().__call__(x)
        tame *= self.scale
        tame += self.center
        return tame


@dataclass(frozen=True)
class Tamed(Wrapper):
    build: Build

    @property
    def traits(self) -> Traits:
        return Traits.of(self.part())

    def part(self) -> Any:
        return self.build()

    def fit_all(self, samples: Sequence[Sides], seeds: Sequence[int], device: str, sampling: Sampling) -> list[Fitted]:
        tamers = list(map(InUnits.of, samples))
        tame = list(map(InUnits.both, tamers, samples))
        return list(map(_behind, tamers, fit_each(self.build, tame, seeds, device, [sampling] * len(tame), ask=False)))

    def cross_fit(self, folds: Folds, rng: np.random.Generator) -> CrossFit:
        tamer, tame = InUnits.of(folds.samples), copy(folds)
        tame.samples = tamer.both(folds.samples)
        done = self.part().cross_fit(tame, rng)
        return CrossFit([_behind(tamer, model) for model in done.models], done.held_out)


def _behind(tamer: Tamer, model: Fitted) -> Fitted:
    return LogRatio(Blend([(1.0, model)]), mapping_of(model, "details"), mapping_of(model, "history"), tamer)
