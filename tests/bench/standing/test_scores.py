"""Scores and their intervals, against plain references and simulations."""

import numpy as np
import pytest
from hypothesis import given, strategies as st

from dre_bench.bench.standing.scores import Scorer, with_interval
from dre_bench.suites import core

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


@pytest.mark.parametrize(("by_task", "by_trial"), [(0.3, 0.02), (0.2, 0.2), (0, 0.3)])
def test_two_equal_methods_are_told_apart_in_under_8_percent_of_simulations(by_task, by_trial):
    rng, shape = np.random.default_rng(0), (len(core.TASKS), core.SUITE.trials)
    scorer = Scorer(np.ones(shape), np.zeros(shape), [task.kind for task in core.TASKS])
    told = []
    for _ in range(500):
        shared = rng.uniform(0.1, 0.7, (shape[0], 1)) * rng.lognormal(0, 0.1, shape)
        one, other = (shared * rng.lognormal(rng.normal(0, by_task, (shape[0], 1)), by_trial, shape) for _ in "ab")
        _, low, high = with_interval(scorer(one).samples - scorer(other).samples)[-1]
        told.append(low > 0 or high < 0)
    assert np.mean(told) < 0.08
