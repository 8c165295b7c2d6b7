"""How two samples were drawn: each row's sampling weight, and the group that it belongs to."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from dre_bench.protocol import Array, Draw, Sides

Groups = tuple[np.ndarray, np.ndarray]  # a label for each row of each sample; a label may occur in both


class Sampling(NamedTuple):
    """Without weights all rows count alike, and without groups each is independent of the others."""

    weights: Sides | None = None  # above 0, on any scale
    groups: Groups | None = None
    split: int | None = None  # of paired data: the columns before it are one variable, and the rest another

    @property
    def is_plainly_paired(self) -> bool:
        return self.split is not None and self.weights is None and self.groups is None

    def take(self, rows: Sequence[np.ndarray]) -> "Sampling":
        """Keep these rows of each side."""
        weights = self.weights
        if weights:
            weights = Sides(weights[0][rows[0]], weights[1][rows[1]])
        groups = self.groups
        if groups:
            groups = groups[0][rows[0]], groups[1][rows[1]]
        return self._replace(weights=weights, groups=groups)

    def shares(self, samples: Sequence[Any]) -> Sides:
        """Return each row's share of its side."""
        weights = self.weights or [np.ones(len(side)) for side in samples]
        return Sides(*(side / side.sum() for side in weights))

    def units(self, samples: Sequence[Any]) -> int:
        """Count the independent rows or groups on the side that has fewer."""
        if self.groups is None:
            return min(len(side) for side in samples)
        return min(len(np.unique(side)) for side in self.groups)

    def design_effects(self, samples: Sides) -> list[float]:
        """Return how many times larger groups make the variance of each side's means, on average over the columns."""
        if not self.groups:
            return [1.0, 1.0]
        return list(map(_design_effect, samples, self.shares(samples), self.groups))

    def keywords(self, taken: Collection[str]) -> dict[str, Any]:
        """Return what to pass to a ``fit`` that has the ``taken`` keywords."""
        given = {"sample_weights": self.weights, "groups": self.groups, "split": self.split}
        return {name: value for name, value in given.items() if value is not None and name in taken}


SIMPLE = Sampling()


@dataclass(frozen=True)
class SampledDraw(Draw):
    """A draw whose training rows have weights or groups."""

    sampling: Sampling = SIMPLE


def trial_rng(seed: int, trial: int) -> np.random.Generator:
    """Return the generator that a built-in dataset draws one trial from."""
    if not trial:
        return np.random.default_rng(seed)
    return np.random.default_rng(np.random.SeedSequence(seed, spawn_key=(trial,)))


def effective_size(weights: Array) -> float:
    """Return Kish's effective sample size."""
    relative = weights / weights.max()
    return float(relative.sum() ** 2 / np.square(relative).sum())


def _design_effect(rows: Array, shares: Array, groups: np.ndarray) -> float:
    _, codes = np.unique(groups, return_inverse=True)
    effects = []
    for column in rows.T:
        if np.ptp(column):
            residuals = shares * (column - shares @ column)
            by_group = np.bincount(codes, weights=residuals)
            effects.append(np.square(by_group).sum() / np.square(residuals).sum())
    if not effects:
        return 1.0
    return max(float(np.mean(effects)), 1.0)


def group_totals(values: Sequence[Array], groups: Groups | None) -> Array:
    """Sum per-row values of both sides within each group, which gives independent terms."""
    joined = np.concatenate(values)
    if groups is None:
        return joined
    _, codes = np.unique(np.concatenate(groups), return_inverse=True)
    return np.asarray(np.bincount(codes, weights=joined), np.float64)


def shuffled_apart(joint: Array, split: int, rng: np.random.Generator) -> Array:
    """Give each row its neighbour's second variable in a random cycle, so that no pair stays together."""
    first, second = np.hsplit(rng.permutation(joint), [split])
    return np.hstack([first, np.roll(second, 1, axis=0)])


def false_pairs(joint: Array, split: int, multiple: int, rng: np.random.Generator) -> Array:
    """Draw ``multiple`` times as many pairs as there are, each with its two variables from two different rows.

    Unlike a shuffle's, their margins differ by chance from those of ``joint``. A tree needs that for its first split.
    """
    count = multiple * len(joint)
    first = rng.integers(len(joint), size=count)
    steps = rng.integers(1, len(joint), size=count)
    second = (first + steps) % len(joint)
    return np.hstack([joint[first, :split], joint[second, split:]])
