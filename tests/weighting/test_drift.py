"""The two-sample test: its level, its power, and the columns that it names."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import dre_bench
from dre_bench import Sides
from dre_bench.common.sampling import SIMPLE, Sampling
from dre_bench.weighting.two_sample import column_p_values, rank_test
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


def p_value_of(new, old, sampling=SIMPLE):
    """Test a single column."""
    return column_p_values(Sides(new[:, None], old[:, None]), sampling, [slice(0, 1)])[0]


def listed(found):
    """Return the columns in the printed table."""
    return [line.split()[0] for line in str(found).split("\n\n")[1].splitlines()[2:]]


@pytest.mark.parametrize(
    ("factor", "options"),
    [(100, {}), (0.01, {}), (100, {"group": "shop"}), (100, {"numerator_weight": "w", "denominator_weight": "w"})],
)
def test_a_few_rows_in_another_unit_are_found(factor, options, rng):
    new, old = tables.pair_of(rng, *({"price": rng.lognormal(3, 0.5, 2000)} for _ in range(2)))
    new.loc[::50, "price"] *= factor
    for number, frame in enumerate((new, old)):
        frame["shop"] = 1000 * number + frame.index // 5
        frame["w"] = rng.uniform(1, 3, 2000)
    found = dre_bench.drift(new, old, method="constant", columns=["price", "noise"], **options)
    assert found.p_value < 1e-4
    assert listed(found) == ["price"]


def test_a_few_far_rows_of_a_small_sample_are_found(rng):
    new, old = rng.normal(size=200), rng.normal(size=5000)
    new[:6] += 50
    assert p_value_of(new, old) < 1e-4


def test_a_new_code_between_the_old_ones_is_found(rng):
    new, old = 2.0 * rng.integers(10, size=(2, 2000))
    new[:30] = 9
    assert p_value_of(new, old) < 1e-4


def test_the_columns_are_tested_on_the_rows_that_the_fits_leave_out(rng, monkeypatch):
    monkeypatch.setattr("dre_bench.weighting.drift.affordable_rows", lambda _: 100)
    new, old = rng.normal(size=(2, 2000, 1))
    new[:40] += 50
    assert dre_bench.drift(new, old, method="constant").p_value < 1e-4


def test_a_rare_label_gets_fishers_exact_test():
    new, old = 1.0 * (np.arange(300) < 9), 1.0 * (np.arange(5000) < 20)
    exact = stats.fisher_exact([[9, 291], [20, 4980]], alternative="greater")
    assert p_value_of(new, old) == pytest.approx(2 * exact.pvalue)


def null_column(case, rng):
    if case == "ties":
        return 1.0 * rng.poisson(8, 100), 1.0 * rng.poisson(8, 500), SIMPLE
    if case == "weights":
        drawn = rng.normal(0.8, 1, 400)  # which its weights move back to N(0, 1)
        return drawn, rng.normal(size=400), Sampling(Sides(np.exp(-0.8 * drawn), np.ones(400)))
    groups = np.arange(400) // 20, 20 + np.arange(400) // (1 if case == "groups on one side" else 20)
    if case == "groups on one side":
        values = rng.normal(size=420)
        return values[groups[0]], values[groups[1]], Sampling(groups=groups)
    is_far = rng.random(40) < 0.05
    return *(rng.normal(size=400) + 20 * is_far[side] for side in groups), Sampling(groups=groups)


@pytest.mark.parametrize("case", ["ties", "weights", "groups on one side", "groups in the tail"])
def test_a_columns_tests_keep_their_level(case, rng):
    rejections = sum(p_value_of(*null_column(case, rng)) < 0.05 for _ in range(200))
    assert rejections <= stats.binom.ppf(0.99, 200, 0.05)


def test_looking_at_the_tails_takes_no_power_from_a_shift(rng):
    new, old = rng.normal([[0.3], [0]], size=(2, 1000))
    location = rank_test(Sides(new, old), SIMPLE, both_ways=True)
    assert p_value_of(new, old) == 2 * location.p_value


@pytest.mark.parametrize(("rows", "other_rows"), [(2000, 2000), (500, 4000)])
def test_a_new_label_comes_first_and_noise_is_not_listed(rows, other_rows, rng):
    new, old = (
        pd.DataFrame(rng.normal(size=(count, 9))).assign(plan=rng.choice(["a", "b", "c"], count))
        for count in (rows, other_rows)
    )
    new.loc[: round(0.015 * rows) - 1, "plan"] = "new"
    found = dre_bench.drift(new, old, method="entropy:ridge=1")
    assert (found.columns.index[0], len(found.columns)) == ("plan", 10)
    assert listed(found) == list(found.differing) == ["plan"]


def test_a_column_that_changed_only_beside_the_others_is_listed_after_one_that_moved(rng):
    new, old = tables.shuffled_column(rng)
    found = dre_bench.drift(new.assign(e=1.0 * (new.index < 20)), old.assign(e=0.0), method="gaussian")
    assert listed(found)[:2] == ["e", "c"]
    assert "noise" not in found.differing
