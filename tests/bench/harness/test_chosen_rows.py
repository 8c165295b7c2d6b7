"""Choosing a run's methods and datasets."""

from dataclasses import replace
from pathlib import Path

import pytest

import dre_bench
from dre_bench import InputError
from dre_bench.cli.main import app
from dre_bench.plugins.parameters import as_spec
from tests.helpers import stored_fits, tiny_suite, write_method

pytestmark = pytest.mark.usefixtures("folder", "no_figures")


def run(methods=("gaussian",), **changes):
    return dre_bench.run(tiny_suite(methods, trials=1, **changes), jobs=1, devices="cpu", out="a")


def test_across_must_be_a_parameter_of_some_dataset():
    with pytest.raises(InputError, match=r"across.*'alpha'"):
        run(across="alpha")
    assert not Path("a").exists()


def test_a_built_in_suite_means_built_ins_and_the_users_naming_means_their_own():
    write_method("mine")
    suite = dre_bench.load_suite("leaderboard")
    suite = replace(suite, methods=[row for row in suite.methods if as_spec(row).target == "mine"], trials=1)
    options = {"where": {"label": "shift"}, "reference": True, "out": "a"}
    assert len(dre_bench.run(suite, **options).query("method == 'mine'")) == len(suite.metrics)
    assert stored_fits("a") == []
    assert {"mine", "mine (built-in)"} <= set(dre_bench.run(suite, add_methods=["mine"], **options)["method"])
    assert dre_bench.table("a", rows="mine,mine (built-in)")["method"].tolist() == ["mine", "mine (built-in)‡"]


@pytest.mark.parametrize(
    ("text", "labels"),
    [
        ("normal 1, swiss_roll", ["normal 1, swiss_roll"]),
        ("dense 2,normal 1,cdf, normal 1", ["normal 1", "normal 1, cdf", "dense 2"]),
    ],
)
def test_where_takes_a_label_that_holds_a_comma(text, labels):
    app(
        ["run", "--suite=beyond-normal", "--method=constant", f"--where=label={text}", "--trials=1", "--out=a"],
        standalone_mode=False,
    )
    assert list(dre_bench.table("a"))[1:] == labels


def test_datasets_that_typed_parameters_make_equal_are_one_task():
    counts = dre_bench.run("leaderboard", methods="constant", datasets="gaussian_shift:dim=10,shift=6", dry_run=True)
    assert sorted("warp=True" in task for task in counts["task"]) == [False, True]
