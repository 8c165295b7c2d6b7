"""uLSIF and KLIEP against slow, plain references."""

import numpy as np
import pytest
from densratio import densratio
from hypothesis import given, strategies as st
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

from dre_bench import make_dataset, make_method
from dre_bench.methods.kernel.gaussian_basis import squared_distances
from dre_bench.methods.kernel.least_squares import leave_one_out
from dre_bench.methods.kernel.likelihood import mixture_weights

seeds = st.integers(0, 10_000)


def plain_kernel(x, centers, sigma):
    return np.exp(-cdist(x, centers, "sqeuclidean") / (2 * sigma**2))


def plain_ulsif(numerator, denominator, ridge, alpha=0, signed=False):
    moments = alpha * numerator.T @ numerator / len(numerator)
    moments += (1 - alpha) * denominator.T @ denominator / len(denominator)
    theta = np.linalg.solve(moments + ridge * np.eye(len(moments)), numerator.mean(0))
    return theta if signed else theta.clip(0)


def brute_force(numerator, denominator, ridge, alpha, signed):
    scores = []
    for row in range(min(len(numerator), len(denominator))):
        theta = plain_ulsif(np.delete(numerator, row, 0), np.delete(denominator, row, 0), ridge, alpha, signed)
        first, second = (max(side[row] @ theta, 0) for side in (numerator, denominator))
        scores.append(alpha * first**2 / 2 + (1 - alpha) * second**2 / 2 - first)
    return np.mean(scores)


@pytest.mark.parametrize(("alpha", "signed"), [(0, False), (0.3, False), (0.5, True)])
@given(seed=seeds, rows=st.tuples(st.integers(3, 30), st.integers(3, 30)), sigma=st.floats(0.2, 10))
def test_leave_one_out_equals_brute_force(alpha, signed, seed, rows, sigma):
    rng = np.random.default_rng(seed)
    samples = rng.normal(0.5, 1, (rows[0], 2)), rng.normal(0, 1, (rows[1], 2))
    kernels = [plain_kernel(side, samples[0][:8], sigma) for side in samples]
    ridges = [1e-3, 0.1, 10]
    expected = [brute_force(*kernels, ridge, alpha, signed) for ridge in ridges]
    np.testing.assert_allclose(leave_one_out(*kernels, ridges, alpha, signed), expected, rtol=1e-6, atol=1e-9)


def test_leave_one_out_gives_the_logistic_loss_of_brute_force():
    numerator, denominator = np.random.default_rng(0).random((2, 20, 3))
    losses = []
    for row in range(20):
        theta = plain_ulsif(np.delete(numerator, row, 0), np.delete(denominator, row, 0), 0.1)
        ratios = numerator[row] @ theta, denominator[row] @ theta
        losses.append(-np.log(ratios[0] / (1 + ratios[0])) - np.log(1 / (1 + ratios[1])))
    assert leave_one_out(numerator, denominator, [0.1], selection="logistic")[0] == pytest.approx(np.mean(losses))


def test_leave_one_out_joins_its_blocks_of_rows():
    kernels = np.random.default_rng(0).random((2, 600, 3))
    assert leave_one_out(*kernels, [0.1], 0.5)[0] == pytest.approx(brute_force(*kernels, 0.1, 0.5, False))


def test_rulsif_at_alpha_0_is_ulsif(pair):
    ratios = [
        make_method(name).fit(*pair).ratio(pair.denominator) for name in ("rulsif:alpha=0", "ulsif:selection=squared")
    ]
    np.testing.assert_allclose(*ratios)


@pytest.mark.parametrize("intercept", [False, True])
@pytest.mark.parametrize("signed", [False, True])
def test_rulsif_is_the_plain_relative_ratio_turned_back(pair, signed, intercept):
    numerator = pair.numerator[:60]
    method = make_method(
        "rulsif", alpha=0.3, sigma=1.0, ridge=0.1, signed=signed, intercept=intercept, standardize=False
    )
    ratio = method.fit(numerator, pair.denominator).ratio(pair.denominator)
    kernels = [plain_kernel(side, numerator, 1) for side in (numerator, pair.denominator)]
    kernels = [np.c_[side, np.ones((len(side), int(intercept)))] for side in kernels]
    relative = kernels[1] @ plain_ulsif(*kernels, 0.1, 0.3, signed)
    np.testing.assert_allclose(ratio / (0.3 * ratio + 0.7), relative.clip(0), atol=1e-9)


def test_the_plain_relative_ratio_is_densratios(pair):
    peer = densratio(*pair, method="RuLSIF", alpha=0.3, sigma=[1.0], lambda_=[0.1], verbose=False)
    kernels = [plain_kernel(side, np.asarray(peer.kernel_info.centers), 1) for side in pair]
    np.testing.assert_allclose(peer.compute_density_ratio(pair[1]), kernels[1] @ plain_ulsif(*kernels, 0.1, 0.3))


def test_ulsif_agrees_with_densratio_at_fixed_settings(pair):
    numerator = pair.numerator[:60]
    ours = make_method("ulsif", sigma=1.0, ridge=0.1, standardize=False, signed=False, intercept=False).fit(
        numerator, pair.denominator
    )
    kernels = [plain_kernel(side, numerator, 1) for side in (numerator, pair.denominator)]
    np.testing.assert_allclose(ours.ratio(pair.denominator), kernels[1] @ plain_ulsif(*kernels, 0.1), rtol=1e-8)
    # densratio draws its own centres, so the plain solution is checked on those.
    peer = densratio(numerator, pair.denominator, method="uLSIF", sigma=[1.0], lambda_=[0.1], verbose=False)
    kernels = [plain_kernel(side, np.asarray(peer.kernel_info.centers), 1) for side in (numerator, pair.denominator)]
    np.testing.assert_allclose(peer.compute_density_ratio(pair.denominator), kernels[1] @ plain_ulsif(*kernels, 0.1))


@pytest.mark.parametrize("sigma", [0.3, 1, 3, 9])
def test_kliep_reaches_a_general_solvers_optimum(pair, sigma):
    numerator, denominator = pair.numerator[:40], pair.denominator
    kernels, mass = plain_kernel(numerator, numerator, sigma), plain_kernel(denominator, numerator, sigma).mean(0)
    solved = minimize(
        lambda theta: -np.log(kernels @ theta + 1e-300).mean(),
        np.full(40, 1 / mass.sum()),
        method="SLSQP",
        bounds=[(0, None)] * 40,
        constraints={"type": "eq", "fun": lambda theta: mass @ theta - 1},
        options={"maxiter": 1000, "ftol": 1e-12},
    )
    model = make_method("kliep", sigma=sigma, standardize=False).fit(numerator, denominator)
    assert model.ratio(denominator).mean() == pytest.approx(1)
    assert model.log_ratio(numerator).mean() == pytest.approx(-solved.fun, abs=1e-5)


@given(seed=seeds, centers=st.integers(1, 30), rows=st.integers(1, 60), spread=st.floats(0.01, 20))
def test_mixture_weights_meet_the_conditions_for_an_optimum(seed, centers, rows, spread):
    components = np.exp(spread * np.random.default_rng(seed).normal(size=(centers, rows)))
    weights = mixture_weights(components)
    assert weights.min() >= 0
    assert weights.sum() == pytest.approx(1)
    assert (components / (weights @ components)).mean(1).max() < 1 + 1e-4


@pytest.mark.parametrize("name", ["ulsif", "kliep"])
def test_selection_rejects_bandwidths_that_are_far_off(name):
    rng = np.random.default_rng(0)
    method = make_method(name, sigma=(30, 0.4, 0.002), standardize=False)
    assert method.fit(rng.normal(0, 0.4, 400), rng.normal(0, 1, 400)).details["sigma"] == 0.4


def test_kliep_does_not_favour_kernels_that_miss_the_denominator():
    for seed in range(20):
        draw = make_dataset("gaussian_shift", dim=2, rows=300).draw(seed=seed, trial=0)
        model = make_method("kliep").fit(draw.train.numerator, draw.train.denominator[:130])
        assert model.ratio(draw.test.denominator).mean() < 3


@given(seed=seeds, offset=st.sampled_from([0, 1e6]))
def test_distances_hold_far_from_the_origin(seed, offset):
    x = offset + np.random.default_rng(seed).normal(size=(20, 3))
    np.testing.assert_allclose(squared_distances(x, x[:5]), cdist(x, x[:5], "sqeuclidean"), atol=1e-8)
