"""Each dataset's ratio against its own samples, and against closed forms."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import stats

from dre_bench import InputError, load_suite, make_dataset
from dre_bench.bench.harness.chosen_rows import choose
from dre_bench.bench.harness.plan import make_plan
from dre_bench.datasets.shared.distributions import Normal, StudentT
from dre_bench.datasets.shared.synthetic import warp
from dre_bench.plugins.registry import built_in_names
from tests.helpers import ROOT

WAITING_TIMES = str(ROOT / "datasets/waiting_times.py")
SYNTHETIC = sorted(set(built_in_names("dataset")) - {"amazon", "biased_table"})


def truth_of(spec):
    rows = {"rows": 40_000} if spec == WAITING_TIMES else {"rows": 2, "test_rows": 40_000}
    return make_dataset(spec, **rows).draw(seed=0, trial=0)


def assert_mean(values, expected):
    assert abs(values.mean() - expected) <= 4 * stats.sem(values) + 1e-12


@pytest.mark.parametrize(
    "spec", ["gaussian_shift", "hidden_shift", "mixture", "heavy_tails", "peaked", "correlated:dim=2", WAITING_TIMES]
)
def test_the_ratio_averages_one_on_the_denominator(spec):
    assert_mean(np.exp(truth_of(spec).true_log_ratio.denominator), 1)


@pytest.mark.parametrize("spec", ["gaussian_spread:sigma=3", "equicorrelated", "correlated:dim=8", "mixture"])
def test_both_samples_agree_on_the_overlap(spec):
    """Nu[1 / (1 + r)] = De[r / (1 + r)], and both are bounded even where r has no variance."""
    numerator, denominator = truth_of(spec).true_log_ratio
    assert_mean(1 / (1 + np.exp(numerator)) - 1 / (1 + np.exp(-denominator)), 0)


@pytest.mark.parametrize(
    ("spec", "kl"),
    [
        ("gaussian_shift", 0.5),
        ("gaussian_shift:shift=0", 0),
        ("gaussian_shift:shift=5,origin=-2.5", 12.5),
        ("gaussian_spread:sigma=1", 31.84),
        ("gaussian_spread:sigma=3", 1.80),
        ("correlated:dim=40", 10),
        ("correlated:dim=8,warp=true", 2),
        ("equicorrelated", -np.log(4.2 * 0.2**4) / 2),
        ("hidden_shift", 0.7**2 / 2 + (0.25 - 1 + np.log(4)) / 2),
        ("peaked", 6.408),
        ("chasm", 200.27),
        (WAITING_TIMES, 3 * (np.log(1.5) - 1 / 3)),
    ],
)
def test_the_kl_divergence_has_its_closed_form(spec, kl):
    draw = truth_of(spec)
    assert draw.true_kl == pytest.approx(kl, abs=0.005)
    assert_mean(draw.true_log_ratio.numerator, draw.true_kl)


def test_table5s_ratio_has_its_closed_form():
    draw = make_dataset("gaussian_shift").draw(seed=0, trial=0)
    np.testing.assert_allclose(np.concatenate(draw.true_log_ratio), np.concatenate(draw.test)[:, 0] - 0.5, atol=1e-12)


@given(seed=st.integers(0, 1000), dim=st.integers(1, 5))
def test_densities_match_scipys(seed, dim):
    rng = np.random.default_rng(seed)
    mean, x, root = rng.normal(size=dim), rng.normal(size=(7, dim)), rng.normal(size=(dim, dim))
    shape = root @ root.T + np.eye(dim)
    np.testing.assert_allclose(
        Normal(mean, 2, shape).log_density(x), stats.multivariate_normal(mean, 4 * shape).logpdf(x)
    )
    np.testing.assert_allclose(StudentT(mean, 3).log_density(x), stats.multivariate_t(mean, np.eye(dim), 3).logpdf(x))


@given(seed=st.integers(0, 1000), dim=st.integers(1, 6))
def test_the_warp_can_be_undone(seed, dim):
    x = np.random.default_rng(seed).normal(0, 2, (20, dim))
    bent, found = warp(x), np.zeros_like(x)
    for column in reversed(range(dim - 1)):
        bent[:, column] -= np.tanh(bent[:, column + 1])
    for column in range(dim):
        target = bent[:, column] - (1.5 * np.cos(1.5 * found[:, column - 1]) if column else 0)
        for _ in range(200):
            found[:, column] = target - 0.8 * np.sin(found[:, column])
    np.testing.assert_allclose(found, x, atol=1e-6)


@pytest.mark.parametrize("table", ["digits", "breast_cancer", "diabetes"])
def test_real_tables_are_biased_as_their_truth_says_and_repeat_no_row(table):
    draws = [make_dataset("biased_table", table=table).draw(seed=seed, trial=0) for seed in range(150)]
    numerator, denominator = (np.exp(np.concatenate([draw.true_log_ratio[side] for draw in draws])) for side in (0, 1))
    assert_mean(denominator, 1)
    assert numerator.mean() == pytest.approx(np.mean(denominator**2), rel=0.04)
    assert numerator.mean() > 1.2
    rows = np.concatenate([*draws[0].train, *draws[0].test])
    assert len(np.unique(rows, axis=0)) == len(rows)


@pytest.mark.parametrize("name", [*SYNTHETIC, "biased_table"])
def test_a_seed_fixes_the_draw(name):
    first, again, other = (make_dataset(name).draw(seed=seed, trial=0).train.numerator for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("name", [name for name in built_in_names("suite") if "amazon" not in name])
def test_every_suite_plans_distinct_cells(name):
    suite = load_suite(name)
    plan = make_plan(suite, choose(suite.methods, (), ()), choose(suite.datasets, (), ()), suite.trials, 0, None)
    assert len({cell.key for cell in plan.cells}) == len(suite.methods) * len(suite.datasets)


@pytest.mark.parametrize(
    ("spec", "limit"),
    [
        ("gaussian_shift:dim=1000000000", "1,073,741,824 numbers"),
        ("chasm:rows=1000000000000", "1,073,741,824 numbers"),
        ("mixture:test_rows=1000000000", "1,073,741,824 numbers"),
        *(
            (f"{name}:dim=30000,rows=10", "limit is 10,000")
            for name in ("correlated", "equicorrelated", "hidden_shift")
        ),
    ],
)
def test_what_is_too_large_is_refused_before_any_draw(spec, limit):
    with pytest.raises(InputError, match=limit):
        make_dataset(spec)


def test_wide_rows_need_no_square_matrix():
    dataset = make_dataset("gaussian_shift:dim=30000,rows=10,test_rows=10")
    tracemalloc.start()
    try:
        assert dataset.draw(seed=0, trial=0).true_kl == 0.5
        assert tracemalloc.get_traced_memory()[1] < 30e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("name", sorted(set(built_in_names("dataset")) - {"amazon", "selected"}))
def test_every_seed_and_trial_has_rows_of_its_own_that_repeat(name):
    dataset = make_dataset(name, **{"size": 4} if name in ("blobs", "textures") else {})
    places = [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1)]
    *rows, again = (dataset.draw(seed=s, trial=t).train.numerator.tobytes() for s, t in [*places, places[-1]])
    assert (len(set(rows)), again) == (len(places), rows[-1])
