"""The two-sample test: its level, its power, and the columns that it names."""

import numpy as np
import pytest
from scipy import stats

import dre_bench
from dre_bench import Sides
from dre_bench.common.sampling import Sampling
from dre_bench.weighting.two_sample import rank_test
from tests import tables


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_the_rank_test_is_mann_and_whitneys(rng):
    scores = Sides(rng.normal(0.1, 1, 500).round(1), rng.normal(size=500).round(1))
    plain = stats.mannwhitneyu(*scores, alternative="greater")
    p_value, area = rank_test(scores, Sampling())
    assert area == pytest.approx(plain.statistic / 500**2)
    assert plain.pvalue < p_value < 1.05 * plain.pvalue  # Student's tail is a little heavier than the normal one


@pytest.mark.parametrize("case", ["few and tied", "groups", "weights"])
def test_the_rank_test_keeps_its_level(case, rng):
    def p_value():
        if case == "few and tied":
            return rank_test(Sides(1.0 * (rng.random(8) < 0.7), 1.0 * (rng.random(200) < 0.7)), Sampling())[0]
        if case == "groups":
            groups = np.repeat(range(40), 7).reshape(2, -1)
            return rank_test(Sides(*rng.normal(size=40)[groups]), Sampling(groups=tuple(groups)))[0]
        drawn = rng.normal(0.5, 1, 200)  # which its weights move back to N(0, 1)
        return rank_test(Sides(drawn, rng.normal(size=200)), Sampling(Sides(np.exp(-drawn / 2), np.ones(200))))[0]

    assert sum(p_value() < 0.05 for _ in range(400)) <= stats.binom.ppf(0.99, 400, 0.05)


def test_a_small_shift_is_found_and_named(rng):
    new, old = rng.normal(size=(2, 1000, 10))
    new[:, 6] += 0.3
    found = dre_bench.drift(new, old)
    assert (found.p_value < 0.05, found.columns.index[0]) == (True, "6")
    assert "The samples differ" in str(found)


def test_new_gaps_are_drift_in_their_column(rng):
    new, old = rng.normal(size=(2, 600, 70))
    new[rng.random(600) < 0.3, 65] = np.nan
    found = dre_bench.drift(new, old, method="entropy:ridge=1")
    assert (found.p_value < 1e-3, found.columns.index[0]) == (True, "65")
    assert found.columns.loc["65", "distance"] == pytest.approx(0.3, abs=0.05)


def test_a_column_shuffled_against_the_others_is_named(rng):
    found = dre_bench.drift(*tables.shuffled_column(rng), method="gaussian")
    assert (found.p_value < 1e-6, found.columns.index[0]) == (True, "c")


def test_people_are_no_drift_when_they_are_named(rng):
    samples = tables.people(rng, columns=20)
    leaked, grouped = (dre_bench.drift(*samples, method="gaussian", group=group) for group in (None, "person_id"))
    assert leaked.p_value < 1e-6 < 0.05 < grouped.p_value
    assert "No evidence" in str(grouped)


def test_a_shifted_number_comes_before_an_unchanged_category_of_many_values(rng):
    new, old = ({"x": rng.normal(shift, 1, 1000), "shop": rng.integers(300, size=1000)} for shift in (0.3, 0))
    assert (
        dre_bench.drift(*tables.pair_of(rng, new, old), categorical="shop", method="logistic").columns.index[0] == "x"
    )


def test_a_wider_spread_shows_on_its_own(rng):
    new, old = rng.normal(size=(2, 600, 3))
    found = dre_bench.drift(new * [1, np.sqrt(2), 1], old, method="gaussian")
    assert found.p_value <= 2 * found.columns.loc["1", "p_value"] < 1e-6
