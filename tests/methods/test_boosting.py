"""`boosting` on paired data."""

import numpy as np
import pytest
from hypothesis import given, strategies as st

from dre_bench import make_dataset, make_method, tuned, use
from dre_bench.common.classifiers import fit_classifier
from dre_bench.common.sampling import false_pairs
from dre_bench.methods.blend.candidates import CANDIDATES

NUMBERED = np.column_stack([np.arange(60.0), np.arange(60.0), -np.arange(60.0)])
DRAW = make_dataset("paired_normal:dim=4,pairs=4,correlation=0.8,rows=400").draw(seed=0, trial=0)


@given(rows=st.integers(2, 5), seed=st.integers(0, 100))
def test_false_pairs_are_drawn_evenly_from_all_pairs_of_two_different_rows(rows, seed):
    false = false_pairs(NUMBERED[:rows], 1, 2000, np.random.default_rng(seed))
    assert (false[:, 1] == -false[:, 2]).all()
    counts, _, _ = np.histogram2d(false[:, 0], false[:, 1], bins=rows)
    np.testing.assert_allclose(counts, (1 - np.eye(rows)) * 2000 / (rows - 1), rtol=0.25)


@pytest.mark.parametrize("group_size", [1, 4])
def test_no_half_of_a_held_out_pair_or_of_its_group_is_grown_on(group_size, monkeypatch):
    fits = []

    def watching(classifier, train, **validation):
        fits.append((train, validation["X_val"]))
        return fit_classifier(classifier, train, **validation)

    monkeypatch.setattr("dre_bench.methods.boosting.fit_classifier", watching)
    groups = None if group_size == 1 else [np.arange(60) // group_size] * 2
    make_method("boosting:rounds=2,standardize=false").fit(NUMBERED, NUMBERED[::-1], split=1, groups=groups)
    held_groups = []
    for train, held_out in fits:
        grown_on, stopped_on = (set(rows[:, :2].ravel() // group_size) for rows in (np.concatenate(train), held_out))
        assert not grown_on & stopped_on
        assert len(train.denominator) == 10 * len(train.numerator)
        held_groups += stopped_on
    assert len(set(held_groups)) == len(held_groups) == 36 / group_size  # three different fifths


def test_new_pairs_lower_the_error():
    """The gain grows with the columns. Over six seeds this error is 0.45 to 0.92 of the other."""
    rows, truth = np.concatenate(DRAW.test), np.concatenate(DRAW.true_log_ratio).clip(-5)
    paired, plain = (
        np.abs(make_method(name).fit(*DRAW.train, split=DRAW.split).log_ratio(rows).clip(-5) - truth).mean()
        for name in ("boosting", "boosting:pairings=0")
    )
    assert paired < 0.8 * plain


def test_independent_variables_get_a_ratio_near_one():
    rng = np.random.default_rng(0)
    joint, shuffled, query = rng.normal(size=(3, 500, 4))
    model = make_method("boosting").fit(joint, shuffled, split=2)
    assert np.abs(model.log_ratio(query)).mean() < 0.1


@pytest.mark.parametrize(
    ("method", "rows", "options"),
    [
        (use("boosting", pairings=0), 100, {}),
        (tuned(use("boosting", pairings=0, rounds=5), budget=2), 100, {}),
        ("boosting", 100, {"sample_weights": np.linspace(1, 2, 200).reshape(2, 100)}),
        ("boosting", 100, {"groups": np.arange(200).reshape(2, 100) % 9}),
        ("boosting", 3, {}),
    ],
)
def test_where_it_makes_no_pairs_the_split_changes_nothing(method, rows, options):
    samples = [side[:rows] for side in DRAW.train]
    told, untold = (make_method(method).fit(*samples, split=split, **options) for split in (DRAW.split, None))
    np.testing.assert_array_equal(told.log_ratio(DRAW.test.numerator), untold.log_ratio(DRAW.test.numerator))
    assert told.details == untold.details


def test_false_pairs_are_limited_in_number_but_never_fewer_than_the_true_ones():
    joint = np.random.default_rng(0).normal(size=(50_000, 2))
    models = [make_method("boosting:rounds=1").fit(joint[:rows], joint[:rows], split=1) for rows in (10_000, 50_000)]
    assert [model.details["pairings"] for model in models] == [4, 1]


def test_the_trees_in_auto_make_no_pairs():
    assert CANDIDATES["boosting"].method.pairings == 0
