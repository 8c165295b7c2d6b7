"""`copula`, and the pooled ranks that it stands on."""

import pickle

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy.stats import norm, rankdata

from dre_bench import Sides, make_dataset, make_method
from dre_bench.methods.copula import normal_scores
from dre_bench.methods.shared.ranks import pooled_ranks

COLUMNS = st.lists(st.integers(0, 5), min_size=2, max_size=30).map(lambda values: np.array(values, float))


@given(numerator=COLUMNS, denominator=COLUMNS, seed=st.integers(0, 100))
def test_each_sample_fills_a_values_ranks_evenly_and_a_prediction_takes_their_middle(numerator, denominator, seed):
    rng = np.random.default_rng(seed)
    pooled = np.concatenate([numerator, denominator])
    weights = rng.lognormal(size=len(pooled))
    ranks = pooled_ranks(Sides(numerator, denominator), weights, np.array([0.5]), rng)
    own_weights = np.split(weights, [len(numerator)])
    for side, own_ranks, own in zip((numerator, denominator), ranks.of_rows, own_weights, strict=True):
        for value in set(side):
            low, high = weights[pooled < value].sum(), weights[pooled <= value].sum()
            tied = own_ranks[side == value]
            assert low < tied.min() <= tied.max() < high
            assert len(set(tied)) == len(tied)
            assert np.average(tied, weights=own[side == value]) == pytest.approx((low + high) / 2)
            assert np.interp(value, ranks.knot_values, ranks.knot_ranks[0]) == pytest.approx((low + high) / 2)


def test_without_ties_the_scores_are_the_textbooks_and_a_model_stays_small():
    rng = np.random.default_rng(0)
    samples = Sides(rng.lognormal(size=(30_000, 1)), rng.standard_cauchy((10_000, 1)))
    pooled = np.concatenate(samples)
    expected = norm.ppf((rankdata(pooled, axis=0) - 0.5) / len(pooled))
    scores, scaler = normal_scores(samples, None, rng)
    np.testing.assert_allclose(np.concatenate(scores), expected)
    np.testing.assert_allclose(scaler(pooled), expected, atol=0.01)
    assert len(pickle.dumps(scaler)) < pooled.nbytes / 10


def test_sampling_weights_make_the_weighted_scores_normal():
    rng = np.random.default_rng(0)
    samples = Sides(*rng.normal(size=(2, 5000, 1)))
    weights = Sides(*(np.exp(side[:, 0] / 2) for side in samples))  # which moves both to N(0.5, 1)
    _, scaler = normal_scores(samples, weights, rng)
    grid = np.linspace(-1, 2, 7)[:, None]
    np.testing.assert_allclose(scaler(grid), grid - 0.5, atol=0.06)


def test_new_values_lie_between_their_neighbours_and_no_further_than_the_fitted_ones():
    amounts = np.r_[np.zeros(90), np.arange(1.0, 11)][:, None]
    _, scaler = normal_scores(Sides(amounts, amounts), None, np.random.default_rng(0))
    below, zero, small, one, ten, beyond = scaler(np.array([[-5], [0], [0.1], [1], [10], [1e9]]))[:, 0]
    assert below == zero == pytest.approx(norm.ppf(0.45))
    assert norm.ppf(0.895) < small < one  # a small amount is not taken for a 0
    assert beyond == ten


def test_a_rising_map_of_a_column_and_a_constant_column_change_nothing(pair):
    def bent(rows):
        return np.column_stack([np.exp(3 * rows[:, 0]), rows[:, 1] ** 3, np.full(len(rows), 7.0)])

    expected = make_method("copula").fit(*pair).log_ratio(pair.denominator)
    model = make_method("copula").fit(*map(bent, pair))
    query = bent(pair.denominator)
    query[::2, 2] = 9
    np.testing.assert_allclose(model.log_ratio(query), expected, atol=0.02)


def test_it_finds_the_ratio_of_a_gaussian_copula_whatever_the_margins():
    draw = make_dataset("paired_normal:dim=2,maps=half_cube").draw(seed=0, trial=0)
    rows, truth = draw.test.numerator, draw.true_log_ratio.numerator
    copula, gaussian = (
        np.abs(make_method(name).fit(*draw.train, split=draw.split).log_ratio(rows) - truth).mean()
        for name in ("copula", "gaussian")
    )
    assert copula < 0.1 < gaussian / 2


def test_on_many_rare_flags_the_ratio_keeps_its_level():
    """Each column's 0 lies at the centre of the narrower Gaussian, and those biases would add up to about -1.4."""
    rng = np.random.default_rng(0)
    numerator, denominator = (1.0 * (rng.random((2000, 50)) < share) for share in (0.04, 0.02))
    truth = np.where(denominator > 0, np.log(2), np.log(0.96 / 0.98)).sum(1)
    found = make_method("copula").fit(numerator, denominator).log_ratio(denominator)
    assert found.mean() == pytest.approx(truth.mean(), abs=0.3)
    assert np.corrcoef(found, truth)[0, 1] > 0.8


def test_weights_of_very_different_sizes_give_finite_ratios(pair):
    weights = np.where(np.arange(len(pair.numerator)) % 2, 1, 1e-30)
    rounded = Sides(*(side.round(1) for side in pair))
    model = make_method("copula").fit(*rounded, sample_weights=(weights, weights))
    assert np.isfinite(model.log_ratio(np.concatenate(rounded))).all()
