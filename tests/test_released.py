"""Keys, seeds, rows and pickles of a release. The stored files were written by it: add to them, never regenerate."""

import gzip
import json
import pickle

import numpy as np
import pandas as pd
import pytest

from dre_bench import load_suite, make_dataset, make_method
from dre_bench.harness.plan import make_plan
from dre_bench.plugins.registry import built_in_names
from tests.helpers import ROOT
from tests.released import OLD_DEFAULTS, as_released, keys_of, write_reviews

STORED = ROOT / "tests/stored"
KEYS, DRAWS = (json.loads((STORED / name).read_text()) for name in ("keys.json", "draws.json"))
FITTED = pickle.loads(gzip.decompress((STORED / "format1/models.pickle.gz").read_bytes()))


@pytest.mark.parametrize("name", built_in_names("suite"))
def test_keys_and_seeds_stay(name, tmp_path):
    write_reviews(tmp_path)
    found = keys_of(name, tmp_path)
    assert {title: found.get(title) for title in KEYS[name]} == KEYS[name]


@pytest.mark.parametrize("name", DRAWS)
def test_a_seed_gives_the_same_rows(name):
    draw = make_dataset(name).draw(seed=1, trial=0)
    last = [side.flat[-1] for side in (*draw.train, *draw.test, *draw.true_log_ratio)]
    np.testing.assert_allclose(last, DRAWS[name], rtol=1e-9)


@pytest.mark.parametrize("spec", FITTED["models"])
def test_a_pickled_model_gives_the_same_ratios(spec):
    content, expected = FITTED["models"][spec]
    query = pd.DataFrame(FITTED["query"], columns=["a", "b"])[["b", "a"]]
    np.testing.assert_allclose(pickle.loads(content).ratio(query), expected, rtol=1e-9)


@pytest.mark.parametrize("spec", [spec for spec in FITTED["models"] if not spec.startswith("auto")])
def test_an_unchanged_key_means_an_unchanged_fit(spec):
    """A method that computes something else needs a new ``revision``, and then leaves this list."""
    ratios = make_method(as_released(spec)).fit(*FITTED["samples"], seed=1).ratio(FITTED["query"])
    np.testing.assert_allclose(ratios, FITTED["models"][spec][1], rtol=1e-3, atol=1e-5)


@pytest.mark.parametrize("name", OLD_DEFAULTS)
def test_old_defaults_keep_their_released_key(name):
    suite = load_suite("leaderboard")
    plan = make_plan(suite, [as_released(name)], suite.datasets[:1], 1, 0, None)
    assert plan.cells[0].key == KEYS["old defaults"][name]
