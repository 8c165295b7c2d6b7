"""Any suite with constant and truth has a standing, and only the unchanged core has an edition."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import dre_bench
from dre_bench import InputError, Metric, task, use
from dre_bench.metrics.truth import LOG_ERROR, MSE, PLUG_IN_KL
from tests.helpers import tiny_suite, write_method

pytestmark = pytest.mark.usefixtures("folder", "no_figures")
METHODS = ["half", "gaussian", "constant", "truth"]


def negated_log_error(outcome):
    return -LOG_ERROR.score(outcome)


FIT = Metric("fit", "Negated log error", negated_log_error, better="higher")


def shift(dim, **params):
    return use("gaussian_shift", dim=dim, rows=200, test_rows=50, label=f"dim {dim}", **params)


def run(datasets, metrics=(LOG_ERROR,), methods=METHODS, **options):
    write_method("half", ratio="np.exp((x[:, 0] - 0.5) / 2)")  # which removes half of constant's log error
    return dre_bench.run(tiny_suite(methods, datasets=datasets, metrics=metrics, trials=5), out="a", **options)


@pytest.mark.parametrize("metric", [LOG_ERROR, FIT])
def test_plain_datasets_are_one_kind_and_the_first_metric_judges_whichever_way_is_better(metric, capsys):
    run([shift(1), shift(2)], [metric, MSE])
    standing = dre_bench.leaderboard("a", versus="half", verbose=True)
    assert standing.index.tolist() == ["gaussian", "half", "constant"]
    assert standing.loc["half", ["score", "low", "high", "tasks"]].tolist() == pytest.approx([0.5] * 4)
    assert standing.loc["constant", ["gain", "wins", "losses"]].tolist() == pytest.approx([-0.5, 0, 2])
    assert standing.attrs["edition"] is None
    assert "Standing on tiny\n" in capsys.readouterr().out


def test_kinds_have_equal_weight_and_each_task_its_own_error():
    wide = [task(shift(2), kind="wide", error=FIT, about="Two columns."), task(shift(3), kind="wide")]
    trials = run([task(shift(1), kind="narrow", error=MSE), *wide])
    errors = trials.query("metric == 'task_error' and dim == 1").groupby("method")["value"].mean()
    narrow = 1 - errors["half"] / errors["constant"]
    standing = dre_bench.leaderboard("a", out="standing.tex")
    assert standing.loc["half", ["narrow", "wide", "score"]].tolist() == pytest.approx(
        [narrow, 0.5, (narrow + 0.5) / 2]
    )
    assert not np.isclose(narrow, 0.5)
    cells = dre_bench.table("a", metric="task_error", versus="constant").set_index("method")
    assert cells.loc["gaussian", "dim 2"].endswith("*")
    assert cells.loc["half", "W/T/L"] == "3/0/0"
    assert "## Standing on tiny" in Path("a/table.md").read_text()


def test_a_task_on_which_the_truth_does_not_beat_constant_is_left_out_with_a_note(caplog):
    run([shift(1), shift(2, shift=0)])
    assert dre_bench.leaderboard("a").loc["half", "score"] == pytest.approx(0.5)
    assert "truth does not beat constant there: dim 2." in caplog.text


def test_a_run_of_some_tasks_leaves_the_standing_whole_and_a_part_says_so(capsys):
    datasets = [shift(1), shift(2)]
    for dim, title in ((1, "on part of tiny"), (2, "Standing on tiny")):
        run(datasets, where={"dim": dim})
        dre_bench.leaderboard("a", verbose=True)
        assert title in capsys.readouterr().out


def test_a_suite_without_a_scale_is_refused_by_name():
    run([shift(1)], [PLUG_IN_KL, MSE])
    with pytest.raises(InputError, match="plug_in_kl is better neither"):
        dre_bench.leaderboard("a")
    run([shift(2)], methods=["half"])
    with pytest.raises(InputError, match="--method constant --method truth"):
        dre_bench.leaderboard("a")
    for options in ({"kind": "score"}, {"kind": "x", "error": PLUG_IN_KL}, {"kind": "x", "error": "mse"}):
        with pytest.raises(InputError):
            task("mixture", **options)


@pytest.mark.parametrize("change", ["tasks", "trials", "error", "methods"])
def test_a_changed_core_has_no_edition_in_any_output(change, small_core):
    core = dre_bench.load_suite("core")
    changes = {
        "tasks": {"datasets": core.datasets[:2]},
        "trials": {"trials": 2},
        "error": {"datasets": [replace(x, error=LOG_ERROR) for x in core.datasets]},
        "methods": {"methods": ["entropy"]},  # which leaves the scoring as it is
    }
    methods = ["entropy", "constant", "truth"] if change == "error" else ["entropy"]
    dre_bench.run(replace(core, **changes[change]), methods=methods, out="a")
    dre_bench.leaderboard("a", out="standing.tex"), dre_bench.table("a", out="errors.tex")
    for name in ("standing.tex", "errors.tex", "a/table.tex", "a/report.html"):
        text = Path(name).read_text()
        assert ("edition 3" in text, "core (changed)" in text) == (change == "methods", change != "methods")
