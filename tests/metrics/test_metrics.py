"""Scores against hand-worked values, and the α-divergence interval against its nominal rate."""

import numpy as np
import pytest
from hypothesis import given, strategies as st
from sklearn.linear_model import LinearRegression
from sklearn.metrics import roc_auc_score

from dre_bench import Draw, InputError, Sides, alpha_divergence
from dre_bench.metrics import held_out, information, truth, weighting
from dre_bench.protocol import Outcome


def outcome(estimate, true_log_ratio):
    return Outcome(Draw(None, None, Sides(*np.array(true_log_ratio, float))), Sides(*np.array(estimate, float)), 0)


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        (truth.MSE, 2),
        (truth.RESCALED_MSE, 1 / 4),
        (truth.RMSE_DENOMINATOR, 2**0.5),
        (truth.RMSE_NUMERATOR, 0.5**0.5),
        (truth.LOG_ERROR_NUMERATOR, np.log(2) / 2),
        (truth.LOG_ERROR_DENOMINATOR, np.log(3) / 2),
        (truth.LOG_ERROR, np.log(6) / 4),
        (truth.PLUG_IN_KL, np.log(8) / 2),
        (truth.TRUE_KL, np.log(2)),
        (truth.KL_ERROR, np.log(2) / 2),
        (truth.INFORMATION_ERROR, np.log(2) / 2),
        (truth.SQUARED_LOG_ERROR, (np.log(2) ** 2 + np.log(3) ** 2) / 4),
        (truth.NMSE, 1 / 16),
        (information.DV, np.log(8) / 2 - np.log(2)),
        (information.NWJ, np.log(8) / 2 - 1),
        (information.smile(1), np.log(8) / 2 - np.log((1 + np.e) / 2)),
        (held_out.KL_LOSS, 2 - np.log(8) / 2),
        (held_out.LEAST_SQUARES_LOSS, 2.5 - 3),
        (held_out.LOGISTIC_LOSS, np.log(1.5 * 1.25 * 2 * 4) / 4),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_a_hand_worked_case(metric, expected):
    assert metric.score(outcome(np.log([[2, 4], [1, 3]]), np.log([[1, 4], [1, 1]]))) == pytest.approx(expected)


def test_zeros_are_floored_and_counted():
    case = outcome([[0, 0], [0, -np.inf]], [[0, 0], [0, 0]])
    assert truth.LOG_ERROR.score(case) == pytest.approx(np.log(1e12) / 4)
    assert truth.ZERO_SHARE.score(case) == 0.25
    assert truth.MSE.score(case) == pytest.approx(0.5)


def test_ratios_whose_squares_overflow_still_have_an_rmse():
    assert truth.RMSE_NUMERATOR.score(outcome([[0], [0]], [[600], [0]])) == pytest.approx(np.exp(600))


def intervals(alpha, slope):
    """For unit Gaussians one apart, with the log ratio scaled by ``slope``."""
    rng = np.random.default_rng(0)
    draws = ((rng.normal(0.5, 1, 700), rng.normal(-0.5, 1, 400)) for _ in range(1500))
    found = np.array([alpha_divergence(*(slope * side for side in draw), alpha=alpha) for draw in draws])
    return found, (1 - np.exp(-alpha * (1 - alpha) / 2)) / (alpha * (1 - alpha))


@pytest.mark.parametrize("alpha", [0.2, 0.5, 0.8])
def test_with_the_true_ratio_the_interval_covers_at_its_nominal_rate(alpha):
    found, divergence = intervals(alpha, 1)
    assert np.mean((found[:, 1] < divergence) & (divergence < found[:, 2])) == pytest.approx(0.95, abs=0.02)


@pytest.mark.parametrize(("shift", "coverage"), [(5, 0.8), (6, 0.65)])
def test_with_poor_overlap_the_interval_covers_as_little_as_its_docstring_says(shift, coverage):
    rng = np.random.default_rng(0)
    log_ratios = (rng.normal([[shift**2 / 2], [-(shift**2) / 2]], shift, (2, 1000)) for _ in range(500))
    _, low, high = np.transpose([alpha_divergence(*draw) for draw in log_ratios])
    divergence = 4 * (1 - np.exp(-(shift**2) / 8))
    assert np.mean((low < divergence) & (divergence < high)) == pytest.approx(coverage, abs=0.06)


@pytest.mark.parametrize("slope", [0.4, 1.6])
def test_with_a_wrong_ratio_the_estimate_is_a_lower_bound(slope):
    found, divergence = intervals(0.5, slope)
    assert found[:, 0].mean() < 0.8 * divergence


def test_an_alpha_without_an_interval_is_refused():
    with pytest.raises(InputError, match="between 0 and 1"):
        alpha_divergence([0, 1], [0, 1], alpha=2)


def test_kl_metrics_need_only_the_true_kl():
    case = Outcome(Draw(None, None, true_kl=2.0), Sides(np.array([1.0, 2.0]), np.zeros(2)), 0)
    assert [metric.score(case) for metric in (truth.TRUE_KL, truth.KL_ERROR, truth.INFORMATION_ERROR)] == [2, 0.5, 0.5]
    with pytest.raises(ValueError, match="neither true_kl nor true_log_ratio"):
        truth.KL_ERROR.score(case._replace(draw=Draw(None, None)))


def test_with_both_truths_kl_error_uses_the_rows_and_information_error_the_exact_value():
    log_ratio = Sides(np.ones(2), np.zeros(2))
    case = Outcome(Draw(None, None, log_ratio, true_kl=1.25), log_ratio, 0)
    assert (truth.KL_ERROR.score(case), truth.INFORMATION_ERROR.score(case)) == (0, 0.25)


@given(seed=st.integers(0, 1000), offset=st.floats(-900, 900))
def test_dv_nmse_and_rescaled_mse_ignore_the_ratios_scale_and_nwj_never_exceeds_dv(seed, offset):
    estimate, true_log_ratio = np.random.default_rng(seed).normal(size=(2, 2, 9))
    plain, scaled = outcome(estimate, true_log_ratio), outcome(estimate + offset, true_log_ratio)
    for metric in (information.DV, truth.NMSE, truth.RESCALED_MSE):
        assert metric.score(scaled) == pytest.approx(metric.score(plain))
    assert information.NWJ.score(scaled) <= information.DV.score(scaled) + 1e-9


def labelled(rows, labels, log_ratio):
    return Outcome(Draw(None, rows, labels=labels), Sides(None, log_ratio), 0)


@given(seed=st.integers(0, 1000))
def test_outlier_auc_is_scikit_learns_with_ties_and_zeros(seed):
    rng = np.random.default_rng(seed)
    labels, log_ratio = rng.permutation(20) < 4, rng.choice([-np.inf, -1, 0, 2], 20)
    expected = roc_auc_score(labels, -np.exp(log_ratio))
    assert weighting.OUTLIER_AUC.score(labelled(None, Sides(None, labels), log_ratio)) == pytest.approx(expected)


@given(seed=st.integers(0, 1000))
def test_target_mse_is_that_of_scikit_learns_weighted_regression(seed):
    rng = np.random.default_rng(seed)
    rows, labels, log_ratio = Sides(*rng.normal(size=(2, 20, 3))), Sides(*rng.normal(size=(2, 20))), rng.normal(size=20)
    model = LinearRegression().fit(rows.denominator, labels.denominator, np.exp(log_ratio))
    expected = np.mean((model.predict(rows.numerator) - labels.numerator) ** 2)
    assert weighting.TARGET_MSE.score(labelled(rows, labels, log_ratio)) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("metric", "labels", "message"),
    [
        (weighting.OUTLIER_AUC, None, "needs labels"),
        (weighting.OUTLIER_AUC, Sides(None, np.zeros(2)), "some of each"),
        (weighting.TARGET_MSE, Sides(None, np.zeros(2)), "Every importance weight is 0"),
    ],
)
def test_a_use_of_the_weights_that_cannot_be_scored_says_why(metric, labels, message):
    with pytest.raises(ValueError, match=message):
        metric.score(labelled(None, labels, np.full(2, -np.inf)))
