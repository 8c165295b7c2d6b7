"""Two-sample tests that allow for ties, sampling weights and groups."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from dre_bench.common.sampling import Sampling, effective_size, group_totals
from dre_bench.protocol import Sides


class RankTest(NamedTuple):
    p_value: float
    auc: float  # the area under the ROC curve


def bonferroni(p_values: Sequence[float]) -> float:
    """Combine p-values, however they depend on each other."""
    return min(1.0, len(p_values) * float(min(p_values)))


def column_p_values(samples: Sides, sampling: Sampling, spans: Sequence[slice]) -> list[float]:
    """Test each column alone, from its span of features. The p-values are corrected for the number of columns."""
    p_values = []
    for span in spans:
        features = [Sides(*(side[:, index] for side in samples)) for index in range(span.start, span.stop)]
        p_values.append(min(1.0, len(spans) * _column_p_value(features, sampling)))
    return p_values


def _column_p_value(features: list[Sides], sampling: Sampling) -> float:
    """Test one column for a difference in location or in spread."""
    p_values = [rank_test(feature, sampling, both_ways=True).p_value for feature in features]
    values = features[0]
    if len(np.unique(np.concatenate(values))) > 2:
        from_middle = Sides(*(np.abs(side - 0.5) for side in _ranks(values, sampling)))
        p_values.append(rank_test(from_middle, sampling, both_ways=True).p_value)
    return bonferroni(p_values)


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
