"""Columns whose values repeat: the step that spreads ties, and the rows that are tied as neighbours."""

import pickle

import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy.spatial.distance import cdist

from dre_bench import Sides, make_method, use
from dre_bench.common.sampling import shuffled_apart
from dre_bench.methods.mixture_ratio import MixtureRatio
from dre_bench.methods.neighbors import distances_can_tie
from dre_bench.methods.shared.ties import tied_columns
from dre_bench.methods.telescoping import Telescoping
from tests.helpers import RIVALS, quick

SPREADERS = ["telescoping", "mdre", "flow_matching", "flow_ratio", "mixture_ratio", "time_score", *RIVALS]


def counts(seed, rows=150):
    rng = np.random.default_rng(seed)
    return Sides(*(rng.poisson(means, (rows, 2)).astype(float) for means in ([1, 3], [0.5, 4])))


def spread(numerator, denominator):
    """The rows that a method is fitted to, in the columns' own units, and new values' median places."""
    samples = Sides(*(np.reshape(side, (len(side), -1)) for side in (numerator, denominator)))
    scaled, scaler = MixtureRatio(standardize=False).scaled(samples, np.random.default_rng(0))
    return scaled, lambda values: np.median([scaler(np.c_[values], n) for n in range(scaler.readings)], axis=0)


def test_only_columns_with_many_ties_within_a_sample_are_spread():
    rng = np.random.default_rng(0)
    joint = rng.normal(size=(1000, 6))
    joint[:, 1] = joint[:, 1].round()
    joint[:, 2] = joint[:, 2].clip(-1.5)
    joint[:, 3] = 7
    joint[:, 4] = joint[:, 4].round(3)
    joint[:12, 5] = 0  # 1.2% of each sample
    samples = Sides(joint, shuffled_apart(joint, 3, rng))
    assert tied_columns(samples) == [1, 2]
    scaled, _ = spread(*samples)
    np.testing.assert_array_equal(scaled.numerator[:, [0, 3, 4, 5]], joint[:, [0, 3, 4, 5]])
    assert len(np.unique(scaled.numerator[:, 1])) == 1000
    assert tied_columns(Sides(joint[:20, :1], joint[:20, :1])) == []
    assert tied_columns(Sides(joint[:, :1], joint[:, 1:2])) == [0]


@given(seed=st.integers(0, 1000), rows=st.integers(20, 90))
def test_each_value_gets_an_interval_that_both_samples_fill_alike(seed, rows):
    """That is what keeps the ratio."""
    rng = np.random.default_rng(seed)
    samples = rng.integers(0, 4, rows), rng.integers(1, 5, 3 * rows)
    scaled, place = spread(*samples)
    values, scores = np.concatenate(samples), np.concatenate(scaled)[:, 0]
    assert (np.diff(values[scores.argsort()]) >= 0).all()
    for value in np.unique(values):
        interval = scores[values == value]
        assert interval.min() <= place([value]).item() <= interval.max()
        for cut in np.quantile(interval, [0.2, 0.5, 0.8]):
            own = [side[rows == value, 0] for rows, side in zip(samples, scaled, strict=True)]
            if all(map(len, own)):
                shares_below = [np.mean(side < cut) for side in own]
                assert np.ptp(shares_below) <= sum(0.5 / len(side) for side in own) + 1e-12


def test_new_values_lie_between_the_fitted_ones_and_stop_at_the_ends():
    rng = np.random.default_rng(0)
    samples = [np.where(rng.random(400) < share, 1 + rng.exponential(size=400), 0) for share in (0.1, 0.2)]
    scaled, place = spread(*samples)
    values, scores = np.concatenate(samples), np.concatenate(scaled)[:, 0]
    below, zero, nearly_zero, small, highest, beyond = place([-5, 0, 1e-9, 0.2, values.max(), 1e300])[:, 0]
    assert zero == pytest.approx(np.median(scores[values == 0]), abs=0.02)
    assert nearly_zero == pytest.approx(zero, abs=1e-6)
    assert np.quantile(scores[values == 0], 0.99) < small < scores[values > 0].min()
    assert (below, beyond) == (zero, highest)
    np.testing.assert_allclose(place(values[values > 0])[:, 0], scores[values > 0])


def test_ties_are_broken_independently_of_rows_that_were_drawn_with_the_same_seed():
    rng = np.random.default_rng(0)
    cells = [(4 * rng.random(1000)).astype(int) for _ in range(2)]
    scaled, _ = spread(*(np.column_stack(divmod(side, 2)) for side in cells))
    assert abs(np.corrcoef(scaled.numerator.T)[0, 1]) < 0.1  # three standard errors


def test_a_prediction_averages_over_a_value_s_interval():
    """At the middles alone, this sum of squares would be under half of what it is on the fitted rows."""
    rng = np.random.default_rng(0)
    samples = Sides(*(rng.random((2, 500, 10)) < 0.2).astype(float))
    scaled, scaler = MixtureRatio().scaled(samples, rng)
    squares = scaler.read(lambda x: np.vecdot(x, x), samples.numerator)
    assert squares.mean() == pytest.approx(np.square(scaled.numerator).sum(1).mean(), rel=0.2)


def test_rounded_samples_keep_their_distance():
    rng = np.random.default_rng(0)
    scaled, _ = spread(rng.normal(12, 1, 500).round(), rng.normal(0, 1, 500).round())
    np.testing.assert_allclose([side.mean() for side in scaled], [12, 0], atol=0.15)
    np.testing.assert_allclose([side.std() for side in scaled], [1, 1], atol=0.15)


def test_a_column_that_is_constant_in_each_sample_stays_finite_and_apart():
    scaled, _ = spread(np.ones(20), np.zeros(30))
    assert np.isfinite(np.concatenate(scaled)).all()
    assert scaled.numerator.min() > scaled.denominator.max()


@pytest.mark.parametrize("name", SPREADERS)
def test_the_step_changes_a_fit_to_ties_and_no_other(name, pair):
    if name == "flow_ratio":
        pytest.importorskip("zuko")
    method = use(name, components=2) if name == "mixture_ratio" else quick(name, epochs=1)
    for samples, is_tied in ((Sides(*(side[:60] for side in pair)), False), (counts(0, rows=60), True)):
        on, off = (make_method(x).fit(*samples) for x in (method, use(method, spread_ties=False)))
        ratios = on.log_ratio(samples.denominator)
        assert np.array_equal(ratios, off.log_ratio(samples.denominator)) != is_tied
        np.testing.assert_array_equal(pickle.loads(pickle.dumps(on)).log_ratio(samples.denominator), ratios)


def test_without_ties_nothing_is_drawn_or_converted(pair):
    samples = Sides(*(side.astype(np.float32) for side in pair))
    rng = np.random.default_rng(0)
    scaled, _ = MixtureRatio().scaled(samples, rng)
    assert scaled.numerator.dtype == np.float32
    assert rng.random() == np.random.default_rng(0).random()


def test_a_mixture_finds_the_ratio_of_counts():
    samples = counts(0, rows=1500)
    truth = samples.denominator @ np.log([1 / 0.5, 3 / 4]) + 0.5
    on, off = (make_method("mixture_ratio", components=(1, 4), spread_ties=x).fit(*samples) for x in (True, False))
    errors = [np.abs(model.log_ratio(samples.denominator) - truth).mean() for model in (on, off)]
    assert errors[0] < 0.3 * np.abs(truth).mean() < errors[1]


@pytest.mark.parametrize("split", [None, 1])
def test_a_trial_with_ties_is_the_same_in_a_stack(split, pair):
    method = Telescoping(epochs=2, hidden=(8,), try_quadratic=False)
    samples = [counts(0), Sides(*(side[:150] for side in pair)), counts(1)]
    stack = method.fit_many(samples, [3, 4, 5], "cpu", split=split)
    for own, seed, model in zip(samples, [3, 4, 5], stack, strict=True):
        alone = method.fit(*own, seed=seed, split=split)
        np.testing.assert_allclose(model.log_ratio(own.numerator), alone.log_ratio(own.numerator), atol=1e-4)


def test_normalize_counts_the_rows_as_they_are_predicted():
    samples = counts(0)
    model = Telescoping(epochs=5, hidden=(8,), holdout=0, normalize="train").fit(*samples, seed=0)
    assert model.ratio(samples.denominator).mean() == pytest.approx(1, abs=1e-6)


def test_distances_tie_on_lattices_and_on_shared_rows_but_not_on_paired_data(pair):
    joint = pair.numerator
    assert not distances_can_tie(Sides(joint, shuffled_apart(joint, 1, np.random.default_rng(0))))
    assert not distances_can_tie(Sides(*(np.column_stack([side, side[:, 0] > 0]) for side in pair)))
    assert distances_can_tie(Sides(joint, np.vstack([pair.denominator, joint[:1]])))
    assert distances_can_tie(Sides(np.array([[0.0, 0], [0, 1], [1, 0]]), np.array([[2.0, 2], [3, 3]])))


@given(seed=st.integers(0, 1000), k=st.integers(1, 9), columns=st.sampled_from([1, 3, 20]))
def test_neighbors_count_every_row_that_is_tied_at_the_kth_distance(seed, k, columns):
    """The reference has exact distances between whole numbers. The method gets them in units that do not round well."""
    rng = np.random.default_rng(seed)
    numerator, denominator, query = (rng.integers(0, 3, (rows, columns)) for rows in (20, 60, 8))
    found = {}
    for rule in ("counts", "distances"):
        method = make_method("neighbors", k=k, rule=rule, standardize=False)
        found[rule] = method.fit(0.1 * numerator + 0.7, 0.1 * denominator + 0.7).log_ratio(0.1 * query + 0.7)

    def ball(rows):
        distances = cdist(query, rows)
        radii = np.sort(distances)[:, k - 1]
        return distances <= radii[:, None], radii.clip(2e-12)

    inside, _ = ball(np.vstack([numerator, denominator]))
    expected = 3 * (inside[:, :20].sum(1) + 0.25) / (inside[:, 20:].sum(1) + 0.75)
    np.testing.assert_allclose(found["counts"], np.log(expected), atol=1e-9)
    log_densities = [
        np.log(held.mean(1)) - columns * np.log(radii) for held, radii in map(ball, (numerator, denominator))
    ]
    np.testing.assert_allclose(found["distances"], np.subtract(*log_densities), atol=1e-6)


@pytest.mark.parametrize("rule", ["counts", "distances"])
def test_among_ties_too_a_row_is_not_its_own_neighbour(rule, pair):
    samples = [side.round(2) for side in pair]
    assert distances_can_tie(Sides(*samples))
    assert make_method("neighbors", k=(1, 50), rule=rule).fit(*samples).details["k"] == 50
