"""The pickles and saved models of every release open, and give the numbers that they gave."""

import gzip
import pickle

import numpy as np
import pandas as pd
import pytest

import dre_bench
from dre_bench import load_suite, make_dataset, make_method
from tests.helpers import STORED

FITTED = {
    release: pickle.loads(gzip.decompress((STORED / folder / "models.pickle.gz").read_bytes()))
    for release, folder in {"0.1": "format1", "0.2": "0.2", "0.3": "0.3", "0.4": "0.4"}.items()
}
SINCE_0_2 = ["0.2", "0.3", "0.4"]
SAVED = [(release, name) for release in SINCE_0_2 for name in pd.read_csv(STORED / release / "weights.csv")]
ROWS = STORED / "0.2/rows.csv"


def other(release, name):
    return pickle.loads(FITTED[release]["others"][name])


def assert_fits_as_pinned(estimator, release, spec):
    fitted = FITTED[release]
    samples, split = (fitted["pairs"], 1) if spec.startswith("contrastive") else (fitted["samples"], None)
    ratios = estimator.fit(*samples, seed=1, split=split).ratio(fitted["query"])
    np.testing.assert_allclose(ratios, fitted["models"][spec][1], rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize(("release", "spec"), [(x, spec) for x in FITTED for spec in FITTED[x]["models"]])
def test_a_pickled_model_gives_the_same_ratios_and_pickles_again(release, spec):
    content, expected = FITTED[release]["models"][spec]
    query = FITTED[release]["query"]
    if release == "0.1":  # whose samples were frames
        query = pd.DataFrame(query, columns=["a", "b"])[["b", "a"]]
    model = pickle.loads(content)
    for opened in (model, pickle.loads(pickle.dumps(model))):
        np.testing.assert_allclose(opened.ratio(query), expected, rtol=1e-9)


@pytest.mark.parametrize("spec", FITTED["0.4"]["models"])
def test_a_method_whose_stored_or_shipped_results_are_reused_still_fits_as_it_did(spec):
    method = dre_bench.tuned(spec.removeprefix("tuned "), budget=2) if spec.startswith("tuned ") else spec
    assert_fits_as_pinned(make_method(method), "0.4", spec)


@pytest.mark.parametrize(("release", "name"), SAVED)
def test_a_saved_model_gives_the_same_weights(release, name):
    expected = pd.read_csv(STORED / release / "weights.csv")[name]
    weights = dre_bench.apply(STORED / release / f"{name}.model", ROWS).table["weight"]
    np.testing.assert_allclose(weights, expected, rtol=1e-9)


def test_a_pickled_network_of_images_or_classifier_gives_the_same_ratios():
    model, images, expected = other("0.2", "convolutional")
    np.testing.assert_allclose(model.ratio(images), expected, rtol=1e-9)
    for release in ("0.3", "0.4"):
        model, expected = other(release, "classifier")
        np.testing.assert_allclose(model.ratio(FITTED[release]["query"]), expected, rtol=1e-9)


@pytest.mark.parametrize("release", SINCE_0_2)
def test_a_pickled_density_ratio_predicts_the_same(release):
    estimator, expected = other(release, "density ratio")
    np.testing.assert_allclose(estimator.predict(pd.read_csv(ROWS)[estimator.feature_names_in_]), expected, rtol=1e-9)


def test_pickled_tuned_estimators_still_fit():
    specs = ["tuned ulsif", "tuned alpha_div:epochs=2,hidden=[6]", "tuned ulsif"]
    for estimator, spec in zip([*other("0.2", "estimators"), other("0.2", "tuned")], specs, strict=True):
        assert_fits_as_pinned(estimator, "0.2", spec)


@pytest.mark.parametrize("spec", other("0.3", "estimators"))
def test_a_pickled_estimator_fits_as_a_new_one_does(spec):
    samples, query = FITTED["0.3"]["samples"], FITTED["0.3"]["query"]
    new = dre_bench.use("ensemble", of="ulsif:centers=9", members=2) if spec == "ensemble of a plain part" else spec
    expected = make_method(new).fit(*samples).ratio(query)
    np.testing.assert_array_equal(other("0.3", "estimators")[spec].fit(*samples).ratio(query), expected)


@pytest.mark.parametrize("release", SINCE_0_2)
def test_a_pickled_dataset_draws_the_rows_of_a_new_one(release):
    for name, dataset in other(release, "datasets").items():
        opened, new = (x.draw(seed=1, trial=0) for x in (dataset, make_dataset(name)))
        np.testing.assert_array_equal(opened.train.denominator, new.train.denominator)


@pytest.mark.parametrize("release", SINCE_0_2)
def test_pickled_results_still_print_their_figures(release):
    for result, text in other(release, "results"):
        choices = [line for line in text.splitlines() if " chose " in line]  # which are worded and rounded anew
        others = " ".join(line for line in text.splitlines() if line not in choices)
        assert {word for word in others.split() if word[-1].isdigit()} <= set(str(result).split())
        assert ("he method " in str(result)) == bool(choices)


def test_a_pickled_interval_or_suite_equals_a_new_one():
    assert other("0.2", "interval") == dre_bench.alpha_divergence([1, 2], [0, 1])
    assert other("0.2", "suite").metrics[0] == load_suite("kernel-papers").metrics[0]
    assert other("0.4", "suite").metrics[0] == load_suite("core").metrics[0]
