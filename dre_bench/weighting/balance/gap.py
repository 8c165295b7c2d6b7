"""Whether held-out rows can still tell the weighted source from the target, and by which columns.

Equal means leave room for a missed peak, a wrong spread or a wrong association. This is a classifier two-sample test:
a classifier is fitted to one half of the rows, and its scores are compared on the other half. There are two:
boosted trees, and the single narrow range that differs most.
"""

from collections.abc import Callable
from dataclasses import replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from dre_bench.common.folds import Folds
from dre_bench.common.holdout import mean_and_error, pick_rows
from dre_bench.common.sampling import Sampling, effective_size
from dre_bench.methods.shared.base import LogRatio
from dre_bench.methods.shared.peaks import strongest_peak
from dre_bench.methods.shared.trees import Bins, Trees, grow_patiently
from dre_bench.protocol import Sides
from dre_bench.weighting.balance.alarms import LEVEL
from dre_bench.weighting.encoding.pair import Pair

LEAST_ROWS = 40  # independent ones, a side
_MOST_ROWS = 100_000  # a side
_MOST_CELLS = 6_000_000
_LEAST_FACTOR = 1.1  # by which a region's shares must differ to matter
_LEAST_SHARE = 0.005  # of all rows, which that difference must also reach
_MOST_NAMED = 3
_LARGEST_LOG = 30
_Fit = Callable[[Sides, Sampling, np.random.Generator], Trees]


class Gap(NamedTuple):
    """A region in which the weighted source differs from the target."""

    columns: list[str]
    target_share: float
    source_share: float


class _Half(NamedTuple):
    """Held-out rows, with trees that were fitted to the other half."""

    trees: Trees
    rows: Sides
    sampling: Sampling  # with the ratio in the denominator's weights
    ratios: Sides

    def marks(self, rows: Sides) -> Sides:
        """Return the trees' log ratios, with 0 for those too small to matter."""
        values = map(LogRatio(self.trees).log_ratio, rows)
        return Sides(*(np.where(np.abs(side) > np.log(_LEAST_FACTOR), side, 0) for side in values))

    def difference(self, marks: Sides) -> tuple[float, float]:
        """Return half the target's mean mark less the weighted source's, and its standard error.

        Where a few heavy rows carry the weight, the half may hold none of them, and then its own spread is too small.
        The target's rows there show what spread to expect.
        """
        difference, error = mean_and_error(Sides(marks.numerator, -marks.denominator), self.sampling)
        target, source = self.sampling.shares(marks)
        squares = np.square(marks.numerator - target @ marks.numerator)
        source_rows = effective_size(source / self.ratios.denominator)
        expected_variance = target @ (self.ratios.numerator * squares) / source_rows + np.square(target) @ squares
        return difference, max(error, float(np.sqrt(expected_variance)) / 2)


def can_find_gaps(pair: Pair) -> bool:
    """Return whether there is a test: margins and cells are no sample, and trees learn nothing from a few rows."""
    return not pair.is_matched_directly and pair.sampling.units(pair.samples) >= LEAST_ROWS


def find_gap(pair: Pair, log_ratio: Sides, seed: int) -> Gap | None:
    """Return the largest gap that these log ratios leave, if it is significant and large enough to matter."""
    rng = np.random.default_rng(seed)
    samples, sampling, ratios = _weighted_rows(pair, log_ratio, rng)
    if sampling.units(samples) < LEAST_ROWS // 2:
        return None
    folds = Folds(Bins.of(samples).both(samples), 2, rng, sampling)
    classifiers = [
        [_half(fit, folds, fold, ratios, rng) for fold in range(folds.count)] for fit in (_peak_trees, _boosted_trees)
    ]
    # Each half's trees were fitted to the other's test rows, so the tests are dependent.
    critical = NormalDist().inv_cdf(1 - LEVEL / (len(classifiers) * folds.count))
    gaps = []
    for halves in classifiers:
        marks = [half.marks(half.rows) for half in halves]
        differences = map(_Half.difference, halves, marks)
        is_significant = any(difference > critical * error for difference, error in differences)
        if is_significant and (regions := _regions(folds.join(marks), sampling)):
            columns = _columns(pair, halves, rng)
            gaps += [Gap(columns, target_share, source_share) for target_share, source_share in regions]
    if not gaps:
        return None
    largest_first = sorted(gaps, key=lambda gap: -abs(gap.target_share - gap.source_share))
    columns = list(dict.fromkeys(name for gap in largest_first for name in gap.columns))
    return largest_first[0]._replace(columns=columns)


def _weighted_rows(pair: Pair, log_ratio: Sides, rng: np.random.Generator) -> tuple[Sides, Sampling, Sides]:
    """Return an affordable number of the rows, their weights after weighting, and their ratios with a mean of 1."""
    shares = pair.sampling.shares(pair.samples)
    largest = log_ratio.denominator.max()
    relative = Sides(*(np.exp((side - largest).clip(max=_LARGEST_LOG)) for side in log_ratio))
    mean = shares.denominator @ relative.denominator
    weights = Sides(shares.numerator, shares.denominator * relative.denominator)
    limit = min(_MOST_ROWS, _MOST_CELLS // (2 * pair.samples.numerator.shape[1]))
    picked = pick_rows(pair.samples, limit, rng)
    rows = [own[side[own] > 0] for own, side in zip(picked, weights, strict=True)]
    samples = Sides(*(side[own] for side, own in zip(pair.samples, rows, strict=True)))
    ratios = Sides(*(side[own] / mean for side, own in zip(relative, rows, strict=True)))
    return samples, Sampling(weights, pair.sampling.groups).take(rows), ratios


def _half(fit: _Fit, folds: Folds, fold: int, ratios: Sides, rng: np.random.Generator) -> _Half:
    train, held_out = folds.split(fold)
    train_sampling, held_sampling = folds.sampling_of(fold)
    return _Half(fit(train, train_sampling, rng), held_out, held_sampling, folds.over(ratios).inside(fold))


def _peak_trees(train: Sides, sampling: Sampling, rng: np.random.Generator) -> Trees:
    peak = strongest_peak(train, sampling.shares(train))
    return Trees([peak.tree] if peak else [], intercept=0.0)


def _boosted_trees(train: Sides, sampling: Sampling, rng: np.random.Generator) -> Trees:
    """Boost on three quarters of the rows, and stop on the rest."""
    inner = Folds.up_to(train, 4, rng, sampling)
    growing, stopping = inner.split(0)
    growing_weights, stopping_weights = map(_balanced_weights, inner.sampling_of(0), (growing, stopping))
    leaf_rows = int(np.clip(min(map(len, growing)) // 4, 5, 50))
    trees, scores = grow_patiently(
        growing, growing_weights, stopping, stopping_weights, leaf_rows=leaf_rows, rounds=40, patience=5
    )
    return replace(trees, nodes=trees.nodes[: int(np.argmax(scores))])


def _balanced_weights(sampling: Sampling, samples: Sides) -> Sides:
    """Give both sides the same total weight, which is the smaller effective sample size."""
    shares = sampling.shares(samples)
    total = min(map(effective_size, shares))
    return Sides(*(side * total for side in shares))


def _regions(marks: Sides, sampling: Sampling) -> list[tuple[float, float]]:
    """Return the two samples' shares where the source is marked short, and where in excess, if they differ enough."""
    shares = sampling.shares(marks)
    regions = []
    for sign in (1, -1):
        target, source = (float(share @ (sign * side > 0)) for share, side in zip(shares, marks, strict=True))
        more, fewer = (target, source) if sign > 0 else (source, target)
        if more >= _LEAST_FACTOR * fewer and more - fewer >= _LEAST_SHARE:
            regions.append((target, source))
    return regions


def _columns(pair: Pair, halves: list[_Half], rng: np.random.Generator) -> list[str]:
    """Name the columns whose shuffling takes most from the held-out difference."""
    falls = dict.fromkeys(pair.names, 0.0)
    for half in halves:
        whole, _ = half.difference(half.marks(half.rows))
        used = half.trees.columns
        for name, span in zip(pair.names, pair.encoding.spans, strict=True):
            if used.isdisjoint(range(span.start, span.stop)):
                continue
            shuffled = Sides(*map(np.copy, half.rows))
            # The values come from the target for both sides, so that the column says nothing of the side.
            for side in shuffled:
                side[:, span] = half.rows.numerator[rng.integers(len(half.rows.numerator), size=len(side)), span]
            falls[name] += whole - half.difference(half.marks(shuffled))[0]
    largest = sorted(falls, key=falls.__getitem__, reverse=True)[:_MOST_NAMED]
    return [name for name in largest if name == largest[0] or falls[name] > falls[largest[0]] / 3]
