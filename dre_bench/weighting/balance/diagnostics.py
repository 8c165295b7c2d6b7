"""Measure, column by column, how closely the weighted denominator resembles the numerator.

Statistics use the original values and skip missing ones. Only the share of missing values is taken over all rows.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from dre_bench.protocol import Array, Sides
from dre_bench.weighting.encoding.columns import MISSING, MOST_LABELS, Categorical, Column
from dre_bench.weighting.encoding.pair import Pair

SERIES = ["numerator", "before", "after"]
_SPREADS = ["ks_before", "ks_after", "variance_ratio_before", "variance_ratio_after"]
_COMMON = 0.1  # a single value of a continuous column, often 0, is listed if its share is above this
_FEW = 12  # an integer column with at most this many values has them all listed
_BINS = 30
_MEAN_KS = 0.87  # the mean of Kolmogorov's distribution


class RowShares(NamedTuple):
    """The rows' weights in each of the ``SERIES``, scaled to sum to 1."""

    numerator: Array
    before: Array
    after: Array


class Masses(NamedTuple):
    """A column's distinct values in order, with the share of each in the three ``SERIES``."""

    values: Array
    shares: Array  # (3, values); a series sums to 1, or to 0 if the column has no value there

    @property
    def cumulative(self) -> Array:
        return self.shares.cumsum(axis=1)

    @property
    def is_codes(self) -> bool:
        return len(self.values) <= MOST_LABELS and bool((self.values % 1 == 0).all())


@dataclass(frozen=True)
class Balance:
    means: pd.DataFrame  # by feature: the standardised difference `before` and `after`
    spreads: pd.DataFrame  # by numeric column: Kolmogorov-Smirnov distance, and variance / the numerator's
    shares: pd.DataFrame  # by column and value: its share in each of `SERIES`
    outside: "pd.Series[float]"  # by numeric column: the numerator's share beyond the denominator's range
    codes: dict[str, Array]  # numeric columns of few whole numbers -> shares, (3, values)
    histograms: dict[str, tuple[Array, Array]]  # numeric column -> edges, and shares (3, bins)

    def distances(self, when: str, error: float = 0.0) -> "pd.Series[float]":
        """Return each column's distance between the samples, "before" or "after" weighting.

        It is the Kolmogorov-Smirnov distance or the total variation of the listed values' shares, whichever is larger.
        If ``error`` is given, as √(1/n₁ + 1/n₂), the distance expected by chance is subtracted. That is large for a
        column with hundreds of values.
        """
        pooled = (self.shares["numerator"] + self.shares[when]) / 2
        by_chance = error * (pooled * (1 - pooled) / (2 * np.pi)).clip(lower=0) ** 0.5
        surplus = self.shares["numerator"] - self.shares[when]
        # Shares that are listed need not sum to 1, so the larger of the surplus and the shortfall counts.
        total_surplus = (surplus.clip(lower=0) - by_chance).groupby(level=0).sum()
        total_shortfall = (-surplus.clip(upper=0) - by_chance).groupby(level=0).sum()
        largest_gap = self.spreads[f"ks_{when}"] - _MEAN_KS * error
        candidates = pd.concat([total_surplus, total_shortfall, largest_gap])
        return pd.Series(candidates.groupby(level=0).max(), dtype=float)


def row_shares(pair: Pair, ratio: Array) -> RowShares:
    numerator, before = pair.sampling.shares(pair.samples)
    after = before * (ratio / ratio.max())
    return RowShares(numerator, before, after / after.sum())


def chance_error(pair: Pair) -> float:
    """Return √(1/n₁ + 1/n₂), where the n are the samples' effective sizes."""
    numerator, denominator = pair.sampling.shares(pair.samples)
    return float(np.sqrt(numerator @ numerator / pair.population + denominator @ denominator))


def moments(values: Array, weights: Array) -> Array:
    """Return the weighted mean and variance of each column, as two rows."""
    if not weights.any():
        return np.full((2, values.shape[1]), np.nan)
    shares = weights / weights.sum()
    values = np.ascontiguousarray(values)
    mean = shares @ values
    return np.array([mean, shares @ np.square(values - mean)])


def moments_by_feature(
    columns: Sequence[Column], blocks: Iterable[Array], codes: Iterable[np.ndarray], weights: Array
) -> Array:
    """Return each feature's mean and variance, from each column's block of the matrix.

    Rows where the column is missing are skipped, except for the feature that indicates them.
    """
    found = []
    for column, block, own_codes in zip(columns, blocks, codes, strict=True):
        found.append(moments(block, weights * (own_codes != MISSING)))
        if (index := column.missing_feature) is not None:
            found[-1][:, [index]] = moments(block[:, [index]], weights)
    return np.hstack(found)


def differences(features: Sequence[str], target: Array, before: Array, after: Array) -> pd.DataFrame:
    """Return the standardised mean differences before and after weighting, from three results of ``moments``.

    Both are divided by the pooled standard deviation before weighting.
    """
    spread = np.sqrt((target[1] + before[1]) / 2)
    spread = np.where(spread > 1e-12 * np.abs(target[0]), spread, 1)
    standardised = {"before": (target[0] - before[0]) / spread, "after": (target[0] - after[0]) / spread}
    return pd.DataFrame(standardised, pd.Index(features))


def feature_moments(pair: Pair, side: int, shares: Array) -> Array:
    blocks = (pair.samples[side][:, span] for span in pair.encoding.spans)
    return moments_by_feature(pair.encoding.columns, blocks, pair.codes[side], shares)


def mean_differences(pair: Pair, ratio: Array) -> pd.DataFrame:
    shares = row_shares(pair, ratio)
    return differences(
        pair.encoding.features,
        target=feature_moments(pair, side=0, shares=shares.numerator),
        before=feature_moments(pair, side=1, shares=shares.before),
        after=feature_moments(pair, side=1, shares=shares.after),
    )


def by_column(pair: Pair, differences: "pd.Series[float]") -> "pd.Series[float]":
    """Return the largest absolute difference among each column's features."""
    largest = [differences.iloc[span].abs().max() for span in pair.encoding.spans]
    return pd.Series(largest, pair.names).fillna(0)


def balance(pair: Pair, ratio: Array) -> Balance:
    """Compare the numerator with the denominator, before and after these ratios weight it."""
    shares = row_shares(pair, ratio)
    spreads = {}
    outside = {}
    whole_numbers = {}
    histograms = {}
    by_value: dict[tuple[str, str], Array] = {}
    for column, span, *codes in zip(pair.encoding.columns, pair.encoding.spans, *pair.codes, strict=True):
        name = column.name
        by_value |= {(name, label): found for label, found in _label_shares(column, codes, shares)}
        if isinstance(column, Categorical):
            continue
        values = Sides(*(side[:, span.start] for side in pair.samples))
        masses = _masses(values, _known(codes, shares))
        is_in_both_samples = masses.shares[:2].any(axis=1).all()
        if not is_in_both_samples:
            continue
        spreads[name] = _spreads(masses)
        outside[name] = _share_outside(masses)
        histograms[name] = _histogram(masses)
        is_whole = masses.is_codes and column.scale == "number"
        if is_whole:
            whole_numbers[name] = masses.shares
        for index in _listed_values(masses, rows=sum(map(len, values)), is_whole=is_whole).tolist():
            by_value[name, column.spell(masses.values[index])] = masses.shares[:, index]
    labels = pd.MultiIndex.from_tuples(list(by_value), names=["column", "value"])
    return Balance(
        means=mean_differences(pair, ratio),
        spreads=pd.DataFrame(list(spreads.values()), list(spreads), _SPREADS, dtype=float),
        shares=pd.DataFrame(list(by_value.values()), labels, SERIES, dtype=float),
        outside=pd.Series(outside, dtype=float),
        codes=whole_numbers,
        histograms=histograms,
    )


def _spreads(masses: Masses) -> list[float]:
    """Return a column's line of ``_SPREADS``."""
    cumulative = masses.cumulative
    distances = np.abs(cumulative[1:] - cumulative[0]).max(axis=1)
    variances = np.array([moments(masses.values[:, None], series)[1, 0] for series in masses.shares])
    with np.errstate(divide="ignore", invalid="ignore"):
        return [*distances, *variances[1:] / variances[0]]


def _share_outside(masses: Masses) -> float:
    """Return the numerator's share beyond the denominator's range."""
    numerator, before, _ = masses.shares
    low, high = np.flatnonzero(before)[[0, -1]]
    return float(numerator[:low].sum() + numerator[high + 1 :].sum())


def _listed_values(masses: Masses, *, rows: int, is_whole: bool) -> np.ndarray:
    """Return the positions of the numbers whose shares are worth listing."""
    numerator, before, _ = masses.shares
    has_repeats = len(masses.values) < rows / 1.1
    is_listed = has_repeats & (np.maximum(numerator, before) > _COMMON)
    if is_whole:
        is_absent = (numerator > 0.01) & (before == 0)
        is_listed |= is_absent | (len(masses.values) <= _FEW)
    return np.flatnonzero(is_listed)


def _known(codes: list[np.ndarray], shares: RowShares) -> list[Array]:
    """Set the shares of rows with a missing value to 0, in each of the ``SERIES``."""
    return [share * (side != MISSING) for side, share in zip([*codes, codes[1]], shares, strict=True)]


def _totals(codes: list[np.ndarray], shares: Sequence[Array], count: int) -> Array:
    """Sum the rows' shares by code, in each of the ``SERIES``."""
    return np.array([np.bincount(side, share, count) for side, share in zip([*codes, codes[1]], shares, strict=True)])


def _label_shares(column: Column, codes: list[np.ndarray], shares: RowShares) -> Iterator[tuple[str, Array]]:
    totals = _totals(codes, shares, len(column.labels))
    if totals[:, MISSING].any():
        yield column.missing_name, totals[:, MISSING]
    known = totals[:, 1:].sum(1).clip(min=1e-300)
    if isinstance(column, Categorical):
        held = np.flatnonzero(totals.any(0))
        for code in np.setdiff1d(held, [MISSING, *column.private]).tolist():
            yield column.labels[code], totals[:, code] / known
        if column.private:
            yield column.other_name, totals[:, list(column.private)].sum(1) / known


def _masses(values: Sides, shares: list[Array]) -> Masses:
    distinct, positions = np.unique(np.concatenate(values), return_inverse=True)
    totals = _totals(np.split(positions, [len(values.numerator)]), shares, len(distinct))
    held = totals.any(0)
    return Masses(distinct[held], totals[:, held] / totals.sum(1, keepdims=True).clip(min=1e-300))


def _histogram(masses: Masses) -> tuple[Array, Array]:
    """Return bin edges and each series' shares. The outer 0.5% at each end of a sample joins the bin at that end."""
    last = len(masses.values) - 1
    ends = [np.searchsorted(series, [0.005, 0.995]).clip(max=last) for series in masses.cumulative[:2]]
    low = masses.values[np.min(ends)]
    high = masses.values[np.max(ends)]
    if masses.is_codes and high - low <= 4 * _BINS:
        step = np.ceil((high - low + 1) / _BINS)
        edges = np.arange(low - 0.5, high + 0.5 + step - 1e-9, step)
    else:
        edges = np.histogram_bin_edges([low, high], _BINS)
    bins = np.searchsorted(edges[1:-1], masses.values)
    return edges, np.array([np.bincount(bins, series, len(edges) - 1) for series in masses.shares])
