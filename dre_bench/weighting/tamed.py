"""Compress the tails of users' columns before a built-in method sees them.

Otherwise one typo or a long tail would set a column's scale, and its other values would all look alike. The map is
one-to-one, so it does not change the density ratio.
"""

from collections.abc import Sequence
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
    """Wrap a built-in method so that it sees columns with compressed tails.

    Plug-ins are not wrapped. Nor are ``in_sample`` methods, which balance the original values or compress them
    themselves.
    """
    if method.traits.in_sample or not method.traits.built_in:
        return method
    return replace(method, build=partial(Tamed, method.build))


class InUnits(Tamer):
    """A ``Tamer`` that keeps central values in their own units, so that a setting such as a bandwidth still applies."""

    @staticmethod
    def _counted(column: Array) -> Array:
        """Count each value once, so that a code such as -999 is an outlier however many rows hold it."""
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
        models = fit_each(self.build, tame, seeds, device, samplings=[sampling] * len(tame), ask=False)
        return list(map(_chained, tamers, models))

    def cross_fit(self, folds: Folds, rng: np.random.Generator) -> CrossFit:
        tamer = InUnits.of(folds.samples)
        done = self.part().cross_fit(folds.over(tamer.both(folds.samples)), rng)
        return CrossFit([_chained(tamer, model) for model in done.models], done.held_out)


def _chained(tamer: Tamer, model: Fitted) -> Fitted:
    """Return a model that applies ``tamer`` to its input and then calls ``model``."""
    details = mapping_of(model, "details")
    history = mapping_of(model, "history")
    return LogRatio(Blend([(1.0, model)]), details, history, scaler=tamer)
