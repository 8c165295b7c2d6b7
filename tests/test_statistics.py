"""The significance marks, on simulated scores."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from dre_bench.reports.statistics import LEVEL, beats, holm, interval, ranks, told_from

NOISE = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "skewed": lambda rng, shape: rng.lognormal(0, 1.5, shape),
    "shared trials": lambda rng, shape: rng.exponential(1, shape[1]) + rng.exponential(0.3, shape),
}


@pytest.mark.parametrize("noise", NOISE)
@pytest.mark.parametrize("methods", [2, 8])
def test_with_no_real_difference_marks_are_wrong_at_most_at_the_nominal_rate(noise, methods):
    rng, repeats = np.random.default_rng(0), 400
    tables = [NOISE[noise](rng, (methods, 10)) for _ in range(repeats)]
    most = stats.binom.ppf(0.99, repeats, LEVEL)
    assert sum(told_from(scores, scores.mean(1).argmin()).any() for scores in tables) <= most
    assert sum(beats(scores, 0).any() for scores in tables) <= most


def test_a_large_difference_is_found_with_ten_trials_among_seventeen_methods():
    rng = np.random.default_rng(0)
    for _ in range(20):
        scores = rng.lognormal(0, 0.2, (17, 10)) * np.r_[1, np.full(16, 4)][:, None]
        assert told_from(scores, 0).tolist() == [False] + [True] * 16
        assert beats(scores, 16)[0]


@given(st.lists(st.floats(0, 0.1), min_size=1, max_size=8))
def test_holm_matches_its_definition(p_values):
    rejected = []
    for p in sorted(p_values):
        if p > LEVEL / (len(p_values) - len(rejected)):
            break
        rejected.append(p)
    assert holm(np.array(p_values)).tolist() == [p in rejected for p in p_values]


def test_intervals_are_paired():
    shared = np.random.default_rng(0).normal(0, 100, 200)
    assert interval(np.mean, shared + 1, shared) == pytest.approx((1, 1))
    assert np.diff(interval(np.mean, shared))[0] == pytest.approx(2 * 1.96 * stats.sem(shared), rel=0.1)


def test_failures_rank_last_even_behind_infinity():
    assert ranks(np.array([[np.nan], [np.inf], [2], [np.nan]]))[:, 0].tolist() == [3.5, 2, 1, 3.5]
