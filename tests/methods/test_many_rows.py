"""`auto` above the 20,000 rows a side on which it chooses."""

import numpy as np
import pytest
from hypothesis import given, strategies as st

from dre_bench import Sides
from dre_bench.methods.auto import Auto
from dre_bench.methods.blend.candidates import CANDIDATES, CORRECTION
from dre_bench.methods.gaussian import Gaussian
from dre_bench.methods.shared.peaks import strongest_peak
from dre_bench.methods.shared.trees import Bins, Trees
from tests import tables


@pytest.fixture
def quick(monkeypatch):
    """Only candidates that cannot see a peak themselves."""
    monkeypatch.setattr("dre_bench.methods.auto.CANDIDATES", {x: CANDIDATES[x] for x in ("gaussian", "boosting")})


def test_a_narrow_peak_is_closed(quick):
    target, source, truth = tables.peak(np.random.default_rng(0))
    model = Auto().fit(target, source, seed=0)
    new_target, new_source, _ = tables.peak(np.random.default_rng(1), rows=100_000)
    assert tables.closure(new_target, new_source, None) == pytest.approx(0.69, abs=0.03)
    assert 0.9 < tables.closure(new_target, new_source, model.ratio(new_source)) < 1.1
    rows = np.vstack([new_target[:5000], new_source[:5000]])
    assert np.abs(model.log_ratio(rows) - truth(rows)).mean() < np.abs(truth(rows)).mean() / 2


@pytest.mark.parametrize(("most_rows", "largest_fit"), [(Auto.most_rows, 45_000), (20_000, 15_000)])
def test_a_chosen_candidate_sees_all_rows_and_no_trees_are_added_to_a_right_one(most_rows, largest_fit, monkeypatch):
    sizes = []
    fit = Gaussian.fit_sampled

    def counting(self, samples, *others):
        sizes.append(len(samples.numerator))
        return fit(self, samples, *others)

    monkeypatch.setattr(Gaussian, "fit_sampled", counting)
    monkeypatch.setattr("dre_bench.methods.auto.CANDIDATES", {"gaussian": CANDIDATES["gaussian"]})
    numerator, denominator = np.random.default_rng(0).normal([[[1]], [[0]]], size=(2, 60_000, 1))
    model = Auto(most_rows=most_rows).fit(numerator, denominator, seed=0)
    assert max(sizes) == largest_fit  # three of the four folds
    assert CORRECTION not in model.details
    assert np.abs(model.log_ratio(denominator) - (denominator[:, 0] - 0.5)).mean() < 0.03


@given(seed=st.integers(0, 1000))
def test_the_peak_that_is_found_is_that_of_a_plain_search(seed):
    rng = np.random.default_rng(seed)
    binned = Sides(*rng.integers(0, 40, (2, 301, 2)).astype(float))
    found = strongest_peak(binned, Sides(np.ones(301), np.ones(301)))
    plain = []
    for column, start, width in np.ndindex(2, 40, 12):
        a, b = (np.count_nonzero((side[:, column] >= start) & (side[:, column] <= start + width)) for side in binned)
        if a + b < 0.12 * 602:
            plain.append(abs(a - b) / np.sqrt(a + b + 1))
    assert found.z == pytest.approx(max(plain))


@given(seed=st.integers(0, 1000), decimals=st.sampled_from([1, 6]))
def test_a_tree_on_bins_gives_the_same_on_the_values(seed, decimals):
    samples = Sides(*np.random.default_rng(seed).normal(size=(2, 400, 2)).round(decimals))
    bins = Bins.of(samples)
    binned = bins.both(samples)
    trees = Trees([strongest_peak(binned, Sides(np.ones(400), np.ones(400))).tree], intercept=0.0)
    np.testing.assert_array_equal(bins.on_values(trees)(samples.numerator), trees(binned.numerator))
