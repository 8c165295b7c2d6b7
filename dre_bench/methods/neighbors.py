from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from annotated_types import MinLen

from dre_bench.common.folds import Folds
from dre_bench.common.holdout import logistic_losses, mean_and_error, subsample
from dre_bench.common.sampling import SIMPLE, Sampling
from dre_bench.methods.shared.base import GroupedMethod, LogRatio, chunks
from dre_bench.protocol import Array, Count, SearchSpace, Sides

_SELECTION_ROWS = 500  # a side; their neighbours are sought among all rows
_FOR_GROUPS = (512, 1024, 2048)  # join the default k, since a few groups may fill a small neighbourhood
_ROUNDING = 1e-12  # squared distances are tied if they differ by less than this share of the rows' squared lengths


@dataclass(frozen=True, kw_only=True)
class Neighbors(GroupedMethod):
    """Nearest neighbours: each sample's share of them, or its distance to the k-th (Wang, Kulkarni and Verdú 2009)."""

    k: Count | Annotated[tuple[Count, ...], MinLen(1)] = (4, 8, 16, 32, 64, 128, 256)
    rule: Literal["counts", "distances"] = "counts"

    revision = 1
    requires: ClassVar[tuple[str, ...]] = ("sklearn.neighbors",)
    method_family = "density"
    cites: ClassVar[tuple[str, ...]] = ("wang2009divergence",)
    search_space: ClassVar[SearchSpace] = {
        "k": [k, 5, 20, 80, 500],
        "rule": ["counts", "distances"],
        "standardize": [True, False],
    }

    def fit_scaled(self, samples: Sides, rng: np.random.Generator, sampling: Sampling = SIMPLE) -> LogRatio:
        tied = distances_can_tie(samples)
        search = self._search(samples, rng, tied=tied)
        folds = Folds.if_grouped(samples, sampling, rng)
        if folds:
            ks, held_out = self._without_folds(folds, rng, tied=tied)
        else:
            most = min(map(len, samples)) - 1
            ks = np.unique(np.minimum(self.k, most))
            chosen = subsample(samples, _SELECTION_ROWS, rng)
            held_out = [search.log_ratios(rows, ks, member_of=side).T for side, rows in enumerate(chosen)]
        losses = []
        for numerator, denominator in zip(*held_out, strict=True):  # for each k
            loss, _ = mean_and_error(logistic_losses(Sides(numerator, denominator)))
            losses.append(loss)
        k = int(ks[np.argmin(losses)])
        return LogRatio(partial(_predict, search, k), {"k": k})

    def _search(self, samples: Sides, rng: np.random.Generator, *, tied: bool) -> "_Search":
        if tied:
            return _TiedCounts(samples) if self.rule == "counts" else _TiedDistances(samples)
        return _Counts(samples, rng) if self.rule == "counts" else _Distances(samples)

    def _without_folds(self, folds: Folds, rng: np.random.Generator, *, tied: bool) -> tuple[np.ndarray, list[Array]]:
        """Return the values of k, and each side's log ratios (k, rows) from neighbours outside a row's fold."""
        fewest = min(len(numbers) - np.bincount(numbers).max() for numbers in folds.numbers)
        is_default = self.k == Neighbors.k
        wanted = np.append(self.k, _FOR_GROUPS) if is_default else self.k
        ks = np.unique(np.minimum(wanted, fewest))
        parts = []
        for train, test in folds:
            search = self._search(train, rng, tied=tied)
            chosen = subsample(test, _SELECTION_ROWS // folds.count, rng)
            parts.append([search.log_ratios(rows, ks).T for rows in chosen])
        return ks, [np.hstack(side) for side in zip(*parts, strict=True)]


def distances_can_tie(samples: Sides) -> bool:
    """Return whether two rows may well be equally far from a third.

    That takes a row that is in both samples, or else a value that repeats within one sample in every column.
    """
    pooled = np.concatenate(samples)
    columns = zip(samples.numerator.T, samples.denominator.T, strict=True)
    return all(any(map(_repeats, sides)) for sides in columns) or _repeats(pooled)


def _repeats(rows: Array) -> bool:
    return len(np.unique(rows, axis=0)) < len(rows)


class _Counts:
    """r = (a / n_nu) / (b / n_de), for a and b of the k pooled neighbours. One more neighbour is shared out."""

    def __init__(self, samples: Sides, rng: np.random.Generator) -> None:
        order = rng.permutation(sum(map(len, samples)))  # so that a chance tie favours neither sample
        self.index = _Index(np.concatenate(samples)[order])
        self.in_numerator = order < len(samples.numerator)

    def log_ratios(self, x: Array, ks: np.ndarray, member_of: int | None = None) -> Array:
        """Return (rows, len(ks)). Rows that are members of a sample are not their own neighbours."""
        extra = int(member_of is not None)
        neighbors = self.index.kneighbors(x, ks.max() + extra, return_distance=False)
        running_counts = self.in_numerator[neighbors].cumsum(1)
        from_numerator = running_counts[:, ks - 1 + extra]
        if member_of == 0:
            from_numerator = from_numerator - 1  # the row itself
        from_numerator = from_numerator.clip(0, ks)
        return _log_ratio_of_counts(from_numerator, ks - from_numerator, share=self.in_numerator.mean())


class _TiedCounts:
    """The same ratio, with every row that is as near as the k-th."""

    def __init__(self, samples: Sides) -> None:
        self.balls = _Balls(samples)
        self.share = len(samples.numerator) / sum(map(len, samples))

    def log_ratios(self, x: Array, ks: np.ndarray, member_of: int | None = None) -> Array:
        extra = int(member_of is not None)
        _, counts = self.balls.around(x, ks + extra)
        if member_of is not None:
            counts[member_of] -= 1  # the row itself
        from_numerator, from_denominator = counts.clip(0)
        return _log_ratio_of_counts(from_numerator, from_denominator, share=self.share)


def _log_ratio_of_counts(from_numerator: np.ndarray, from_denominator: np.ndarray, share: float) -> Array:
    return np.asarray(np.log(1 + from_numerator / share) - np.log(1 + from_denominator / (1 - share)))


class _Distances:
    """Each density is k / (rows · the volume of the ball that holds k of its rows)."""

    def __init__(self, samples: Sides) -> None:
        self.indexes = [_Index(side) for side in samples]
        self.dim, self.least_radius = _dim_and_least_radius(samples)

    def log_ratios(self, x: Array, ks: np.ndarray, member_of: int | None = None) -> Array:
        log_densities = []
        for side, index in enumerate(self.indexes):
            extra = int(side == member_of)
            distances, _ = index.kneighbors(x, ks.max() + extra)
            radii = distances[:, ks - 1 + extra].clip(self.least_radius)
            log_densities.append(-self.dim * np.log(radii) - np.log(index.n_samples_fit_ - extra))
        return np.asarray(log_densities[0] - log_densities[1])


class _TiedDistances:
    """The same densities, with all the rows in the ball in place of k."""

    def __init__(self, samples: Sides) -> None:
        self.balls = [_Balls([side]) for side in samples]
        self.sizes = [len(side) for side in samples]
        self.dim, self.least_radius = _dim_and_least_radius(samples)

    def log_ratios(self, x: Array, ks: np.ndarray, member_of: int | None = None) -> Array:
        log_densities = []
        for side, (balls, size) in enumerate(zip(self.balls, self.sizes, strict=True)):
            extra = int(side == member_of)
            radii, (counts,) = balls.around(x, ks + extra)
            shares = (counts - extra) / (size - extra)
            log_densities.append(np.log(shares) - self.dim * np.log(radii.clip(self.least_radius)))
        return np.asarray(log_densities[0] - log_densities[1])


def _dim_and_least_radius(samples: Sides) -> tuple[int, float]:
    spans = np.ptp(np.concatenate(samples), axis=0)
    least_radius = 1e-12 * (spans.max() or 1)  # repeated rows are 0 apart
    return int(np.count_nonzero(spans)), least_radius


class _Balls:
    """Finds the smallest balls that hold k rows, and counts each sample's rows in them. Copies are searched once."""

    def __init__(self, samples: Sequence[Array]) -> None:
        distinct, codes = np.unique(np.concatenate(samples), axis=0, return_inverse=True)
        ends = np.cumsum([len(side) for side in samples])
        by_sample = np.split(codes.ravel(), ends[:-1])
        self.copies = np.array([np.bincount(own, minlength=len(distinct)) for own in by_sample])
        self.index = _Index(distinct)

    def around(self, x: Array, ks: np.ndarray, reach: int | None = None) -> tuple[Array, np.ndarray]:
        """Return the radii (rows, len(ks)) and the counts (samples, rows, len(ks)), from the ``reach`` nearest rows."""
        reach = min(reach or ks.max() + 1, self.index.n_samples_fit_)
        distances, neighbors = self.index.kneighbors(x, reach)
        squares = np.square(distances)
        rounding = _ROUNDING * (np.vecdot(x, x)[:, None] + squares)
        squares[squares <= rounding] = 0
        running_counts = self.copies[:, neighbors].cumsum(2)
        totals = running_counts.sum(0)
        kth = np.column_stack([(totals < k).sum(1) for k in ks])
        limits = np.take_along_axis(squares + rounding, kth, axis=1)
        last = np.column_stack([(squares <= limit[:, None]).sum(1) - 1 for limit in limits.T])
        radii = np.sqrt(np.take_along_axis(squares, kth, axis=1))
        counts = np.take_along_axis(running_counts, last[None], axis=2)
        may_tie_further = last.max(1) == reach - 1
        if reach < self.index.n_samples_fit_ and may_tie_further.any():
            radii[may_tie_further], counts[:, may_tie_further] = self.around(x[may_tie_further], ks, 2 * reach)
        return radii, counts


@dataclass
class _Index:
    """Stands in for scikit-learn's ``NearestNeighbors``, and pickles as its rows alone."""

    rows: Array

    @property
    def n_samples_fit_(self) -> int:
        return len(self.rows)

    def kneighbors(self, x: Array, count: int, return_distance: bool = True) -> Any:
        return self._search.kneighbors(x, count, return_distance)

    @cached_property
    def _search(self) -> Any:
        from sklearn.neighbors import NearestNeighbors

        return NearestNeighbors().fit(self.rows)

    def __getstate__(self) -> dict[str, Array]:
        return {"rows": self.rows}


_Search = _Counts | _TiedCounts | _Distances | _TiedDistances


def _predict(search: _Search, k: int, x: Array) -> Array:
    ks = np.array([k])
    return np.concatenate([search.log_ratios(part, ks)[:, 0] for part in chunks(x, 1024)])
