"""The spacing and the heads that `telescoping` chooses for itself."""

import numpy as np
import pytest

from dre_bench import make_dataset, make_method
from dre_bench.methods.density.waymarks import QuadraticHeads, power_for, shares_of, shortened
from dre_bench.methods.telescoping import Telescoping


def draw(dataset):
    return make_dataset(dataset).draw(seed=0, trial=0)


@pytest.mark.parametrize(
    ("dataset", "power"), [("gaussian_shift:shift=0", 1), ("chasm", 1), ("peaked", 4), ("peaked:sigma=1e-6", 7)]
)
def test_waymarks_crowd_toward_a_narrow_numerator_only(dataset, power):
    assert power_for(draw(dataset).train, 8) == power


def test_only_long_bridges_are_halved_and_their_number_is_bounded():
    np.testing.assert_array_equal(shortened(draw("gaussian_shift").train, 8, 1), shares_of(8, 1))
    shares = shortened(draw("chasm").train, 8, 1)
    assert set(shares_of(8, 1)) < set(shares)
    # The waymarks' exact laws. No two neighbours are much over two standard deviations apart.
    means, spreads = 2 * shares - np.sqrt(1 - shares**2), np.hypot(0.08 * np.sqrt(1 - shares**2), 0.15 * shares)
    assert 1 < np.max(np.diff(means) / spreads[1:]) < 2.1
    assert len(shortened(draw("chasm:numerator_mean=-1000").train, 8, 1)) == 64 + 1


def test_quadratic_heads_do_not_run_away_between_far_samples():
    """The KL is 80, and one draw of this size misses it by about 12. Eight bridges give over twice the KL."""
    draws = [make_dataset("far_gaussians:dim=10").draw(seed=seed, trial=0).train for seed in range(4)]
    estimates = [make_method("telescoping:epochs=1").fit(*pair).log_ratio(pair.numerator).mean() for pair in draws]
    assert np.mean(estimates) == pytest.approx(80, abs=12)


def test_quadratic_heads_sum_to_the_log_ratio_of_a_peak():
    peak = draw("peaked:rows=10000")
    heads = QuadraticHeads.fit(peak.train, shares_of(8, 4))
    for side, truth in zip(peak.test, peak.true_log_ratio, strict=True):
        assert np.abs(heads(side).sum(1) - truth).mean() < 0.1 * np.abs(truth).mean()


@pytest.mark.parametrize(("dataset", "heads"), [("peaked:rows=500", "quadratic"), ("mixture:dim=2,rows=1000", None)])
def test_held_out_rows_choose_the_heads(dataset, heads):
    assert make_method("telescoping:epochs=20").fit(*draw(dataset).train).details.get("heads") == heads


def test_trials_of_one_stack_keep_their_own_spacing_and_order():
    samples = [draw(f"{name}:rows=100").train for name in ("chasm", "peaked", "chasm")]
    method = Telescoping(epochs=1, try_quadratic=False)
    for seed, (pair, stacked) in enumerate(zip(samples, method.fit_many(samples, [0, 1, 2], "cpu"), strict=True)):
        alone = method.fit(*pair, seed=seed)
        assert stacked.details["power"] == power_for(pair, 8)
        np.testing.assert_allclose(stacked.log_ratio(pair[0]), alone.log_ratio(pair[0]), atol=1e-4)
