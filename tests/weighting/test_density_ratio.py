"""The scikit-learn estimator on dependent rows: groups, copies, and the warnings of a poor fit."""

import warnings
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
import sklearn
from sklearn.model_selection import GridSearchCV, StratifiedGroupKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import dre_bench
from dre_bench import DensityRatio, InputError, Sides
from tests import tables

CITIES = pd.concat(tables.people(np.random.default_rng(0), count=20, columns=6, visits=12), ignore_index=True)
GROUPS = CITIES.pop("person_id").to_numpy()
IS_NEW = GROUPS < 20
ROWS = np.random.default_rng(0).normal([[[0.3]], [[0]]], size=(2, 200, 2)).reshape(400, 2)
LABELS = np.arange(400) < 200


class Spy:
    """Records what each fit was given."""

    fits: ClassVar[list] = []

    def fit(self, numerator, denominator, *, seed, sample_weights=None, groups=None):
        self.fits.append({"samples": Sides(numerator, denominator), "weights": sample_weights, "groups": groups})
        return self

    def ratio(self, x):
        return np.ones(len(x))


@pytest.fixture
def fits():
    Spy.fits.clear()
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # a ratio of 1 balances nothing
        yield Spy.fits


def test_groups_mend_a_fit_that_is_warned_of_without_them():
    with pytest.warns(UserWarning, match="Poor overlap|differ") as caught:
        leaked = DensityRatio("boosting").fit(CITIES, IS_NEW)
    assert [str(warning.message) for warning in caught] == leaked.warnings_
    assert any("the mean ratio is" in warning for warning in leaked.warnings_)
    with warnings.catch_warnings(action="error"):
        grouped = DensityRatio("boosting").fit(CITIES, IS_NEW, groups=GROUPS)
    for rows in (CITIES[~IS_NEW], pd.DataFrame(np.random.default_rng(1).normal(size=(200, 6)))):
        assert 0.5 < grouped.predict(rows).mean() < 2


def test_the_warnings_are_those_of_weights():
    rows = ROWS + np.outer(LABELS, [2, 0])
    expected = dre_bench.weights(rows[:200], rows[200:], method="entropy").warnings
    with pytest.warns(UserWarning, match="Poor overlap|differ|not matched"):
        assert DensityRatio("entropy").fit(rows, LABELS).warnings_ == expected


def test_a_flexible_fit_to_overlapping_samples_gets_no_warning():
    assert DensityRatio("boosting").fit(ROWS, LABELS).warnings_ == []


def test_a_pipeline_and_a_search_hand_on_the_groups(fits):
    pipeline = make_pipeline(FunctionTransformer(), DensityRatio(Spy))
    pipeline.fit(CITIES, IS_NEW, densityratio__groups=GROUPS)
    search = GridSearchCV(pipeline, {"densityratio__random_state": [0]}, cv=StratifiedGroupKFold(2))
    with sklearn.config_context(enable_metadata_routing=True):
        search.fit(CITIES, IS_NEW, groups=GROUPS)
    assert [len(np.unique(np.concatenate(fit["groups"]))) for fit in fits] == [40, 20, 20, 40]


def test_groups_may_be_text_with_gaps_or_several_columns_and_are_no_feature(fits):
    frame = CITIES.set_axis(list("abcdef"), axis=1).assign(state=GROUPS // 4, town=[f"t{x % 4}" for x in GROUPS])
    frame.loc[:1, "town"] = None
    DensityRatio(Spy).fit(frame, IS_NEW, groups=frame[["state", "town"]])
    assert [len(set(side)) for side in fits[0]["groups"]] == [22, 20]
    assert fits[0]["samples"].numerator.shape == (240, 6)
    for wrong in ("town", GROUPS[1:]):
        with pytest.raises(InputError, match="a label for each of the 480 rows"):
            DensityRatio(Spy).fit(frame, IS_NEW, groups=wrong)


def test_one_copy_changes_nothing_but_its_own_row(fits):
    frame = pd.DataFrame(ROWS, columns=["a", "b"]).assign(user_id=range(400))
    frame.iloc[1] = frame.iloc[0]
    DensityRatio(Spy).fit(frame, LABELS)
    assert (fits[0]["weights"], fits[0]["groups"]) == (None, None)
    np.testing.assert_array_equal(np.concatenate(fits[0]["samples"]), frame[["a", "b"]])


def test_many_copies_are_kept_together_though_one_row_is_in_both_samples(fits):
    rows = ROWS.repeat(3, axis=0)
    rows[-1] = rows[0]
    DensityRatio(Spy).fit(rows, LABELS.repeat(3))
    assert fits[0]["weights"] is None
    assert len(set(fits[0]["groups"][0])) == 200


def test_discrete_rows_repeat_by_chance(fits):
    DensityRatio(Spy).fit(ROWS.round(), LABELS)
    assert (fits[0]["weights"], fits[0]["groups"]) == (None, None)
