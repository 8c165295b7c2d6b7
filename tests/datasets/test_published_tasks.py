"""The tasks of other papers: their divergences against known values, and their ratios against their own rows."""

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import stats

from dre_bench import InputError, Sides, load_suite, make_dataset
from dre_bench.datasets.shared import pair_maps
from dre_bench.protocol import Outcome
from tests.datasets.test_datasets import assert_mean

# The values of benchmark-mi 0.1.3, in the suite's order.
INFORMATION = [
    *[0.4133] * 6,
    *(1.7094, 0.3333),
    *(0.2939, 0.4133, 0.5928, 1.2922, 1.6243),
    *[1.0217] * 16,
    *(0.2242, 0.4319, 0.1931, 0.2909, 0.1787, 0.4482, 0.2985),
    *(0.2242, 0.4319, 0.2909, 0.4482),
]
FAR_APART = {
    "peaked 1e-6": 13.32,
    "wider chasm": 355.83,
    "pairs 160": 40,
    "tight pairs 40": 20,
    "moved pairs 40": 100,
    "moved pairs 160": 136.8,
    "moved pairs 320": 240,
    "far Gaussians 5": 40,
    "staircase 2": 2,
    "cubed staircase 8": 8,
}
IMAGES = {
    "blobs 16, KL 2.5": 2.5,
    "textures 16, cutoff 2": 2.183,
    "textures 32, cutoff 2": 6.877,
    "textures 16, cutoff 1": 13.70,
    "textures 32, cutoff 1": 40.44,
}


def draw_of(spec, seed=0, **changes):
    return make_dataset(spec, **changes).draw(seed=seed, trial=0)


def assert_both_samples_agree(log_ratio):
    """Nu[1 / (1 + r)] = De[r / (1 + r)]. Both are bounded, even where r has no variance."""
    numerator, denominator = stats.logistic.sf(log_ratio.numerator), stats.logistic.cdf(log_ratio.denominator)
    assert numerator.mean() > 0.02  # or any ratio would pass
    assert abs(numerator.mean() - denominator.mean()) < 4 * np.hypot(stats.sem(numerator), stats.sem(denominator))


def test_the_forty_tasks_have_their_published_information_and_rows_that_bear_it_out():
    tasks = load_suite("beyond-normal").datasets
    assert len(tasks) == len({task.label for task in tasks}) == 40
    for task, information in zip(tasks, INFORMATION, strict=True):
        draw = draw_of(task, rows=2, test_rows=4000)
        assert draw.true_kl == pytest.approx(information, abs=5e-5), task.label
        assert_mean(draw.true_log_ratio.numerator, draw.true_kl)
        assert_both_samples_agree(draw.true_log_ratio)
        assert np.isfinite(draw.test).all()


@pytest.mark.parametrize(("suite", "divergences"), [("far-apart", FAR_APART), ("images", IMAGES)])
def test_divergences_have_their_closed_forms(suite, divergences):
    tasks = {task.label: task for task in load_suite(suite).datasets}
    for label, kl in divergences.items():
        draw = draw_of(tasks[label], rows=1, test_rows=300)
        assert draw.true_kl == pytest.approx(kl, abs=0.005), label
        assert_mean(draw.true_log_ratio.numerator, draw.true_kl)


@pytest.mark.parametrize(
    "spec",
    [
        "correlated:dim=4,information=1,numerator_mean=0.3,denominator_mean=-0.2,cube=true",
        "peaked:sigma=0.2",
        "chasm:numerator_mean=1.8",
        "far_gaussians:dim=1",
        "far_mixtures:dim=1,gap=2",
        "blobs:size=4",
        "textures:size=5,numerator_cutoff=1",
        "unequal_shift:denominator_rows=20000",
        "sinc:dim=2,denominator_rows=20000",
        "outliers:rows=20000,outliers=4000",
    ],
)
def test_sampling_confirms_the_ratio(spec):
    assert_both_samples_agree(draw_of(spec, test_rows=20_000).true_log_ratio)


def test_the_shifted_table_is_biased_as_its_truth_says_and_keeps_its_test_targets_apart():
    draws = [draw_of("shifted_diabetes", seed) for seed in range(40)]
    sizes = [min(len(draw.test.numerator) for draw in draws), None]  # so that every draw counts alike
    sides = (np.concatenate([draw.true_log_ratio[side][: sizes[side]] for draw in draws]) for side in (0, 1))
    assert_both_samples_agree(truth := Sides(*sides))
    assert_mean(np.exp(truth.denominator), 1)
    rows = np.concatenate([*draws[0].train, draws[0].test.numerator])
    assert len(np.unique(rows, axis=0)) == len(rows)


def test_the_truth_is_a_function_of_the_rows_that_a_method_sees():
    def check(spec, formula):
        draw = draw_of(spec, test_rows=50)
        np.testing.assert_allclose(formula(np.concatenate(draw.test)), np.concatenate(draw.true_log_ratio), atol=1e-6)

    def staircase(rows, rho=0.8):
        x, y = rows[:, 0], np.cbrt(rows[:, 1])
        return -np.log(1 - rho**2) / 2 - (rho**2 * (x**2 + y**2) - 2 * rho * x * y) / (2 * (1 - rho**2))

    def blobs(rows):
        """Two neighbouring pixels give the blob's place along their axis."""
        step, logs = 1 / 15, np.log(rows)
        place = (logs[:, [16, 1]] - logs[:, :1]) * 0.2**2 / step + step / 2
        return stats.norm.ppf(place).sum(1) - 1

    def textures(rows):
        """The dense covariance of a 4 × 4 torus."""
        places = np.indices((4, 4)).reshape(2, -1).T
        waves = np.cos(np.pi / 2 * (places[:, None] - places) @ places.T)
        spectra = (1 / (1 + np.square(np.minimum(places, 4 - places)).sum(1) / cutoff**2) for cutoff in (2, 3))
        first, second = (stats.multivariate_normal(cov=waves @ x / x.sum()).logpdf(np.cbrt(rows)) for x in spectra)
        return first - second

    def far_mixtures(rows, scale=0.8**0.5):
        first, second = (
            np.logaddexp(*(stats.norm(center + sign * scale / 2, scale).logpdf(rows).sum(1) for sign in (-1, 1)))
            for center in (-2, 2)
        )
        return first - second

    check(f"correlated:dim=2,information={-np.log(0.6)},cube=true", staircase)
    check("blobs", blobs)
    check("textures:size=4", textures)
    check("far_mixtures", far_mixtures)
    check("far_gaussians:dim=3", lambda x: 4 * x.sum(1) - 24)
    check("unequal_shift", lambda x: x[:, 0] - 0.5)
    check("sinc:dim=3", lambda x: np.log(2) - 8 * (x[:, 0] - 2) ** 2 + 2 * (x[:, 0] - 1) ** 2)
    check("outliers:dim=4", lambda x: -np.log(0.95 + 0.05 * np.exp(1.5 * x.sum(1) - 4.5)))


@given(seed=st.integers(0, 1000), rows=st.integers(2, 30))
def test_shuffling_keeps_the_marginals_parts_every_pair_and_shares_nothing_with_the_test_rows(seed, rows):
    draw = draw_of("paired_normal", seed, rows=rows, test_rows=rows)
    for joint, shuffled in (draw.train, draw.test):
        np.testing.assert_array_equal(np.sort(joint, axis=0), np.sort(shuffled, axis=0))
        assert not set(map(tuple, joint)) & set(map(tuple, shuffled))
    assert not np.isin(draw.train, draw.test).any()


@pytest.mark.parametrize("name", ["cdf", "half_cube", "asinh", "wiggly", "bimodal"])
def test_maps_of_single_columns_are_strictly_increasing(name):
    grid = np.linspace(-6, 6, 5001)[:, None]
    assert (np.diff(getattr(pair_maps, name)(grid, grid), axis=1) > 0).all()


def test_maps_have_their_stated_shapes():
    grid = np.linspace(-4, 4, 41)[:, None]
    x, y = pair_maps.bimodal(grid, grid)
    np.testing.assert_allclose(0.3 * stats.norm.cdf(x) + 0.7 * stats.norm.cdf(x - 5), stats.norm.cdf(grid), atol=1e-5)
    np.testing.assert_allclose((stats.norm.cdf(y + 1) + stats.norm.cdf(y - 3)) / 2, stats.norm.cdf(grid), atol=1e-5)
    x, y = pair_maps.swiss_roll(grid, grid)
    np.testing.assert_allclose(21 * np.hypot(*x.T), 1.5 * np.pi * (1 + 2 * y[:, 0]))
    length = np.sqrt(1.5 * np.pi)  # a mean square of π / 2 in three columns, and so a quarter turn
    turned = pair_maps.spiral(np.array([[length, 0, 0]]), np.array([[0, length, 0]]))
    np.testing.assert_allclose(np.vstack(turned), [[0, length, 0], [0, 0, length]], atol=1e-12)


def test_maps_compose_in_order_and_leave_the_truth():
    plain, mapped = (draw_of("paired_normal", dim=3, rows=2, test_rows=9, maps=maps) for maps in ("none", "cdf+spiral"))
    expected = pair_maps.spiral(*np.hsplit(stats.norm.cdf(plain.test.denominator), 2))
    np.testing.assert_allclose(mapped.test.denominator, np.hstack(expected))
    np.testing.assert_array_equal(mapped.true_log_ratio, plain.true_log_ratio)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("paired_normal:maps=twist", "no map 'twist'"),
        ("paired_normal:maps=spiral", "at least 3"),
        ("paired_normal:maps=half_cube+cdf", "first map"),
        ("paired_student:maps=cdf", "first map"),
        ("paired_normal:dim=2,pairs=3", "at most dim"),
        ("paired_normal:dim=6000,rows=2", "limit is 10,000"),
        ("paired_student:dim=1000000000", "the limit"),
        ("blobs:size=100000", "the limit"),
        ("textures:size=100000", "the limit"),
        ("unequal_shift:denominator_rows=1000000000", "the limit"),
        ("outliers:rows=5", "fewer than rows"),
        ("correlated:dim=2,information=50", "at most 5 nats"),
    ],
)
def test_what_would_break_the_truth_is_refused(spec, message):
    with pytest.raises(InputError, match=message):
        make_dataset(spec)


@pytest.mark.parametrize("name", ["unequal_shift", "outliers", "sinc", "shifted_diabetes"])
def test_the_kernel_papers_tasks_score_the_denominators_training_rows(name):
    draw = draw_of(name)
    np.testing.assert_array_equal(draw.train.denominator, draw.test.denominator)
    assert not np.array_equal(draw.train.numerator, draw.test.numerator)


def test_the_true_ratio_reaches_each_kernel_tasks_best_score():
    def errors(name, factor):
        draws = [draw_of(name, seed, test_rows=200) for seed in range(60)]
        score = load_suite("kernel-papers").metrics[0].score
        outcomes = (Outcome(draw, Sides(*(factor * side for side in draw.true_log_ratio)), 0) for draw in draws)
        return np.array(list(map(score, outcomes)))

    assert errors("unequal_shift", 1).max() == 0 < errors("unequal_shift", 0).min()
    assert_mean(errors("outliers", 1), stats.norm.sf(3 / 2**0.5))
    assert (errors("outliers", 0) == 0.5).all()
    assert 0.1**2 < np.median(errors("sinc", 1)) < np.median(errors("sinc", 0)) / 4
