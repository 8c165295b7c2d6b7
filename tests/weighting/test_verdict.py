"""The verdict's held-out classifier, and what a saved model keeps of the tilt."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dre_bench
from dre_bench.methods.blend.candidates import CANDIDATES
from tests import tables

pytestmark = pytest.mark.usefixtures("folder")
GAP = "can still tell the weighted source from the target"


def named(*samples):
    return [pd.DataFrame(side).add_prefix("x") for side in samples]


def test_a_missed_peak_is_not_called_balanced_and_its_column_is_named():
    target, source, _ = tables.peak(np.random.default_rng(0))
    result = dre_bench.weights(*named(target[:, ::-1], source[:, ::-1]), method="entropy")
    assert result.balance["after"].abs().max() < 1e-6
    assert "\nNot balanced" in result.verdict
    assert f"{GAP}, by 'x2'." in result.verdict


def test_a_changed_association_names_both_of_its_columns():
    target, source = np.random.default_rng(0).normal(size=(2, 1000, 4))
    target[:, 2] = 0.8 * target[:, 1] + 0.6 * target[:, 2]
    verdict = dre_bench.weights(*named(target, source), method="entropy").verdict
    assert [f"'x{column}'" in verdict for column in range(4)] == [False, True, True, False]


@pytest.mark.parametrize("shift", [0, 1.5])
def test_right_weights_leave_no_gap(shift):
    for seed in range(10):
        target, source = np.random.default_rng(seed).normal(size=(2, 500, 3))
        target[:, 0] += shift
        assert "finds no gap" in dre_bench.weights(target, source, method="entropy", seed=seed).verdict


def test_copies_within_groups_are_no_gap():
    for seed in range(5):
        people = tables.people(np.random.default_rng(seed))
        assert "finds no gap" in dre_bench.weights(*people, method="entropy", group="person_id").verdict


def test_a_significant_gap_that_is_too_small_to_matter_is_ignored():
    target, source = np.random.default_rng(0).normal(size=(2, 60_000, 1))
    target[:150] = 9.0
    source[:15] = 9.0
    assert GAP not in dre_bench.weights(target, source, method="constant").verdict
    target[:600] = 9.0
    assert GAP in dre_bench.weights(target, source, method="constant").verdict


def test_margins_get_no_classifier():
    margins = pd.DataFrame({"a": ["x", "y", None, None], "b": [None, None, "u", "v"], "people": [600, 400, 450, 550]})
    source = pd.DataFrame({"a": list("xyxy") * 50, "b": list("uuvv") * 50})
    assert "classifier" not in dre_bench.weights(margins, source, numerator_count="people").verdict


@pytest.mark.parametrize("shift", [0, 0.6])
def test_a_saved_model_drops_a_tilt_that_fitted_noise(shift):
    mean = shift * np.eye(10)[0]
    errors = []
    for seed in range(4):
        rng = np.random.default_rng(seed)
        target, source, new = rng.normal(size=(3, 200, 10))
        target += mean
        truth = new @ mean - shift**2 / 2
        saved = dre_bench.weights(target, source, method="balanced:of=logistic").model
        part, whole = (dre_bench.make_method(name).fit(target, source) for name in ("logistic", "balanced:of=logistic"))
        errors.append([np.abs(model.log_ratio(new) - truth).mean() for model in (saved, part, whole)])
    saved, part, whole = np.mean(errors, axis=0)
    assert saved < part + 0.03 < whole


def test_a_saved_model_keeps_a_tilt_that_held_out_rows_support():
    target, source, new = np.random.default_rng(0).normal(size=(3, 1000, 2))
    target[:, 0] += 0.6
    model = dre_bench.weights(target, source, method="balanced:of=constant").model
    assert np.average(new[:, 0] - new[:, 0].mean(), weights=model.ratio(new)) == pytest.approx(0.6, abs=0.15)


def test_a_calibrated_model_keeps_the_whole_tilt():
    target, source = np.random.default_rng(0).normal(size=(2, 200, 10))
    model = dre_bench.weights(target, source, method="balanced:of=constant", calibrate=True).model
    np.testing.assert_allclose(np.average(source, 0, model.ratio(source)), target.mean(0), atol=1e-6)


def test_the_page_names_the_files_explains_the_choice_and_owns_up_to_its_trimming(monkeypatch):
    monkeypatch.setattr("dre_bench.methods.auto.CANDIDATES", {"gaussian": CANDIDATES["gaussian"]})
    target, source = np.random.default_rng(0).normal([[[1]], [[0]]], size=(2, 400, 2))
    for name, frame in zip(("new.csv", "old.csv"), named(target, source), strict=True):
        frame.to_csv(name, index=False)
    dre_bench.weights("new.csv", "old.csv", out="w.csv")
    page = Path("w.balance.html").read_text("utf-8")
    assert "numerator</strong> is the target, which is to be matched: new.csv" in page
    assert "whose rows are weighted: old.csv" in page
    assert all(words in page for words in ("held-out rows favoured", " (for ", "The outer 0.5%", " or more"))
