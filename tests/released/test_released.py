"""Keys, seeds, rows and pickles of the releases. They wrote the stored files: add to those, never regenerate."""

import gzip
import json
import pickle
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dre_bench
from dre_bench import load_suite, make_dataset, make_method
from dre_bench.bench.harness.plan import make_plan
from tests.helpers import ROOT, stored_fits
from tests.released.keys import OLD_DEFAULTS, as_released, keys_of, write_reviews

STORED = ROOT / "tests/stored"
KEYS, DRAWS = (json.loads((STORED / name).read_text()) for name in ("keys.json", "draws.json"))
FITTED = {
    release: pickle.loads(gzip.decompress((STORED / folder / "models.pickle.gz").read_bytes()))
    for release, folder in {"0.1": "format1", "0.2": "0.2"}.items()
}
MODELS = [(release, spec) for release, fitted in FITTED.items() for spec in fitted["models"]]
ROWS = STORED / "0.2/rows.csv"


def other(name):
    return pickle.loads(FITTED["0.2"]["others"][name])


@pytest.mark.parametrize("name", sorted(KEYS.keys() - {"old defaults"}))
def test_keys_and_seeds_stay(name, tmp_path, monkeypatch):
    monkeypatch.setattr("dre_bench.bench.harness.plan.split_marks", lambda *_: [])  # a network now uses the pairing
    write_reviews(tmp_path)
    found = keys_of(name, tmp_path)
    assert {title: found.get(title) for title in KEYS[name]} == KEYS[name]


@pytest.mark.parametrize("name", DRAWS)
def test_a_seed_gives_the_same_rows(name):
    for dataset in (make_dataset(name), other("datasets")[name]):
        draw = dataset.draw(seed=1, trial=0)
        last = [side.flat[-1] for side in (*draw.train, *draw.test, *draw.true_log_ratio)]
        np.testing.assert_allclose(last, DRAWS[name], rtol=1e-9)


@pytest.mark.parametrize(("release", "spec"), MODELS)
def test_a_pickled_model_gives_the_same_ratios_and_pickles_again(release, spec):
    content, expected = FITTED[release]["models"][spec]
    query = FITTED[release]["query"]
    if release == "0.1":  # whose samples were frames
        query = pd.DataFrame(query, columns=["a", "b"])[["b", "a"]]
    model = pickle.loads(content)
    for opened in (model, pickle.loads(pickle.dumps(model))):
        np.testing.assert_allclose(opened.ratio(query), expected, rtol=1e-9)


@pytest.mark.parametrize(("release", "spec"), MODELS)
def test_an_unchanged_key_means_an_unchanged_fit(release, spec):
    fitted = FITTED[release]
    method = as_released(spec.removeprefix("tuned "), release)
    method = dre_bench.tuned(method, budget=2) if spec.startswith("tuned ") else method
    ratios = make_method(method).fit(*fitted["samples"], seed=1).ratio(fitted["query"])
    np.testing.assert_allclose(ratios, fitted["models"][spec][1], rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("name", KEYS["old defaults"])
def test_old_defaults_keep_their_released_key(name):
    assert name in OLD_DEFAULTS["0.1"]
    suite = load_suite("leaderboard")
    plan = make_plan(suite, [as_released(name, "0.1")], suite.datasets[:1], 1, 0, None)
    assert plan.cells[0].key == KEYS["old defaults"][name]


@pytest.mark.parametrize("name", ["every-candidate", "first-candidates", "calibrated-boosting", "logistic"])
def test_a_saved_model_of_format_1_gives_the_same_weights(name):
    expected = pd.read_csv(STORED / "0.2/weights.csv")[name]
    np.testing.assert_allclose(dre_bench.apply(STORED / f"0.2/{name}.model", ROWS).table["weight"], expected, rtol=1e-9)


def test_other_pickles_of_models_give_the_same_ratios():
    model, images, expected = other("convolutional")
    np.testing.assert_allclose(model.ratio(images), expected, rtol=1e-9)
    estimator, expected = other("density ratio")
    np.testing.assert_allclose(estimator.predict(pd.read_csv(ROWS)[estimator.feature_names_in_]), expected, rtol=1e-9)


def test_pickled_estimators_still_fit():
    fitted = FITTED["0.2"]
    specs = ["tuned ulsif", "tuned alpha_div:epochs=2,hidden=[6]", "tuned ulsif"]
    for estimator, spec in zip([*other("estimators"), other("tuned")], specs, strict=True):
        ratios = estimator.fit(*fitted["samples"], seed=1).ratio(fitted["query"])
        np.testing.assert_allclose(ratios, fitted["models"][spec][1], rtol=1e-3)


def test_pickled_results_still_print_their_figures():
    for result, text in other("results"):
        assert {word for word in text.split() if word[-1].isdigit()} <= set(str(result).split())
    assert other("interval") == dre_bench.alpha_divergence([1, 2], [0, 1])
    assert other("suite").metrics[0] == load_suite("kernel-papers").metrics[0]


@pytest.mark.usefixtures("folder", "no_figures")
def test_a_run_with_a_plug_in_and_a_metric_of_the_users_is_reused():
    shutil.copytree(STORED / "0.2/run", ".", dirs_exist_ok=True)
    expected, fits = pd.read_csv("run/trials.csv"), stored_fits("run")
    for trials in (dre_bench.report("run"), dre_bench.run("suite.py", out="run")):
        np.testing.assert_allclose(trials["value"], expected["value"], rtol=1e-12)
    shutil.copytree(STORED / "0.2/run/run", "old")
    Path("methods/shift.py").write_text(Path("methods/shift.py").read_text().replace("The ratio", "A ratio"))
    for trials in (dre_bench.run("suite.py", out="run"), dre_bench.merge(["old", "run"], out="both")):
        np.testing.assert_allclose(trials["value"], expected["value"], rtol=1e-12)
    assert len(stored_fits("run")) == len(fits)


@pytest.mark.usefixtures("folder", "no_figures")
def test_results_of_release_one_that_the_code_has_corrected_are_redone_and_no_others():
    shutil.copytree(STORED / "0.1-outdated", ".", dirs_exist_ok=True)
    old = pd.read_csv("run/trials.csv")["value"]
    np.testing.assert_allclose(dre_bench.report("run")["value"], old)
    resumed, fresh = (dre_bench.run("suite.py", out=out)["value"] for out in ("run", "fresh"))
    np.testing.assert_allclose(resumed, fresh, rtol=1e-3)
    assert np.isclose(resumed, old, rtol=1e-9).tolist() == [True, True, False, True, False, False]
    files = set(Path("run/store").iterdir())
    dre_bench.run("suite.py", out="run")
    assert set(Path("run/store").iterdir()) == files
