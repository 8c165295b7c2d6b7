"""Column scaling, and the fitted object that every built-in returns."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from dre_bench.common.sampling import SIMPLE, Groups, Sampling
from dre_bench.protocol import Array, Sides


def chunks(x: Array, rows: int = 4096) -> Iterator[Array]:
    """Cut rows into pieces, so that what is computed from them stays small."""
    return (x[start : start + rows] for start in range(0, len(x), rows))


def draw_seed(rng: np.random.Generator) -> int:
    return int(rng.integers(2**31))


@dataclass(frozen=True)
class Scaler:
    """One affine map for both samples, which leaves their ratio as it is."""

    center: Array | float = 0.0
    scale: Array | float = 1.0

    @classmethod
    def of(cls, samples: Sides) -> Self:
        """Centre and scale by the even mixture of the two samples."""
        means = np.array([side.mean(0) for side in samples])
        center = means.mean(0)
        scale = np.sqrt(sum(side.var(0) for side in samples) / 2 + means.var(0))
        # A constant column's spread is rounding noise, which must not be magnified.
        extremes = [bound(side, axis=0) for side in samples for bound in (np.min, np.max)]
        varies = np.ptp(extremes, axis=0) > 0
        constant_scale = np.where(center == 0, 1, np.abs(center))
        return cls(center, np.where(varies, scale, constant_scale))

    def __call__(self, x: Array) -> Array:
        scaled = x - self.center
        scaled /= self.scale
        return scaled

    def both(self, samples: Sides) -> Sides:
        return Sides(*map(self, samples))

    def read(self, function: Callable[[Array], Array], x: Array) -> Array:
        """Return the log ratios of rows, from a function of scaled rows."""
        return function(self(x))


def own_scalers(classes: Sequence[Array]) -> list[Scaler]:
    """Return a scaler for each class, so that a narrow one is as easy to fit as a wide one.

    The first two classes are the samples. A column that is constant in a class takes their pooled scale.
    """
    pooled = Scaler.of(Sides(*classes[:2])).scale
    scalers = []
    for rows in classes:
        spread = rows.std(0)
        varies = spread > 1e-12 * pooled
        scalers.append(Scaler(center=rows.mean(0), scale=np.where(varies, spread, pooled)))
    return scalers


@dataclass(frozen=True)
class LogRatio:
    """A fitted ratio, held as its logarithm because large ratios overflow."""

    function: Callable[[Array], Array]
    details: Mapping[str, Any] = field(default_factory=dict)
    history: Mapping[str, Array] = field(default_factory=dict)
    scaler: Scaler = field(default_factory=Scaler)

    def log_ratio(self, x: Array) -> Array:
        parts = [self.scaler.read(self.function, part) for part in chunks(x)]
        return np.concatenate([np.empty(0), *parts])  # there may be no rows

    def ratio(self, x: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.exp(self.log_ratio(x))


@dataclass(frozen=True, kw_only=True)
class ScaledMethod(ABC):
    """A method that sees standardised columns, unless told otherwise."""

    standardize: bool = True

    @abstractmethod
    def fit_scaled(self, samples: Sides, rng: np.random.Generator) -> LogRatio: ...

    def scaler(self, samples: Sides) -> Scaler:
        return Scaler.of(samples) if self.standardize else Scaler()

    def scaled(self, samples: Sides, rng: np.random.Generator) -> tuple[Sides, Scaler]:
        """Return the rows to fit, and the scaler of the rows to predict."""
        scaler = self.scaler(samples)
        return scaler.both(samples), scaler

    def fit(self, numerator: Array, denominator: Array, *, seed: int) -> LogRatio:
        rng = np.random.default_rng(seed)
        scaled, scaler = self.scaled(Sides(numerator, denominator), rng)
        model = self.fit_scaled(scaled, rng)
        return replace(model, scaler=scaler)


@dataclass(frozen=True, kw_only=True)
class GroupedMethod(ScaledMethod):
    """A method that keeps a group's rows together when it tunes itself."""

    @abstractmethod
    def fit_scaled(self, samples: Sides, rng: np.random.Generator, sampling: Sampling = SIMPLE) -> LogRatio: ...

    def fit(self, numerator: Array, denominator: Array, *, seed: int, groups: Groups | None = None) -> LogRatio:
        return self.fit_sampled(Sides(numerator, denominator), seed, Sampling(groups=groups))

    def fit_sampled(self, samples: Sides, seed: int, sampling: Sampling) -> LogRatio:
        rng = np.random.default_rng(seed)
        scaled, scaler = self.scaled(samples, rng)
        model = self.fit_scaled(scaled, rng, sampling)
        return replace(model, scaler=scaler)


@dataclass(frozen=True, kw_only=True)
class WeightedMethod(GroupedMethod):
    """A method that also uses sampling weights."""

    def fit(
        self,
        numerator: Array,
        denominator: Array,
        *,
        seed: int,
        sample_weights: Sides | None = None,
        groups: Groups | None = None,
    ) -> LogRatio:
        return self.fit_sampled(Sides(numerator, denominator), seed, Sampling(sample_weights, groups))
