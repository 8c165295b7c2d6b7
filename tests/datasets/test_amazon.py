"""The review data and the downstream classifiers, on made-up reviews and a loopback server."""

import io
import tarfile
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest

import dre_bench
from dre_bench import InputError, Sides, make_dataset, make_method
from dre_bench.datasets.shared import reviews
from dre_bench.metrics import downstream
from dre_bench.protocol import Outcome
from tests.helpers import write

CLASSIFIERS = list(downstream.GRIDS)


def write_reviews(root, swap_target=False):
    rng = np.random.default_rng(0)
    for shift, domain in enumerate(("books", "kitchen")):
        names = ["negative", "positive"][:: -1 if swap_target and shift else 1]
        for mood, name in enumerate(names):
            bags = [{*rng.integers(5 * shift, 40, 8), *(50 + 3 * mood + rng.integers(0, 4, 3))} for _ in range(80)]
            lines = [" ".join([*(f"w\x1a{word}:1" for word in bag), f"#label#:{name}"]) for bag in bags]
            write(root / f"processed_acl/{domain}/{name}.review", "\n".join(lines + lines[:5]) + "\n")
    return root


@pytest.fixture
def draw(tmp_path):
    return make_dataset("amazon", dim=16, data_dir=write_reviews(tmp_path / "a")).draw(seed=0, trial=0)


def test_repeats_count_once_and_scored_reviews_are_unseen(draw):
    target = np.concatenate([draw.train.numerator, draw.test.numerator])
    assert len(np.unique(target, axis=0)) == len(target) == len(draw.train.denominator) == 160


@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_target_labels_reach_the_final_score_only(draw, tmp_path, classifier, monkeypatch):
    swapped = make_dataset("amazon", dim=16, data_dir=write_reviews(tmp_path / "b", True)).draw(seed=0, trial=0)
    models, tune = [], downstream.tuned_classifier
    monkeypatch.setattr(downstream, "tuned_classifier", lambda *given: models.append(tune(*given)) or models[-1])
    weights, scores = [], []
    for case in (draw, swapped):
        weights.append(Sides(*map(make_method("alpha_div", epochs=3).fit(*case.train).log_ratio, case.test)))
        scores.append(downstream.target_auc(classifier, 4).score(Outcome(case, weights[-1], 0)))
    np.testing.assert_array_equal(weights[0].denominator, weights[1].denominator)
    assert models[0].get_params() == models[1].get_params()
    assert scores[0] > 0.6
    assert scores[1] == pytest.approx(1 - scores[0])


@pytest.mark.parametrize("classifier", CLASSIFIERS)
def test_unit_weights_give_exactly_the_source_only_model(draw, classifier):
    rows, labels = draw.test.denominator, draw.labels.denominator
    plain, unit, uneven = (
        downstream.tuned_classifier(classifier, 4, rows, labels, weights, 0).predict_proba(draw.test.numerator)
        for weights in (None, np.ones(160), np.linspace(0, 2, 160))
    )
    np.testing.assert_array_equal(unit, plain)
    assert not np.allclose(uneven, plain)


@pytest.mark.parametrize("room", [3, 128])
def test_sparing_unused_leaves_changes_no_model(draw, room, monkeypatch):
    def scores(room):
        monkeypatch.setattr(downstream, "_ROOM", room)
        model = downstream.tuned_classifier("lightgbm", 2, draw.test[1], draw.labels[1], np.linspace(0, 2, 160), 0)
        return model.predict_proba(draw.test.numerator)

    np.testing.assert_array_equal(scores(room), scores(10_000))


@pytest.mark.parametrize("line", ["good:1 bad:x #label#:positive", "good:1", "good:1 #label#:negative"])
def test_a_malformed_file_is_refused_by_file_and_line(tmp_path, line):
    write(write_reviews(tmp_path) / "processed_acl/books/positive.review", f"a:1 #label#:positive\n\n{line}\n")
    with pytest.raises(InputError, match=r"books/positive\.review, line 3"):
        make_dataset("amazon", data_dir=tmp_path)


def test_missing_data_says_where_to_get_it(tmp_path):
    with pytest.raises(InputError, match=r"processed_acl\.tar\.gz.*--data-dir"):
        make_dataset("amazon", data_dir=tmp_path)


def test_the_suite_runs_with_any_method(folder, tmp_path, no_figures):
    suite = dre_bench.load_suite("amazon")
    quick = replace(suite, metrics=[downstream.target_auc(name, 1) for name in CLASSIFIERS])
    where = {"source": "books", "target": "kitchen", "dim": 8}
    trials = dre_bench.run(quick, methods=["ulsif"], where=where, trials=1, jobs=1, data_dir=write_reviews(tmp_path))
    assert trials[["metric", "status"]].to_numpy().tolist() == [["auc_logistic", "ok"], ["auc_lightgbm", "ok"]]


def test_a_missing_lightgbm_is_named_before_any_work(folder, monkeypatch):
    monkeypatch.setattr("dre_bench.plugins.components.find_spec", lambda name: None if name == "lightgbm" else name)
    with pytest.raises(InputError, match="pip install lightgbm"):
        dre_bench.run("amazon", data_dir="nowhere")


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        archive.add(write_reviews(tmp_path / "served") / "processed_acl", "processed_acl")

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.requests += 1
            self.send_response(404 if self.path == "/absent" else 200)
            if self.path != "/cut-unannounced":
                self.send_header("Content-Length", str(len(packed.getvalue())))
            self.end_headers()
            self.wfile.write(packed.getvalue()[: 1000 if "cut" in self.path else None])

    with HTTPServer(("127.0.0.1", 0), Handler) as running:
        running.requests, running.url = 0, f"http://127.0.0.1:{running.server_port}"
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running
        running.shutdown()


def test_the_archive_is_downloaded_once_and_reads_like_the_folder(server, tmp_path, monkeypatch):
    download = reviews.download
    monkeypatch.setattr(reviews, "download", lambda: download(f"{server.url}/whole", tmp_path / "cache"))
    assert reviews.read_domain.__wrapped__("books", None) == reviews.read_domain("books", tmp_path / "served")
    assert server.requests == 1


@pytest.mark.parametrize("path", ["cut", "cut-unannounced", "absent"])
def test_a_failed_download_leaves_nothing_in_the_cache(server, folder, path):
    with pytest.raises(InputError, match=r"Cannot download.*--data-dir"):
        reviews.download(f"{server.url}/{path}", Path("cache"))
    assert not list(Path("cache").glob("*"))
