"""How well weights make the denominator resemble the numerator, a column at a time.

Each figure is of the cells as they were given, without the gaps. Only the share of gaps is of all rows.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from dre_bench.protocol import Array, Sides
from dre_bench.weighting.encoding.columns import GAP, MOST_LABELS, Categorical, Column
from dre_bench.weighting.encoding.moments import differences, moments, moments_by_feature
from dre_bench.weighting.encoding.pair import Pair

SERIES = ["numerator", "before", "after"]
_SPREADS = ["ks_before", "ks_after", "variance_ratio_before", "variance_ratio_after"]
_COMMON = 0.1  # the share from which one value of a continuous column, often 0, is listed
_FEW = 12  # whole numbers, up to which all are listed
_BINS = 30
_MEAN_KS = 0.87  # of Kolmogorov's distribution


class Masses(NamedTuple):
    """A column's distinct values in order, with the weight on each in the three ``SERIES``."""

    values: Array
    shares: Array  # (3, values); a series sums to 1, or to 0 if the column has no value there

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
        """By column, the most that the samples' shares of a range or a set of values differ.

        With ``error``, √(1/n₁ + 1/n₂), less what chance alone gives on average: a lot, among hundreds of values.
        """
        pooled = (self.shares["numerator"] + self.shares[when]) / 2
        by_chance = error * (pooled * (1 - pooled) / (2 * np.pi)).clip(lower=0) ** 0.5
        gaps = self.shares["numerator"] - self.shares[when]
        # Shares that are listed need not sum to 1, so the larger of the surplus and the shortfall counts.
        sides = [(side - by_chance).groupby(level=0).sum() for side in (gaps.clip(lower=0), -gaps.clip(upper=0))]
        return pd.Series(
            pd.concat([*sides, self.spreads[f"ks_{when}"] - _MEAN_KS * error]).groupby(level=0).max(), dtype=float
        )


def row_shares(pair: Pair, ratio: Array) -> list[Array]:
    """Each row's share in the three ``SERIES``."""
    numerator, before = pair.sampling.shares(pair.samples)
    after = before * (ratio / ratio.max())
    return [numerator, before, after / after.sum()]


def chance_error(pair: Pair) -> float:
    return float(np.sqrt(sum(shares @ shares for shares in pair.sampling.shares(pair.samples))))


def feature_moments(pair: Pair, side: int, shares: Array) -> Array:
    blocks = (pair.samples[side][:, span] for span in pair.encoding.spans)
    return moments_by_feature(pair.encoding.columns, blocks, pair.codes[side], shares)


def mean_differences(pair: Pair, ratio: Array) -> pd.DataFrame:
    series = (feature_moments(pair, side, x) for side, x in zip((0, 1, 1), row_shares(pair, ratio), strict=True))
    return differences(pair.encoding.features, *series)


def balance(pair: Pair, ratio: Array) -> Balance:
    shares = row_shares(pair, ratio)
    spreads, outside, whole, histograms = {}, {}, {}, {}
    by_value: dict[tuple[str, str], Array] = {}
    for column, span, *codes in zip(pair.encoding.columns, pair.encoding.spans, *pair.codes, strict=True):
        name = column.name
        by_value |= {(name, label): found for label, found in _label_shares(column, codes, shares)}
        if isinstance(column, Categorical):
            continue
        masses = _masses(Sides(*(side[:, span.start] for side in pair.samples)), _known(codes, shares))
        if not masses.shares[:2].any(axis=1).all():
            continue
        cumulative = masses.shares.cumsum(1)
        variances = np.array([moments(masses.values[:, None], series)[1, 0] for series in masses.shares])
        with np.errstate(divide="ignore", invalid="ignore"):
            spreads[name] = [*np.abs(cumulative[1:] - cumulative[0]).max(1), *variances[1:] / variances[0]]
        low, high = np.flatnonzero(masses.shares[1])[[0, -1]]
        outside[name] = masses.shares[0, :low].sum() + masses.shares[0, high + 1 :].sum()
        histograms[name] = _histogram(masses, cumulative)
        if masses.is_codes and column.scale == "number":
            whole[name] = masses.shares
        is_tied = (masses.shares[:2].max(0) > _COMMON) & (len(masses.values) < sum(map(len, pair.samples)) / 1.1)
        is_absent = (masses.shares[0] > 0.01) & (masses.shares[1] == 0)
        is_listed = (name in whole) & (is_absent | (len(masses.values) <= _FEW))
        for index in np.flatnonzero(is_tied | is_listed):
            by_value[name, column.spell(masses.values[index])] = masses.shares[:, index]
    labels = pd.MultiIndex.from_tuples(list(by_value), names=["column", "value"])
    return Balance(
        mean_differences(pair, ratio),
        pd.DataFrame(list(spreads.values()), list(spreads), _SPREADS, dtype=float),
        pd.DataFrame(list(by_value.values()), labels, SERIES, dtype=float),
        pd.Series(outside, dtype=float),
        whole,
        histograms,
    )


def _known(codes: list[np.ndarray], shares: list[Array]) -> list[Array]:
    return [share * (side != GAP) for side, share in zip([*codes, codes[1]], shares, strict=True)]


def _totals(codes: list[np.ndarray], shares: list[Array], count: int) -> Array:
    return np.array([np.bincount(side, share, count) for side, share in zip([*codes, codes[1]], shares, strict=True)])


def _label_shares(column: Column, codes: list[np.ndarray], shares: list[Array]) -> Iterator[tuple[str, Array]]:
    totals = _totals(codes, shares, len(column.labels))
    if totals[:, GAP].any():
        yield column.gap_name, totals[:, GAP]
    known = totals[:, 1:].sum(1).clip(min=1e-300)
    for code in np.flatnonzero(totals.any(0)).tolist() if isinstance(column, Categorical) else ():
        if code != GAP:
            yield column.labels[code], totals[:, code] / known


def _masses(values: Sides, shares: list[Array]) -> Masses:
    distinct, positions = np.unique(np.concatenate(values), return_inverse=True)
    totals = _totals(np.split(positions, [len(values.numerator)]), shares, len(distinct))
    held = totals.any(0)
    return Masses(distinct[held], totals[:, held] / totals.sum(1, keepdims=True).clip(min=1e-300))


def _histogram(masses: Masses, cumulative: Array) -> tuple[Array, Array]:
    """Over all but the outer half percent of each sample, which joins the bins at the ends."""
    last = len(masses.values) - 1
    ends = [np.searchsorted(series, [0.005, 0.995]).clip(max=last) for series in cumulative[:2]]
    low, high = masses.values[np.min(ends)], masses.values[np.max(ends)]
    if masses.is_codes and high - low <= 4 * _BINS:
        edges = np.arange(low - 0.5, high + 0.5 + (step := np.ceil((high - low + 1) / _BINS)) - 1e-9, step)
    else:
        edges = np.histogram_bin_edges([low, high], _BINS)
    bins = np.searchsorted(edges[1:-1], masses.values)
    return edges, np.array([np.bincount(bins, series, len(edges) - 1) for series in masses.shares])
