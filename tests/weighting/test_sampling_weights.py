"""Sampling weights, entropy balancing and calibration, against closed forms and plain references."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from scipy.optimize import minimize

import dre_bench
from dre_bench import InputError, Sides, make_method
from dre_bench.common.holdout import mean_and_error
from dre_bench.common.sampling import Sampling
from dre_bench.methods import gaussian
from dre_bench.methods.auto import Auto
from dre_bench.plugins.components import resolve
from dre_bench.plugins.parameters import as_spec


@pytest.mark.parametrize("name", ["auto:folds=2", "logistic", "boosting", "gaussian", "copula", "entropy"])
def test_a_method_estimates_the_ratio_of_the_weighted_samples(name):
    """Both are drawn from N(0, 1). The weights move them to N(0.5, 1) and N(-0.5, 1), so log r = x."""
    samples = np.random.default_rng(0).normal(size=(2, 1000, 1))
    weights = Sides(np.exp(samples[0, :, 0] / 2), 1000 * np.exp(-samples[1, :, 0] / 2))
    model = resolve("method", as_spec(name)).build().fit(*samples, seed=0, sample_weights=weights)
    grid = np.linspace(-1.5, 1.5, 31)
    assert np.abs(model.log_ratio(grid[:, None]) - grid).mean() < 0.25  # a third of the error of ignoring them


@pytest.fixture
def frames(pair):
    weights = np.random.default_rng(1).lognormal(3, 0.5, (2, 200))
    return [pd.DataFrame(side, columns=["x", "y"]).assign(w=w) for side, w in zip(pair, weights, strict=True)]


def test_no_method_ignores_weights_and_bad_ones_are_refused_by_row(frames):
    for command in (dre_bench.weights, dre_bench.drift):
        with pytest.raises(InputError, match="ulsif cannot use sampling weights"):
            command(*frames, method="ulsif", numerator_weight="w")
    for value, word in ((-1, "negative"), (np.nan, "missing")):
        frames[1].loc[4, "w"] = value
        with pytest.raises(InputError, match=f"column 'w', row 5 .* is {word}"):
            dre_bench.weights(*frames, denominator_weight="w")


@pytest.mark.parametrize("options", [{"method": "entropy"}, {"method": "gaussian", "calibrate": True, "clip": 2}])
def test_weighted_means_are_matched_exactly(options, frames):
    target, source = frames
    source.loc[3, "w"] = 0
    result = dre_bench.weights(target, source, numerator_weight="w", denominator_weight="w", **options)
    table = result.table
    np.testing.assert_allclose(table["weight"], source["w"] * table["ratio"])
    assert table["ratio"].between(1e-3, options.get("clip", 100)).all()
    means = np.average(source[["x", "y"]], 0, table["weight"])
    np.testing.assert_allclose(means, np.average(target[["x", "y"]], 0, target["w"]), atol=1e-9)


def test_entropy_solves_the_primal_problem(pair):
    numerator, denominator = pair.numerator, pair.denominator[:30]
    terms, wanted = np.c_[np.ones(30), denominator], np.r_[1, numerator.mean(0)]
    constraint = {"type": "eq", "fun": lambda ratios: ratios @ terms / 30 - wanted}
    plain = minimize(
        lambda r: r @ np.log(r), np.ones(30), bounds=[(1e-9, None)] * 30, constraints=constraint, tol=1e-12
    )
    np.testing.assert_allclose(
        make_method("entropy").fit(numerator, denominator).ratio(denominator), plain.x, atol=1e-4
    )


@given(seed=st.integers(0, 1000), columns=st.integers(1, 4), scale=st.sampled_from([1e-6, 1, 1e6]))
def test_entropy_balances_whatever_can_be_balanced(seed, columns, scale):
    rng = np.random.default_rng(seed)
    denominator = scale * rng.lognormal(size=(40, columns))[:, [*range(columns), 0]]
    numerator = denominator[rng.integers(40, size=25)]
    ratios = make_method("entropy").fit(numerator, denominator).ratio(denominator)
    np.testing.assert_allclose(ratios @ denominator / 40, numerator.mean(0), rtol=1e-7)


def test_means_out_of_reach_are_said_to_be(pair):
    far = pair.numerator + np.array([0, 6])
    with pytest.raises(InputError, match=r"No weights can match .* '1' is outside"):
        dre_bench.weights(far, pair.denominator, method="constant", calibrate=True)
    assert "not matched exactly" in dre_bench.weights(far, pair.denominator, method="entropy").warnings[-1]


def test_distances_and_variance_ratios_are_those_of_repeated_rows(frames):
    from scipy.stats import ks_2samp

    target, source = (frame.assign(w=frame["w"].round()) for frame in frames)
    found = dre_bench.weights(target, source, method="entropy", numerator_weight="w", denominator_weight="w")
    first, second = (frame["x"].repeat(frame["w"]) for frame in (target, source))
    expected = [ks_2samp(first, second, method="asymp").statistic, second.var(ddof=0) / first.var(ddof=0)]
    assert found.distributions.loc["x", ["ks_before", "variance_ratio_before"]].tolist() == pytest.approx(expected)


def test_copies_within_a_group_add_no_evidence(pair):
    values = Sides(pair.numerator[:, 0], pair.denominator[:, 0])
    groups = np.repeat(range(200), 3), np.repeat(range(200, 400), 3)
    copied = Sides(*(side.repeat(3) for side in values))
    assert mean_and_error(copied, Sampling(groups=groups)) == pytest.approx(mean_and_error(values))


def test_gaussians_shortcut_for_wide_samples_gives_the_plain_losses():
    train, test = (list(roots) for roots in np.random.default_rng(0).normal(size=(2, 2, 6, 30)))
    np.testing.assert_allclose([*gaussian._wide_losses(train, test)], [*gaussian._losses(train, test)], rtol=1e-4)


def test_auto_is_bounded_far_from_its_rows(pair):
    weights = Sides(np.ones(200), np.ones(200))  # which spares the slowest candidates
    fits = (Auto(folds=2, bounded=bounded).fit(*pair, seed=0, sample_weights=weights) for bounded in (True, False))
    bounded, free = (fit.ratio(np.array([[0.5, 0], [40, 0]])) for fit in fits)
    assert bounded[0] == pytest.approx(free[0], rel=0.01)
    assert bounded[1] < 50 < 1e4 < free[1]


@pytest.mark.parametrize(
    ("shape", "absent"),
    [
        ((2000, 80), {"gan"}),
        ((200, 1000), {"networks", "gaussian", "few directions", "few directions on normal scores"}),
        ((20_000, 30), {"gan"}),
    ],
)
def test_auto_leaves_out_what_the_shape_makes_dear(shape, absent):
    samples = Sides(*np.broadcast_to(0.0, (2, *shape)))
    assert set(Auto(thrifty=False).candidates(samples)) - set(Auto().candidates(samples)) == absent
