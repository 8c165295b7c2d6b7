"""Two-sample tests that allow for ties, sampling weights and groups."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import stats

from dre_bench.common.sampling import Sampling, effective_size, group_totals
from dre_bench.protocol import Sides
from dre_bench.weighting.rare_rows import (
    RARE,
    Designs,
    designs_of,
    repeated_value_p_values,
    tail_p_values,
    value_p_value,
)

_SPREADS_PART = 0.75  # of the level at which a column's shape is tested


class RankTest(NamedTuple):
    p_value: float
    auc: float  # the area under the ROC curve


def bonferroni(p_values: Sequence[float]) -> float:
    """Combine p-values, however they depend on each other."""
    return min(1.0, len(p_values) * float(min(p_values)))


def column_p_values(samples: Sides, sampling: Sampling, spans: Sequence[slice], population: float = 1) -> list[float]:
    """Test each column alone, from its span of features. The p-values are corrected for the number of columns.

    Each numerator row stands for ``population`` units.
    """
    tests = _ColumnTests(sampling=sampling, designs=designs_of(samples, sampling), population=population)
    p_values = []
    for span in spans:
        features = [Sides(*(side[:, index] for side in samples)) for index in range(span.start, span.stop)]
        p_values.append(min(1.0, len(spans) * tests.column(features)))
    return p_values


@dataclass(frozen=True)
class _ColumnTests:
    """The tests of one column. Each method returns a p-value."""

    sampling: Sampling
    designs: Designs
    population: float  # the tests of rare rows ignore it, since a rare cell's share was rounded to whole rows

    def column(self, features: list[Sides]) -> float:
        """Test each of a column's features for a difference in location, and a column of numbers in shape too."""
        first, *indicators = features
        p_values = [self.indicator(indicator) for indicator in indicators]
        if len(np.unique(np.concatenate(first))) > 2:
            p_values += [self.location(first), self.shape(first)]
        else:
            p_values.append(self.indicator(first))
        return bonferroni(p_values)

    def location(self, values: Sides) -> float:
        return rank_test(values, self.sampling, both_ways=True, population=self.population).p_value

    def indicator(self, values: Sides) -> float:
        """Test a feature of at most two values. If one is rare, the rank test would be far too cautious."""
        joined = np.concatenate(values)
        for value in (joined.min(), joined.max()):
            if np.mean(joined == value) <= RARE:
                return value_p_value(values, value, self.designs)
        return self.location(values)

    def shape(self, values: Sides) -> float:
        """Test a column's spread, its tails and its repeated values.

        They share one test's level, so that looking for rare rows takes no power from the test of location.
        """
        from_middle = Sides(*(np.abs(side - 0.5) for side in _ranks(values, self.sampling)))
        spread = self.location(from_middle)
        families = [tail_p_values(values, self.designs), repeated_value_p_values(values, self.designs)]
        rare = [bonferroni(family) for family in families if family]
        if not rare:
            return spread
        return min(1.0, spread / _SPREADS_PART, bonferroni(rare) / (1 - _SPREADS_PART))


def rank_test(scores: Sides, sampling: Sampling, *, both_ways: bool = False, population: float = 1) -> RankTest:
    """Run a rank-sum test.

    The alternative is that the numerator's scores are higher or, with ``both_ways``, that either sample's are. Each
    numerator row stands for ``population`` units, which divides its sampling variance.
    """
    shares = sampling.shares(scores)
    ranks = _ranks(scores, sampling)
    terms = [shares.numerator * (ranks.numerator - 0.5), shares.denominator * (0.5 - ranks.denominator)]
    difference = terms[0].sum() + terms[1].sum()

    # The unpooled variance holds under any weights, but may be far too small with few rows or many ties.
    errors = [terms[0] / np.sqrt(population), terms[1]]
    unpooled = np.square(group_totals(errors, sampling.groups)).sum()
    all_ranks = np.concatenate(ranks)
    middle = all_ranks.mean()
    deviations = group_totals([ranks.numerator - middle, middle - ranks.denominator], sampling.groups)
    variance_of_a_rank = np.square(deviations).sum() / (len(all_ranks) - 1)
    inverse_sizes = shares.numerator @ shares.numerator / population + shares.denominator @ shares.denominator
    pooled = variance_of_a_rank * inverse_sizes
    if pooled < 1e-20:
        return RankTest(p_value=1.0, auc=0.5)

    units = min(sampling.units(scores), *map(effective_size, shares))
    dof = max(units - 1, 1)
    statistic = difference / np.sqrt(max(unpooled, pooled))
    p_value = 2 * stats.t.sf(abs(statistic), dof) if both_ways else stats.t.sf(statistic, dof)
    return RankTest(p_value=float(p_value), auc=float(0.5 + difference))


def _ranks(scores: Sides, sampling: Sampling) -> Sides:
    """Return mid-ranks from 0 to 1, within an equal mixture of the two weighted samples."""
    joined = np.concatenate(scores)
    if np.isnan(joined).any():
        raise ValueError("Its ratio is NaN on some rows.")
    _, positions = np.unique(joined, return_inverse=True)
    masses = np.bincount(positions, weights=np.concatenate(sampling.shares(scores)) / 2)
    mid_ranks = masses.cumsum() - masses / 2
    return Sides(*np.split(mid_ranks[positions], [len(scores.numerator)]))


def placements(scores: Sides, sampling: Sampling) -> Sides:
    """Return DeLong's placement values. On either side, their weighted mean is the area under the ROC curve.

    A numerator row's is the share of the denominator that it outscores, and a denominator row's is the share of the
    numerator that outscores it.
    """
    distinct, positions = np.unique(np.concatenate(scores), return_inverse=True)
    by_side = np.split(positions, [len(scores.numerator)])
    below = []
    for side, shares in zip(by_side, sampling.shares(scores), strict=True):
        masses = np.bincount(side, weights=shares, minlength=len(distinct))
        below.append(masses.cumsum() - masses / 2)
    return Sides(below[1][by_side[0]], 1 - below[0][by_side[1]])
