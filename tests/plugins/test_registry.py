"""Where the user types a name, their plug-in wins. Where we chose it, it means the built-in."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import dre_bench
from dre_bench import make_dataset, make_method, use
from dre_bench.bench.scaffold import scaffold
from dre_bench.cli.main import app
from dre_bench.methods.blend.candidates import CANDIDATES
from dre_bench.plugins import registry
from tests.helpers import tiny_suite, write, write_method

pytestmark = pytest.mark.usefixtures("folder", "no_figures")
SEVEN = "np.full(len(x), 7.0)"
MARK_USE = "Path('used').touch()"


@pytest.fixture(autouse=True)
def fresh_notes():
    registry._note_once.cache_clear()


@pytest.mark.parametrize("name", ["ulsif", "mine"])
def test_a_typed_name_means_the_plug_in_with_one_note(name, pair, caplog):
    write_method(name, ratio=SEVEN)
    for method in (name, use("ensemble", of=name)):
        assert make_method(method).fit(*pair).ratio([[0, 0]]) == pytest.approx([7])
    assert caplog.messages == [f"{name} means your methods/{name}.py, not the built-in method of that name."]


def test_a_dataset_or_a_network_of_the_users_wins_too(pair):
    scaffold("dataset", "chasm")
    assert not type(make_dataset("chasm")).__module__.startswith("dre_bench.")
    write(
        "networks/residual.py", "import torch\ndef own(i, o): open('used', 'w').close(); return torch.nn.Linear(i, o)"
    )
    make_method("gan:epochs=1,network=residual").fit(*pair)
    assert Path("used").exists()


@pytest.mark.parametrize("name", ["constant", "truth"])
def test_the_rows_that_scores_are_measured_against_stay_built_in(name, caplog):
    before = dre_bench.run(tiny_suite([name]), out="a")
    write_method(name, ratio=SEVEN)
    pd.testing.assert_frame_equal(dre_bench.run(tiny_suite([name]), out="b"), before)
    assert f"methods/{name}.py is not used" in caplog.text


def test_a_built_in_suite_keeps_its_rows_and_adds_the_plug_in_beside_them():
    write_method("ulsif", ratio=SEVEN)
    options = {"where": {"dim": 10}, "trials": 1, "reference": True, "dry_run": True}
    assert dre_bench.run("table5", **options)["left"].sum() == 0
    counts = dre_bench.run("table5", add_methods=["ulsif"], **options).set_index("method")
    assert counts.loc[["ulsif (built-in)", "ulsif"], "left"].tolist() == [0, 1]


@pytest.fixture
def namesakes(pair, monkeypatch):
    """Two tables, and plug-ins that take the names of default methods."""
    monkeypatch.setattr("dre_bench.methods.auto.CANDIDATES", {"gaussian": CANDIDATES["gaussian"]})
    for name in ("auto", "balanced", "boosting", "gan", "gaussian", "logistic"):
        write_method(name, fit=MARK_USE)
    for name, rows in zip("ab", pair, strict=True):
        pd.DataFrame(rows, columns=["x", "y"]).to_csv(f"{name}.csv", index=False)


DEFAULTS = {
    "weights": lambda pair: dre_bench.weights(*pair),
    "drift": lambda pair: dre_bench.drift(*pair),
    "DensityRatio": lambda pair: dre_bench.DensityRatio().fit(np.concatenate(pair), np.arange(400) < 200),
    "the part of ensemble": lambda pair: make_method("ensemble:members=1").fit(pair[0][:20], pair[1][:20]),
}


@pytest.mark.parametrize("caller", DEFAULTS)
def test_a_default_stays_built_in(caller, pair, namesakes):
    DEFAULTS[caller](pair)
    assert not Path("used").exists()


@pytest.mark.parametrize(("command", "default"), [("weights --out w.csv", "balanced"), ("drift", "auto")])
def test_a_commands_default_stays_built_in_until_the_user_types_its_name(command, default, namesakes):
    for typed in ("", f"--method {default}"):
        app(f"{command} --numerator a.csv --denominator b.csv {typed}".split(), standalone_mode=False)
        assert Path("used").exists() == bool(typed)
