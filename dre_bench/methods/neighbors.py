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


@dataclass(frozen=True, kw_only=True)
class Neighbors(GroupedMethod):
    """Nearest neighbours: each sample's share of them, or its distance to the k-th (Wang, Kulkarni and Verdú 2009)."""

    k: Count | Annotated[tuple[Count, ...], MinLen(1)] = (4, 8, 16, 32, 64, 128, 256)
    rule: Literal["counts", "distances"] = "counts"

    requires: ClassVar[tuple[str, ...]] = ("sklearn.neighbors",)
    cites: ClassVar[tuple[str, ...]] = ("wang2009divergence",)
    search_space: ClassVar[SearchSpace] = {
        "k": [k, 5, 20, 80, 500],
        "rule": ["counts", "distances"],
        "standardize": [True, False],
    }

    def fit_scaled(self, samples: Sides, rng: np.random.Generator, sampling: Sampling = SIMPLE) -> LogRatio:
        search = self._search(samples, rng)
        folds = Folds.if_grouped(samples, sampling, rng)
        if folds:
            ks, held_out = self._without_folds(folds, rng)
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

    def _search(self, samples: Sides, rng: np.random.Generator) -> "_Counts | _Distances":
        return _Counts(samples, rng) if self.rule == "counts" else _Distances(samples)

    def _without_folds(self, folds: Folds, rng: np.random.Generator) -> tuple[np.ndarray, list[Array]]:
        """Return the values of k, and each side's log ratios (k, rows) from neighbours outside a row's fold."""
        fewest = min(len(numbers) - np.bincount(numbers).max() for numbers in folds.numbers)
        is_default = self.k == Neighbors.k
        wanted = np.append(self.k, _FOR_GROUPS) if is_default else self.k
        ks = np.unique(np.minimum(wanted, fewest))
        parts = []
        for train, test in folds:
            search = self._search(train, rng)
            chosen = subsample(test, _SELECTION_ROWS // folds.count, rng)
            parts.append([search.log_ratios(rows, ks).T for rows in chosen])
        return ks, [np.hstack(side) for side in zip(*parts, strict=True)]


class _Counts:
    """r = (a / n_nu) / (b / n_de), for a and b of the k pooled neighbours. One more neighbour is shared out."""

    def __init__(self, samples: Sides, rng: np.random.Generator) -> None:
        order = rng.permutation(sum(map(len, samples)))  # so that ties favour neither sample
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
        from_denominator = ks - from_numerator
        share = self.in_numerator.mean()
        return np.asarray(np.log(1 + from_numerator / share) - np.log(1 + from_denominator / (1 - share)))


class _Distances:
    """Each density is k / (rows · the volume of the ball that holds k of its rows)."""

    def __init__(self, samples: Sides) -> None:
        self.indexes = [_Index(side) for side in samples]
        spans = np.ptp(np.concatenate(samples), axis=0)
        self.dim = np.count_nonzero(spans)
        self.least_radius = 1e-12 * (spans.max() or 1)  # repeated rows are 0 apart

    def log_ratios(self, x: Array, ks: np.ndarray, member_of: int | None = None) -> Array:
        log_densities = []
        for side, index in enumerate(self.indexes):
            extra = int(side == member_of)
            distances, _ = index.kneighbors(x, ks.max() + extra)
            radii = distances[:, ks - 1 + extra].clip(self.least_radius)
            log_densities.append(-self.dim * np.log(radii) - np.log(index.n_samples_fit_ - extra))
        return np.asarray(log_densities[0] - log_densities[1])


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


def _predict(search: _Counts | _Distances, k: int, x: Array) -> Array:
    ks = np.array([k])
    return np.concatenate([search.log_ratios(part, ks)[:, 0] for part in chunks(x, 1024)])
