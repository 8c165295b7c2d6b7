"""Cutting two samples into parts, to hold each out in turn."""

from collections.abc import Iterator, Sequence
from copy import copy

import numpy as np

from dre_bench.common.holdout import pick_rows
from dre_bench.common.sampling import SIMPLE, Groups, Sampling, shuffled_apart
from dre_bench.protocol import InputError, Sides


class Folds:
    """Both samples, each cut at random into ``count`` parts. Rows of one group share a part."""

    def __init__(self, samples: Sides, count: int, rng: np.random.Generator, sampling: Sampling = SIMPLE) -> None:
        if not 2 <= count <= min(map(len, samples)):
            raise InputError(f"Cannot make {count} folds: it takes at least 2, and a row from each sample in each.")
        self.samples = samples
        self.count = count
        self.sampling = sampling
        if sampling.is_plainly_paired and len(samples.numerator) >= 2 * count:
            self._pair_within_folds(rng)
        elif sampling.groups is None:
            self.numbers = [rng.permutation(len(side)) % count for side in samples]
        else:
            self.numbers = _deal_groups(sampling.groups, count, rng)

    def _pair_within_folds(self, rng: np.random.Generator) -> None:
        """Cut the pairs into folds, and shuffle the denominator anew within each.

        Otherwise halves of the held-out pairs would be among the training rows.
        """
        joint = self.samples.numerator
        numbers = rng.permutation(len(joint)) % self.count
        shuffled = np.empty_like(joint)
        for fold in range(self.count):
            inside = numbers == fold
            shuffled[inside] = shuffled_apart(joint[inside], self.sampling.split or 0, rng)
        self.samples = Sides(joint, shuffled)
        self.numbers = [numbers, numbers]

    @classmethod
    def up_to(cls, samples: Sides, count: int, rng: np.random.Generator, sampling: Sampling = SIMPLE) -> "Folds":
        """Return ``count`` folds, or as many as the rows or groups allow."""
        return cls(samples, min(count, sampling.units(samples)), rng, sampling)

    @classmethod
    def if_grouped(cls, samples: Sides, sampling: Sampling, rng: np.random.Generator, count: int = 5) -> "Folds | None":
        """Return folds of whole groups, or None if there are no groups.

        Leaving out a single row then tests nothing, because the rest of its group stays in the fit.
        """
        return None if sampling.groups is None else cls.up_to(samples, count, rng, sampling)

    def thinned(self, limit: int, rng: np.random.Generator) -> "Folds":
        """Return folds of at most ``limit`` rows a side, each in the part that it had."""
        if max(map(len, self.samples)) <= limit:
            return self
        rows = pick_rows(self.samples, limit, rng)
        fewer = copy(self)
        fewer.samples = Sides(*(side[kept] for side, kept in zip(self.samples, rows, strict=True)))
        fewer.numbers = [numbers[kept] for numbers, kept in zip(self.numbers, rows, strict=True)]
        fewer.sampling = self.sampling.take(rows)
        return fewer

    def over(self, samples: Sides) -> "Folds":
        """Return the same folds, over other columns of the same rows."""
        other = copy(self)
        other.samples = samples
        return other

    def sampling_of(self, fold: int) -> tuple[Sampling, Sampling]:
        """Return the weights and groups of the rows outside a fold, and of those inside it."""
        inside = [numbers == fold for numbers in self.numbers]
        outside = [~rows for rows in inside]
        return self.sampling.take(outside), self.sampling.take(inside)

    def split(self, fold: int) -> tuple[Sides, Sides]:
        """Return the rows outside a fold, and those inside it."""
        outside = Sides(*(side[numbers != fold] for side, numbers in zip(self.samples, self.numbers, strict=True)))
        return outside, self.inside(fold)

    def inside(self, fold: int) -> Sides:
        """Return the rows inside a fold."""
        return Sides(*(side[numbers == fold] for side, numbers in zip(self.samples, self.numbers, strict=True)))

    def __iter__(self) -> Iterator[tuple[Sides, Sides]]:
        return map(self.split, range(self.count))

    def join(self, parts: Sequence[Sides]) -> Sides:
        """Put each fold's per-row values back in the rows' order."""
        joined = Sides(*(np.empty(len(side)) for side in self.samples))
        for fold, part in enumerate(parts):
            for whole, values, numbers in zip(joined, part, self.numbers, strict=True):
                whole[numbers == fold] = values
        return joined


def _deal_groups(groups: Groups, count: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Return the fold of each row of each side, such that a group's rows share one."""
    labels, codes = np.unique(np.concatenate(groups), return_inverse=True)
    sides = np.split(codes, [len(groups[0])])
    if min(len(np.unique(side)) for side in sides) < count:
        raise InputError(f"Cannot make {count} folds: it takes a group from each sample in each.")
    # Dealt in turn through the numerator's own groups, the shared ones and the rest, so each side's are spread evenly.
    every_code = np.arange(len(labels))
    in_numerator = np.isin(every_code, sides[0]).astype(int)
    in_denominator = np.isin(every_code, sides[1]).astype(int)
    tie_breaks = rng.permutation(len(labels))
    order = np.lexsort((tie_breaks, in_denominator - in_numerator))
    fold_of = np.argsort(order) % count
    return [fold_of[side] for side in sides]
