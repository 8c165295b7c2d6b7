"""The parts of `auto`, against closed forms and plain references."""

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import stats
from scipy.special import logsumexp
from sklearn.linear_model import LogisticRegression

from dre_bench import Sides, make_dataset, make_method
from dre_bench.methods.auto import Auto
from dre_bench.methods.blend.adapted_mixture import AdaptedMixture
from dre_bench.methods.blend.candidates import CANDIDATES, Candidate
from dre_bench.methods.blend.few_directions import FewDirections
from dre_bench.methods.blend.normal_scores import NormalScores
from dre_bench.methods.blend.shares import blend
from dre_bench.methods.blend.student_mixture import StudentMixture, products
from dre_bench.methods.logistic import Logistic
from dre_bench.methods.shared.logistic_path import Problem

seeds = st.integers(0, 10_000)


def random_mixture(rng, columns):
    roots = rng.normal(size=(3, columns, columns + 2))
    return StudentMixture(rng.dirichlet([5] * 3), rng.normal(size=(3, columns)), roots @ roots.mT, 3.0)


def plain_log_joint(mixture, x):
    parts = zip(mixture.shares, mixture.means, mixture.scatters, strict=True)
    return np.array([np.log(share) + stats.multivariate_t(*law, mixture.freedom).logpdf(x) for share, *law in parts])


@given(seed=seeds, columns=st.integers(1, 4))
def test_a_mixtures_density_is_scipys(seed, columns):
    rng = np.random.default_rng(seed)
    mixture, x = random_mixture(rng, columns), rng.standard_cauchy((20, columns))
    np.testing.assert_allclose(mixture.log_density(products(x)), logsumexp(plain_log_joint(mixture, x), 0))


@given(seed=seeds, columns=st.integers(1, 4))
def test_a_weighted_step_of_em_is_the_plain_step_on_repeated_rows(seed, columns):
    rng = np.random.default_rng(seed)
    mixture, x, repeats = random_mixture(rng, columns), rng.normal(size=(40, columns)), rng.integers(1, 4, 40)
    stepped = mixture.stepped(products(x), repeats, mixture, 0, 0)
    x = x.repeat(repeats, 0)
    log_joint = plain_log_joint(mixture, x)
    for n, members in enumerate(np.exp(log_joint - logsumexp(log_joint, 0))):
        offsets = x - mixture.means[n]
        pulls = members * (3 + columns) / (3 + np.vecdot(offsets @ np.linalg.inv(mixture.scatters[n]), offsets))
        assert stepped.shares[n] == pytest.approx(members.mean())
        np.testing.assert_allclose(stepped.means[n], np.average(x, 0, pulls), atol=1e-9)
        scatter = np.cov(x.T, aweights=pulls, ddof=0) + 1e-3 * np.eye(columns)
        np.testing.assert_allclose(stepped.scatters[n], scatter, atol=1e-9)


@pytest.mark.parametrize(
    ("method", "dataset"),
    [
        (AdaptedMixture(components=1), "heavy_tails"),
        (AdaptedMixture(components=8), "mixture"),
        (FewDirections(), "paired_normal:dim=20,pairs=2"),
    ],
)
def test_a_candidate_halves_the_error_of_two_gaussians_where_its_model_holds(method, dataset):
    draw = make_dataset(dataset).draw(seed=0, trial=0)
    ours, plain = (
        np.abs(x.fit(*draw.train, seed=0).log_ratio(draw.test.numerator) - draw.true_log_ratio.numerator).mean()
        for x in (method, make_method("gaussian"))
    )
    assert ours < plain / 2


def test_few_directions_counts_those_that_differ():
    rng = np.random.default_rng(0)
    samples = rng.normal(size=(2, 2000, 30))
    samples[0, :, :3] *= [0.5, 2, 3]
    assert FewDirections().fit(*(samples @ rng.normal(size=(30, 30))), seed=0).details["directions"] == 3


@given(seed=seeds)
def test_normal_scores_keep_the_order_and_bound_far_rows(seed):
    rng = np.random.default_rng(seed)
    rows = np.column_stack([rng.lognormal(size=2000), rng.random(2000) < 0.3, np.ones(2000)])
    to_scores = NormalScores.of(Sides(rows[:500], rows[500:]))
    scores = to_scores(np.sort(rows, axis=0))
    assert (np.diff(scores, axis=0) >= 0).all()
    assert stats.kstest(scores[:, 0], "norm").statistic < 0.02
    assert scores[0, 1] < 0 < scores[-1, 1]
    assert np.abs(to_scores(np.array([[1e300, -1e300, 5]]))).max() < 4


@pytest.mark.parametrize(("shift", "stretch", "expected"), [(1, True, 1.25), (1, False, 1), (8, True, 1)])
def test_a_flat_candidate_is_stretched_unless_the_samples_are_separable(shift, stretch, expected):
    rng = np.random.default_rng(0)
    flat = Sides(*(0.8 * (shift * rng.normal(mean, 1, 20_000) - shift**2 / 2) for mean in (shift, 0)))
    assert blend({"flat": flat}, stretch=stretch)["flat"] == pytest.approx(expected, abs=0.04)


def test_relaxed_logistic_is_the_plain_fit_on_the_columns_that_it_picks():
    from sklearn.linear_model import LogisticRegression

    samples = np.random.default_rng(0).normal(size=(2, 1000, 20))
    samples[0, :, 3] += 1
    model = make_method("logistic:penalty=l1,relaxed=true").fit(*samples)
    slopes = model.log_ratio(np.eye(20)) - model.log_ratio(np.zeros((1, 20)))
    picked = np.abs(slopes) > 1e-12
    plain = LogisticRegression(C=np.inf).fit(np.concatenate(samples)[:, picked], np.repeat([1, 0], 1000))
    assert picked[3]
    assert picked.sum() < 5
    np.testing.assert_allclose(slopes[picked], plain.coef_[0], atol=0.01)


def test_on_large_collinear_samples_the_sparse_solver_stops_early_and_the_blend_still_finds_the_shift(monkeypatch):
    monkeypatch.setattr("dre_bench.methods.auto.CANDIDATES", {x: CANDIDATES[x] for x in ("logistic", "gaussian")})
    rng = np.random.default_rng(0)
    mixing = rng.normal(size=(24, 24))
    latent = [rng.normal(size=(11_000, 24)) + shift * np.eye(24)[0] for shift in (1, 0)]
    samples = Sides(*(side @ mixing for side in latent))
    assert Auto().candidates(samples)["logistic"].sparse_steps < Logistic().sparse_steps
    log_ratio = Auto(folds=2).fit(*samples, seed=0).log_ratio(samples.denominator)
    assert np.abs(log_ratio - (latent[1][:, 0] - 0.5)).mean() < 0.1


@given(seed=seeds, rows=st.sampled_from([8, 100]), strength=st.sampled_from([0.5, 5.0]))
def test_the_path_solver_reaches_scikit_learns_penalised_loss_in_each_fold(seed, rows, strength):
    """Losses are compared, since few rows leave the lasso's optimum nearly flat."""
    rng = np.random.default_rng(seed)
    labels = np.arange(rows) % 2
    features, weights = rng.normal(size=(rows, 10)) + labels[:, None] / 2, rng.uniform(0.5, 2, (rows, 2))
    weights[:2, 0] = 0
    problem, strengths = Problem(features, 1.0 - 2 * labels[:, None], weights), np.full(2, strength)
    fits = {0: problem.dense(strengths, problem.start()), 1: problem.sparse(strengths, problem.start(), 500)}
    for sparse, found in fits.items():
        for fold in range(2):
            peer = LogisticRegression(C=1 / strength, l1_ratio=sparse, solver="saga", tol=1e-5, max_iter=10**5)
            peer.fit(features, labels, weights[:, fold])
            both = np.column_stack([found[:, fold], np.append(peer.coef_, peer.intercept_)])
            losses = weights[:, fold] @ np.logaddexp(0, problem.signs * (features @ both[:-1] + both[-1]))
            ours, theirs = losses + strength * (np.abs(both[:-1]) if sparse else both[:-1] ** 2 / 2).sum(0)
            assert ours < theirs + 1e-3


@pytest.mark.parametrize(("shift", "total"), [(0.7, 1.5), (3, 1)])
def test_auto_stretches_a_flat_candidate_only_where_many_rows_carry_the_weight(shift, total, monkeypatch):
    class Flat:
        def fit(self, numerator, denominator, *, seed):
            self.slope = (numerator.mean() - denominator.mean()) / denominator.var()
            self.middle = (numerator.mean() + denominator.mean()) / 2
            return self

        def ratio(self, x):
            return np.exp(0.5 * self.slope * (x[:, 0] - self.middle))

    monkeypatch.setattr("dre_bench.methods.auto.CANDIDATES", {"flat": Candidate(Flat())})
    rng = np.random.default_rng(0)
    assert Auto().fit(rng.normal(shift, 1, (2000, 1)), rng.normal(size=(2000, 1)), seed=0).details["flat"] == total


def test_the_blend_finds_the_truth_among_its_candidates():
    rng = np.random.default_rng(0)
    truth = np.array([rng.normal(0.5, 1, 20_000), rng.normal(-0.5, 1, 20_000)])
    shares = blend({"noise": Sides(*rng.normal(size=truth.shape)), "twice": Sides(*2 * truth)})
    assert shares == {"twice": pytest.approx(0.5, abs=0.02)}
