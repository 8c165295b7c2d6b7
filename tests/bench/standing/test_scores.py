"""Scores and their intervals, against plain references and simulations."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import stats

from dre_bench.bench.standing.scores import Scorer, with_interval
from dre_bench.suites import core
from tests.helpers import ROOT

KINDS = ["a", "a", "a", "b", "b"]


@given(seed=st.integers(0, 1000))
def test_a_score_is_the_plain_mean_of_kinds_of_clipped_shares(seed):
    rng = np.random.default_rng(seed)
    truth, constant, errors = rng.random((5, 4)), 2 + rng.random((5, 4)), rng.lognormal(0, 2, (5, 4))
    errors[1, 1] = np.inf
    score = Scorer(constant, truth, KINDS)(errors)
    shares = ((constant.mean(1) - errors.mean(1)) / (constant.mean(1) - truth.mean(1))).clip(-1, 1)
    kinds = [shares[:3].mean(), shares[3:].mean()]
    assert score.samples[0] == pytest.approx([*kinds, np.mean(kinds)])
    assert score.tasks[1] < -1


def test_the_interval_is_as_wide_as_the_score_varies_over_tasks():
    shares = np.random.default_rng(0).uniform(0, 1, 40)
    scorer = Scorer(np.ones((40, 5)), np.zeros((40, 5)), ["a"] * 20 + ["b"] * 20)
    _, low, high = with_interval(scorer(np.tile(1 - shares[:, None], 5)).samples)[-1]
    error = np.sqrt(sum(x.var(ddof=1) / 20 for x in np.split(shares, 2))) / 2
    assert high - low == pytest.approx(2 * 1.96 * error, rel=0.1)


CORE_SHAPE = len(core.TASKS), core.SUITE.trials
SIMULATIONS = 10_000


@cache
def core_scorer():
    return Scorer(np.ones(CORE_SHAPE), np.zeros(CORE_SHAPE), [task.kind for task in core.TASKS])


@cache
def effects_of_errors():
    """Return (resamples, tasks x trials): what a unit of each error adds to the overall score.

    Short of clipping, a score is linear in the errors. So one matrix product scores thousands of simulations.
    """
    units = np.eye(np.prod(CORE_SHAPE)).reshape(-1, *CORE_SHAPE)
    return np.column_stack([core_scorer()(unit / 4).samples[:, -1] - 1 for unit in units]) * 4


def false_difference_rate(by_task, by_trial, rng):
    """Return how often the interval of the gain excludes 0, for two methods whose errors have the same law."""
    by_tasks, by_trials = (SIMULATIONS, CORE_SHAPE[0], 1), (SIMULATIONS, *CORE_SHAPE)
    shared = rng.uniform(0.1, 0.7, by_tasks) * rng.lognormal(0, 0.1, by_trials)
    one, other = (shared * rng.lognormal(rng.normal(0, by_task, by_tasks), by_trial, by_trials) for _ in "ab")
    differences = (one - other).reshape(SIMULATIONS, -1)
    intervals = [with_interval((part @ effects_of_errors().T).T) for part in np.split(differences, 10)]
    _, low, high = np.concatenate(intervals).T
    return np.mean((low > 0) | (high < 0))


def test_the_simulations_score_errors_as_the_scorer_does():
    errors = np.random.default_rng(0).uniform(0, 2, CORE_SHAPE)
    np.testing.assert_allclose(
        1 + effects_of_errors() @ errors.ravel(), core_scorer()(errors).samples[:, -1], atol=1e-9
    )


@pytest.mark.parametrize(("by_task", "by_trial", "rate"), [(0.3, 0.02, 0.063), (0.2, 0.2, 0.028), (0, 0.3, 0.0011)])
def test_two_equal_methods_are_told_apart_as_often_as_the_manual_says(by_task, by_trial, rate):
    """The rates are from 200,000 simulations. Under one seed in 10,000 falls outside the limits."""
    least, most = np.divide(stats.binom.interval(1 - 1e-5, SIMULATIONS, rate), SIMULATIONS)
    assert least <= false_difference_rate(by_task, by_trial, np.random.default_rng(0)) <= most
    assert f"| {rate:.1%} |" in (ROOT / "docs/leaderboard.md").read_text("utf-8")
