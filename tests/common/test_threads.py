"""A fit has one thread wherever it is called from, and the user's setting returns afterwards."""

from concurrent.futures import ThreadPoolExecutor
from typing import ClassVar

import numpy as np
import pytest
import torch
from threadpoolctl import threadpool_info, threadpool_limits

import dre_bench
from dre_bench import make_method


def thread_counts():
    return {pool["num_threads"] for pool in threadpool_info()}


class Counting:
    seen: ClassVar = set()

    def fit(self, numerator, denominator, *, seed):
        self.seen.update(thread_counts())
        return self

    def ratio(self, x):
        return np.exp(x[:, 0] / 2 - 1 / 8)


class CountingInRatio(Counting):
    def ratio(self, x):
        self.seen.update(thread_counts())
        return super().ratio(x)


CALLERS = {
    "make_method": lambda pair: make_method(CountingInRatio).fit(*pair).ratio(pair.numerator),
    "check": lambda pair: dre_bench.check(Counting),
    "weights": lambda pair: dre_bench.weights(*pair, method=Counting, jobs=2),
    "drift": lambda pair: dre_bench.drift(*pair, method=Counting),
}


@pytest.mark.parametrize("caller", CALLERS)
def test_a_fit_has_one_thread_and_the_users_limit_returns(caller, pair, monkeypatch):
    monkeypatch.setattr(Counting, "seen", set())
    with threadpool_limits(2):
        before = threadpool_info()
        CALLERS[caller](pair)
        assert [pool for pool in before if pool not in threadpool_info()] == []
    assert Counting.seen == {1}


def test_a_fit_to_very_large_samples_keeps_the_users_threads(pair, monkeypatch):
    monkeypatch.setattr("dre_bench.common.threads.LARGE_CELLS", 100)
    monkeypatch.setattr(Counting, "seen", set())
    with threadpool_limits(2):
        make_method(Counting).fit(*pair)
    assert 2 in Counting.seen


class CountingTorch(Counting):
    def fit(self, numerator, denominator, *, seed):
        self.seen.add(torch.get_num_threads())
        return self


def test_torchs_first_use_in_a_thread_does_not_undo_the_limit(pair, monkeypatch):
    def fit_under_a_limit():
        with threadpool_limits(3, "openmp"):
            make_method(CountingTorch).fit(*pair)
            return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "openmp"}

    monkeypatch.setattr(Counting, "seen", set())
    before = torch.get_num_threads()
    torch.set_num_threads(2)  # every build then resets each new thread's limit, as one without MKL always does
    try:
        with ThreadPoolExecutor(1) as new_thread:
            assert new_thread.submit(fit_under_a_limit).result() == {3}
    finally:
        torch.set_num_threads(before)
    assert Counting.seen == {1}
