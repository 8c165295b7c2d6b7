"""Two-sample tests that allow for ties, sampling weights and groups."""

from collections.abc import Sequence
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


def column_p_values(samples: Sides, sampling: Sampling, spans: Sequence[slice]) -> list[float]:
    """Test each column alone, from its span of features. The p-values are corrected for the number of columns."""
    designs = designs_of(samples, sampling)
    p_values = []
    for span in spans:
        features = [Sides(*(side[:, index] for side in samples)) for index in range(span.start, span.stop)]
        p_values.append(min(1.0, len(spans) * _column_p_value(features, sampling, designs)))
    return p_values


def _column_p_value(features: list[Sides], sampling: Sampling, designs: Designs) -> float:
    """Test each of a column's features for a difference in location, and a column of numbers in shape too."""
    first, *indicators = features
    p_values = [_indicator_p_value(indicator, sampling, designs) for indicator in indicators]
    if len(np.unique(np.concatenate(first))) > 2:
        p_values.append(rank_test(first, sampling, both_ways=True).p_value)
        p_values.append(_shape_p_value(first, sampling, designs))
    else:
        p_values.append(_indicator_p_value(first, sampling, designs))
    return bonferroni(p_values)


def _indicator_p_value(values: Sides, sampling: Sampling, designs: Designs) -> float:
    """Test a feature of at most two values. If one is rare, the rank test's approximation would be far too cautious."""
    joined = np.concatenate(values)
    for value in (joined.min(), joined.max()):
        if np.mean(joined == value) <= RARE:
            return value_p_value(values, value, designs)
    return rank_test(values, sampling, both_ways=True).p_value


def _shape_p_value(values: Sides, sampling: Sampling, designs: Designs) -> float:
    """Test a column's spread, its tails and its repeated values.

    They share one test's level, so that looking for rare rows takes no power from the test of location.
    """
    from_middle = Sides(*(np.abs(side - 0.5) for side in _ranks(values, sampling)))
    spread = rank_test(from_middle, sampling, both_ways=True).p_value
    families = [tail_p_values(values, designs), repeated_value_p_values(values, designs)]
    rare = [bonferroni(family) for family in families if family]
    if not rare:
        return spread
    return min(1.0, spread / _SPREADS_PART, bonferroni(rare) / (1 - _SPREADS_PART))


def rank_test(scores: Sides, sampling: Sampling, *, both_ways: bool = False) -> RankTest:
    """Run a rank-sum test.

    The alternative is that the numerator's scores are higher or, with ``both_ways``, that either sample's are.
    """
    shares = sampling.shares(scores)
    ranks = _ranks(scores, sampling)
    terms = [shares.numerator * (ranks.numerator - 0.5), shares.denominator * (0.5 - ranks.denominator)]
    difference = terms[0].sum() + terms[1].sum()

    # The unpooled variance holds under any weights, but may be far too small with few rows or many ties.
    unpooled = np.square(group_totals(terms, sampling.groups)).sum()
    all_ranks = np.concatenate(ranks)
    middle = all_ranks.mean()
    deviations = group_totals([ranks.numerator - middle, middle - ranks.denominator], sampling.groups)
    variance_of_a_rank = np.square(deviations).sum() / (len(all_ranks) - 1)
    pooled = variance_of_a_rank * sum(side @ side for side in shares)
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
