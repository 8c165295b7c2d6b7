"""The methods of other papers, against outside solvers, brute force and closed forms."""

import importlib.util
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import stats
from scipy.optimize import approx_fprime, minimize
from scipy.spatial.distance import cdist
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import PolynomialFeatures

from dre_bench import InputError, Sides, load_suite, make_dataset, make_method
from dre_bench.bench.reports.appendix import bibliography
from dre_bench.methods.density.quadratic_softmax import QuadraticSoftmax
from dre_bench.methods.kernel.penalized import Features
from dre_bench.methods.kernel_logistic import KernelLogistic
from dre_bench.plugins.registry import built_in_names, find
from tests.methods.test_kernel_methods import plain_kernel

needs_zuko = pytest.mark.skipif(not importlib.util.find_spec("zuko"), reason="flow_ratio needs zuko")
NAMES = ["rulsif", "kmm", "kernel_logistic", "neighbors", "mixture_ratio", "mdre"]


def log_error(method, draw):
    model = make_method(method).fit(*draw.train)
    return np.abs(model.log_ratio(draw.test.numerator) - draw.true_log_ratio.numerator).mean()


@pytest.mark.parametrize("name", [*NAMES, pytest.param("flow_ratio:epochs=2", marks=needs_zuko)])
@pytest.mark.parametrize("case", ["two rows", "all alike", "one sample constant"])
def test_degenerate_samples_give_a_finite_ratio(name, case, pair):
    samples = {
        "two rows": (pair.numerator[:2], pair.denominator[:2]),
        "all alike": (np.ones((6, 2)), np.ones((9, 2))),
        "one sample constant": (np.ones((6, 2)), pair.denominator[:9]),
    }[case]
    assert (make_method(name).fit(*samples).log_ratio(np.concatenate(samples)) < np.inf).all()


def test_kernel_logistic_is_scikit_learns_on_nystroem_features(pair):
    numerator, denominator = pair.numerator[:25], pair.denominator[:40]
    rows, labels = np.vstack([numerator, denominator]), np.repeat([1, 0], [25, 40])
    features = Nystroem(gamma=0.5 / 1.5**2, n_components=65, random_state=0).fit(rows).transform
    peer = LogisticRegression(C=1 / 0.01, tol=1e-10).fit(features(rows), labels, np.where(labels, 1 / 25, 1 / 40))
    ours = make_method("kernel_logistic", sigma=1.5, ridge=0.01, standardize=False).fit(numerator, denominator)
    query = pair.denominator[40:]
    np.testing.assert_allclose(ours.log_ratio(query), peer.decision_function(features(query)), atol=1e-4)


def test_one_newton_step_comes_near_leaving_a_row_out(pair):
    rows = Sides(pair.numerator[:30], pair.denominator[:30])
    features, method = Sides(*map(Features(rows.numerator[:10], 1.0), rows)), KernelLogistic()
    coefficients, hessian = method._solve(features, 0.03, np.zeros(11))
    stacked, labels, exact = np.vstack(features)[:, :-1], np.repeat([1, 0], 30), []
    for row in range(0, 60, 6):
        peer = LogisticRegression(C=1 / 0.03, tol=1e-8).fit(stacked, labels, (np.arange(60) != row) / 30)
        exact.append(peer.decision_function(stacked[[row]])[0])
    approximate = np.concatenate(method.left_out_scores(features, coefficients, hessian))[::6]
    in_sample = (np.vstack(features) @ coefficients)[::6]
    assert np.abs(approximate - exact).max() < np.abs(in_sample - exact).max() / 20


@pytest.mark.parametrize(("ridge", "bounds"), [(1e-2, (0, 1000)), (1e-5, (0, 1000)), (1e-4, (0.2, 2))])
def test_kmm_solves_its_papers_quadratic_program(pair, ridge, bounds):
    numerator, denominator = pair.numerator[:40], pair.denominator[:30]
    gram = plain_kernel(denominator, denominator, 1) + 30 * ridge * np.eye(30)
    kappa = 30 * plain_kernel(denominator, numerator, 1).mean(1)
    solved = minimize(
        lambda w: (w @ gram @ w / 2 - kappa @ w, gram @ w - kappa),
        np.ones(30),
        jac=True,
        method="SLSQP",
        bounds=[bounds] * 30,
        constraints={"type": "eq", "fun": lambda w: w.mean() - 1},
        options={"maxiter": 1000, "ftol": 1e-13},
    )
    method = make_method("kmm", sigma=1, ridge=ridge, lower_bound=bounds[0], upper_bound=bounds[1], standardize=False)
    np.testing.assert_allclose(method.fit(numerator, denominator).ratio(denominator), solved.x, atol=1e-3)


@given(seed=st.integers(0, 1000), k=st.integers(1, 9))
def test_neighbors_equal_brute_force(seed, k):
    rng = np.random.default_rng(seed)
    numerator, denominator, query = (rng.normal(size=(rows, 3)) for rows in (10, 30, 5))
    counts, distances = (
        make_method("neighbors", k=k, rule=rule, standardize=False).fit(numerator, denominator).ratio(query)
        for rule in ("counts", "distances")
    )
    found = (cdist(query, np.vstack([numerator, denominator])).argsort(1)[:, :k] < 10).sum(1)
    np.testing.assert_allclose(counts, 3 * (found + 0.25) / (k - found + 0.75))
    near, far = (np.sort(cdist(query, side))[:, k - 1] for side in (numerator, denominator))
    np.testing.assert_allclose(distances, 3 * (far / near) ** 3)


@pytest.mark.parametrize("rule", ["counts", "distances"])
def test_in_choosing_k_a_row_is_not_its_own_neighbour(rule, pair):
    assert make_method("neighbors", k=(1, 50), rule=rule).fit(*pair).details["k"] == 50


def test_tied_neighbours_favour_neither_sample():
    rows = np.repeat([0.0, 1.0], 400)
    logs = [make_method("neighbors", k=128).fit(rows, rows, seed=seed).log_ratio([0, 1]) for seed in range(40)]
    assert np.mean(logs) == pytest.approx(0, abs=0.05)  # three standard errors of 80 shares of 128 rows


def test_one_component_is_the_ratio_of_two_fitted_gaussians(pair):
    ours = make_method("mixture_ratio", components=1, covariance="full", floor=1e-12).fit(*pair)
    first, second = (stats.multivariate_normal(side.mean(0), np.cov(side.T, bias=True)) for side in pair)
    np.testing.assert_allclose(ours.log_ratio(pair[0]), first.logpdf(pair[0]) - second.logpdf(pair[0]), atol=1e-8)


def test_bic_finds_the_components():
    draw = make_dataset("far_mixtures", dim=3, gap=4, rows=500).draw(seed=0, trial=0)
    assert make_method("mixture_ratio").fit(*draw.train).details == {"numerator": "2 diag", "denominator": "2 diag"}


def some_classes(seed):
    rng = np.random.default_rng(seed)
    return [rng.normal(mean, scale, (rows, 2)) for mean, scale, rows in [(0, 1, 60), (1, 0.6, 90), (0.5, 2, 70)]]


def test_the_quadratic_softmax_is_scikit_learns_on_products_of_columns():
    classes = some_classes(0)
    sizes, rows = [len(part) for part in classes], np.vstack(classes)
    features, labels = PolynomialFeatures(include_bias=False).fit_transform(rows), np.repeat([0, 1, 2], sizes)
    peer = LogisticRegression(C=np.inf, class_weight="balanced", tol=1e-10, max_iter=1000).fit(features, labels)
    ours = QuadraticSoftmax.start(classes).fitted(classes, ridge=0, tolerance=1e-13).logits(rows)
    np.testing.assert_allclose(ours - ours.mean(0), peer.decision_function(features).T, atol=1e-3)


@given(seed=st.integers(0, 1000))
def test_the_softmaxs_gradient_is_that_of_its_loss(seed):
    classes = some_classes(seed)
    model = QuadraticSoftmax.start(classes)
    expected = approx_fprime(
        model.forms.ravel(), lambda flat: replace(model, forms=flat.reshape(3, 3, 3)).loss(classes)[0], 1e-7
    )
    np.testing.assert_allclose(model.loss(classes)[1].ravel(), expected, atol=1e-4)


def test_mdre_crosses_the_chasm_and_needs_its_auxiliaries_to():
    draw = make_dataset("chasm", rows=20_000).draw(seed=0, trial=0)
    assert log_error("mdre", draw) < 0.1 * draw.true_kl
    assert log_error("mdre:mixtures=0,wide=none", draw) > 0.5 * draw.true_kl


@pytest.mark.parametrize("method", ["mdre", "mdre:mixing=linear,wide=cauchy,ridge=1"])
def test_mdre_finds_correlated_pairs(method):
    draw = make_dataset("correlated", dim=4, rows=3000).draw(seed=0, trial=0)
    assert log_error(method, draw) < 0.15 * draw.true_kl


@needs_zuko
def test_a_flow_learns_a_bend_that_no_gaussian_has():
    """Both samples follow x₂ = x₁² + noise, and differ in the noise alone."""
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 3, 600))
    noise[[0, 2]] *= 0.4
    numerator, denominator, query = np.stack([x, x**2 + noise], axis=2)
    expected = stats.norm(0, 0.4).logpdf(noise[2]) - stats.norm.logpdf(noise[2])
    flow, gaussian = (
        np.abs(make_method(method).fit(numerator, denominator).log_ratio(query) - expected).mean()
        for method in ("flow_ratio:transforms=1,epochs=40,learning_rate=0.005", "gaussian")
    )
    assert flow < gaussian / 2


@needs_zuko
@pytest.mark.parametrize("transform", ["affine", "spline"])
def test_a_flow_that_has_not_moved_is_two_fitted_gaussians(transform, pair):
    numerator = pair.numerator * [0.5, 2]
    model = make_method("flow_ratio", transform=transform, epochs=1, learning_rate=1e-12).fit(numerator, pair[1])
    first, second = (stats.norm(side.mean(0), side.std(0)).logpdf(pair[1]).sum(1) for side in (numerator, pair[1]))
    np.testing.assert_allclose(model.log_ratio(pair[1]), first - second, atol=1e-6)


def test_without_zuko_flow_ratio_says_so_and_only_the_suites_of_every_method_ask_for_it(monkeypatch):
    monkeypatch.setattr("dre_bench.plugins.components.find_spec", lambda name: None if name == "zuko" else name)
    with pytest.raises(InputError, match="flow_ratio needs zuko"):
        make_method("flow_ratio")
    for name in set(built_in_names("suite")) - {"core"}:
        assert "flow_ratio" not in [getattr(row, "target", row) for row in load_suite(name).methods]


def test_flow_matching_cites_the_paper_of_its_equation():
    (key,) = find("method", "flow_matching").cites
    assert "2602.24201" in bibliography()[key].to_string("bibtex")
