"""The significance marks and intervals, on simulated scores."""

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st
from scipy import stats

from dre_bench.bench.reports.statistics import (
    LEVEL,
    bold,
    critical_difference,
    holm,
    interval,
    is_decided_by_few,
    ranks,
    shown,
    versus,
)

NOISE = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "skewed": lambda rng, shape: rng.lognormal(0, 1.5, shape),
    "no variance": lambda rng, shape: 1 + rng.pareto(1.1, shape),
    "shared trials": lambda rng, shape: rng.exponential(1, shape[1]) + rng.exponential(0.3, shape),
}


@pytest.mark.parametrize("noise", NOISE)
@pytest.mark.parametrize(("trials", "most"), [(5, 0.08), (10, 0.065)])
def test_two_equal_methods_seldom_get_a_verdict(noise, trials, most):
    rng = np.random.default_rng(0)
    tables = (NOISE[noise](rng, (11, trials)) for _ in range(600))  # ten rows against one, which makes 6,000 pairs
    assert np.mean([versus(scores, 0)[1:] != 0 for scores in tables]) < most


@given(
    errors=st.lists(st.floats(1e-9, 1e9), min_size=5, max_size=5),
    factors=st.lists(st.floats(2, 1e12), min_size=5, max_size=5),
    center=st.sampled_from(["mean", "median"]),
)
@settings(max_examples=100)
def test_a_row_twice_as_good_in_every_trial_is_told_apart(errors, factors, center):
    scores = np.array([errors, np.multiply(errors, factors), errors])
    assert versus(scores, 1, center).tolist() == [1, 0, 1]
    assert bold(scores, center).tolist() == [True, False, True]
    assert versus(-scores, 0, center).tolist() == [0, 1, 0]  # where higher is better


@given(seed=st.integers(0, 1000), rows=st.integers(3, 30))
def test_a_verdict_is_a_paired_t_test_whatever_else_is_shown(seed, rows):
    rng = np.random.default_rng(seed)
    scores = rng.lognormal(rng.normal(0, 0.4, (rows, 1)), 0.3, (rows, 6))
    scores[-1] -= 1.5
    for row, verdict in enumerate(versus(scores, 0)[1:], 1):
        own, rival = scores[row], scores[0]
        test = stats.ttest_1samp((rival - own) / (rival + own if own.min() > 0 else 1), 0)
        agrees = np.sign(test.statistic) == np.sign(rival.mean() - own.mean())
        assert verdict == versus(scores[[0, row]], 0)[1] == np.sign(test.statistic) * (test.pvalue < LEVEL and agrees)


def test_a_large_difference_is_found_with_ten_trials_among_seventeen_methods():
    rng = np.random.default_rng(0)
    for _ in range(20):
        scores = rng.lognormal(0, 0.2, (17, 10)) * np.r_[1, np.full(16, 4)][:, None]
        assert bold(scores).tolist() == [True] + [False] * 16
        assert versus(scores, 16)[0] == 1


def test_a_huge_mean_does_not_hide_in_its_own_variance():
    scores = np.random.default_rng(0).lognormal([[0], [1]], 0.2, (2, 10))
    scores[1, 0] = 3.9e21
    assert bold(scores).tolist() == [True, False]
    assert list(map(is_decided_by_few, scores)) == [False, True]


@settings(max_examples=200)
@given(
    seed=st.integers(0, 10**6),
    shape=st.tuples(st.integers(2, 7), st.integers(1, 15)),
    center=st.sampled_from(["mean", "median"]),
    oddity=st.sampled_from([np.nan, np.inf, 0, 1e200, -1]),
)
def test_marks_agree_with_the_numbers_beside_them(seed, shape, center, oddity):
    rng = np.random.default_rng(seed)
    scores = rng.lognormal(rng.normal(size=(shape[0], 1)), rng.choice([0.01, 0.3, 3], (shape[0], 1)), shape)
    scores[rng.random(shape) < 0.05] = oddity
    values, marked = shown(scores, center), bold(scores, center)
    assert marked.any() == (~np.isnan(values)).any()
    assert not (values[marked][:, None] > values[~marked]).any()
    assert (values[versus(scores, 0, center) > 0] < values[0]).all()
    if shape[1] < 5:
        assert len(set(values[marked])) <= 1
        assert not versus(scores, 0, center).any()


@given(st.lists(st.floats(0, 0.1), min_size=1, max_size=8))
def test_holm_matches_its_definition(p_values):
    rejected = []
    for p in sorted(p_values):
        if p > LEVEL / (len(p_values) - len(rejected)):
            break
        rejected.append(p)
    assert holm(np.array(p_values)).tolist() == [p in rejected for p in p_values]


@pytest.mark.parametrize(("trials", "center"), [(2, "mean"), (10, "mean"), (10, "median")])
def test_intervals_cover_on_skewed_scores(trials, center):
    law = stats.lognorm(0.5)
    low, high = np.transpose([interval(row, center) for row in law.rvs((1500, trials), random_state=0)])
    truth = getattr(law, center)()
    assert np.mean((low <= truth) & (truth <= high)) > 0.93


def test_on_symmetric_scores_the_interval_is_students():
    scores = np.array([1.0, 2, 3, 4, 5])
    assert interval(scores) == pytest.approx(stats.t.interval(0.95, 4, 3, stats.sem(scores)))


def test_failures_rank_last_even_behind_infinity():
    assert ranks(np.array([[np.nan], [np.inf], [2], [np.nan]]))[:, 0].tolist() == [3.5, 2, 1, 3.5]


@pytest.mark.parametrize("methods", [2, 8, 40])
def test_the_critical_difference_matches_scipys_studentized_range(methods):
    expected = stats.studentized_range.ppf(0.95, methods, np.inf) * np.sqrt(methods * (methods + 1) / 120)
    assert critical_difference(methods, 10) == pytest.approx(expected, rel=1e-3)
