"""Methods made of methods: ensembles, balancing, and scikit-learn's classifiers."""

from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, strategies as st

import dre_bench
from dre_bench import Sides, make_dataset, make_method, tuned, use
from dre_bench.common.holdout import logistic_losses
from dre_bench.methods.gan import GAN
from dre_bench.methods.shared.taming import Tamer
from dre_bench.methods.shared.tilting import tilt
from dre_bench.plugins.components import resolve
from tests.helpers import METHODS, tiny_suite, write_method
from tests.plugins.test_identity import cell_of

pytestmark = pytest.mark.usefixtures("folder", "no_figures")


@pytest.mark.parametrize("wrapper", ["ensemble", "balanced"])
def test_a_wrapper_takes_what_its_part_takes(wrapper):
    for name in METHODS:
        part, whole = (resolve("method", spec).traits for spec in (use(name), use(wrapper, of=name)))
        assert (whole.keywords, whole.stacks, whole.requires) == (part.keywords, part.stacks, part.requires)


def test_an_ensembles_members_train_as_one_stack_and_its_loss_never_exceeds_their_mean(pair):
    stacks = []

    class Counted(GAN):
        def fit_many(self, samples, seeds, device, split=None):
            stacks.append(super().fit_many(samples, seeds, device))
            return stacks[-1]

    model = make_method("ensemble", of=use(Counted, epochs=3), members=3).fit(*pair)
    (members,) = ([np.array([x.log_ratio(side) for side in pair]) for x in stack] for stack in stacks)
    whole = np.array([model.log_ratio(side) for side in pair])
    np.testing.assert_allclose(whole, np.mean(members, 0))
    assert np.mean(logistic_losses(whole)) < np.mean([logistic_losses(member) for member in members])


@pytest.mark.real_workers
def test_a_part_travels_to_workers_and_counts_in_the_key():
    write_method("inner")
    suite = tiny_suite(["ensemble:of=inner,members=2", use("balanced", of=tuned("entropy", budget=2))], trials=1)
    assert dre_bench.run(suite, jobs=1, out="a")["value"][0] == pytest.approx(0, abs=1e-20)
    assert "inner" in Path("a/settings.tex").read_text()
    before = cell_of("ensemble:of=inner").key
    assert cell_of("ensemble:of=inner").key == before
    write_method("inner", ratio="np.ones(len(x))")
    assert cell_of("ensemble:of=inner").key != before
    assert cell_of("ensemble:of=gan,members=5").key == cell_of("ensemble").key


@given(seed=st.integers(0, 1000), far=st.sampled_from([0, -999, 9e9]))
def test_taming_keeps_the_order_and_lets_no_value_flatten_the_rest(seed, far):
    rows = np.random.default_rng(seed).lognormal(size=(200, 1))
    rows[0] = far
    tamed = Tamer.of(Sides(rows[:100], rows[100:]))(rows)[:, 0]
    np.testing.assert_array_equal(np.argsort(tamed), np.argsort(rows[:, 0]))
    assert tamed[1:].std() > 0.15 * tamed.std()


def test_balancing_removes_a_shift_that_its_part_misses_and_heeds_sampling_weights(pair):
    weights = Sides(np.exp(pair.numerator[:, 1] / 3), np.ones(200))
    ratio = make_method("balanced:of=constant").fit(*pair, sample_weights=weights).ratio(pair.denominator)
    target = np.average(pair.numerator, 0, weights.numerator)
    assert (
        np.abs(np.average(pair.denominator, 0, ratio) - target) < 0.1 * np.abs(pair.denominator.mean(0) - target)
    ).all()
    assert ratio.mean() == pytest.approx(1)


def test_balancing_stays_near_one_on_short_wide_samples_that_do_not_differ_and_is_bounded_far_away():
    rng = np.random.default_rng(0)
    numerator, denominator = rng.normal(size=(20, 300)), rng.normal(size=(100, 300))
    model = make_method("balanced:of=constant").fit(numerator, denominator)
    assert np.abs(model.ratio(denominator) - 1).mean() < 0.25
    assert model.ratio(1e9 * numerator).max() < 10


@pytest.mark.parametrize("part", ["gaussian", "logistic"])
@pytest.mark.parametrize(
    "dataset",
    [
        *("far_gaussians:dim=2", "chasm", "correlated:dim=12", "correlated:dim=40"),
        *(f"gaussian_shift:dim={dim},shift={shift}" for dim in (10, 30, 150) for shift in (2.5, 4)),
    ],
)
def test_on_samples_far_apart_balancing_has_at_most_twice_the_log_error_of_its_part(dataset, part):
    draw = make_dataset(dataset, rows=500, test_rows=200).draw(seed=4321, trial=0)
    tamer = Tamer.of(draw.train)

    def log_error(model, rows):
        return np.abs(model.log_ratio(np.concatenate(rows)) - np.concatenate(draw.true_log_ratio)).mean()

    alone = log_error(make_method(part).fit(*tamer.both(draw.train)), tamer.both(draw.test))
    assert log_error(make_method("balanced", of=part).fit(*draw.train), draw.test) < 2 * alone


def test_a_tilts_free_slopes_are_the_trace_of_the_ridge_regressions_hat_matrix(pair):
    shares = Sides(np.full(200, 1 / 200), np.full(200, 1 / 200))
    found = tilt(pair, shares, ridge=0.5)
    covariance = np.cov(pair.denominator.T, aweights=np.exp(found(pair.denominator)), ddof=0)
    variances = np.linalg.eigvalsh(covariance)
    assert found.free_slopes == pytest.approx((variances / (variances + 0.5)).sum())
