"""The scores that the package carries still belong to its code, and runs use them."""

from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import dre_bench
from benchmarks.reference import OUTDATED, RUNS, plan_of
from dre_bench import use
from dre_bench.bench.harness import shipped
from dre_bench.bench.harness.plan import make_plan
from dre_bench.bench.harness.store import Store
from dre_bench.metrics.truth import LOG_ERROR, MSE
from dre_bench.suites import core
from tests.helpers import stored_fits, tiny_suite

pytestmark = pytest.mark.usefixtures("folder", "no_figures")
PARTS = dict(shipped.all_shipped())


def test_they_are_small():
    assert "table5" in PARTS
    assert sum(path.stat().st_size for path in shipped.FOLDER.iterdir()) < 3e6


@pytest.mark.parametrize("name", sorted(PARTS.keys() - {"amazon"}))  # whose keys need its files
def test_a_part_has_the_keys_that_the_code_has(name):
    """If this fails, refresh the part: make reference RUN=NAME."""
    plan, trials = plan_of(name), PARTS[name].trials
    assert {cell.method.name for cell in plan.cells if cell.key not in trials} == OUTDATED.get(name, set())
    assert len(trials) <= len(plan.cells)
    for cell in (cell for cell in plan.cells if cell.key in trials):
        assert len(entries := trials[cell.key]) == plan.trials
        assert all(x.scores.keys() == cell.metrics.keys() for x in entries.values() if x.fit.status == "ok")
    assert PARTS[name].roster == [shipped.listed(row) for row in plan.run.rows if plan.run.edition]


def test_the_tuned_standing_tunes_every_quick_single_method_that_has_a_search_space():
    default, tuned = dre_bench.leaderboard(), dre_bench.leaderboard(tuned=True)
    fitted = 1 - default.failed / (len(core.TASKS) * core.SUITE.trials)  # a declined trial takes no time
    quick = default.index[(default.seconds * fitted < 2) & ~default.composite]
    tunable = {cell.method.name for cell in plan_of("core").cells if cell.method.space} & set(quick)
    assert set(tuned.index[tuned.tuned]) == tunable == set(RUNS["core-tuned"]["methods"])


def test_shipped_scores_are_used_marked_kept_and_equal_to_fresh_ones(monkeypatch):
    options = {"methods": ["alpha_div", "kliep", "ulsif", "constant"], "where": {"dim": 10}, "trials": 2, "jobs": 1}
    borrowed = dre_bench.run("table5", **options, add_methods=["gaussian"], reference=True, out="a")
    assert len(stored_fits("a")) == 2
    scores, *_, times = Path("a/table.md").read_text().split("##")[1:]
    assert all(text in scores for text in ("kliep‡", "gaussian ", "‡: scores shipped"))
    assert all(text in times for text in ("kliep‡", "gaussian ", "is of another machine"))
    with monkeypatch.context() as patch:
        patch.setattr(shipped, "FOLDER", Path("none"))
        pd.testing.assert_frame_equal(dre_bench.report("a"), borrowed)
    fresh = dre_bench.run("table5", **options, devices="cpu", out="a")
    assert len(stored_fits("a")) == 2 + 8
    pd.testing.assert_frame_equal(
        fresh, borrowed[: len(fresh)], rtol=1e-2
    )  # other CPUs round a network's products differently


@pytest.mark.parametrize(("metrics", "trials", "fits"), [([MSE], 102, 2), ([MSE, LOG_ERROR], 3, 3)])
def test_what_is_not_shipped_is_computed_and_a_new_metric_is_named_as_the_cause(metrics, trials, fits, caplog):
    suite = replace(dre_bench.load_suite("table5"), metrics=metrics, trials=trials)
    found = dre_bench.run(suite, methods=["constant"], where={"dim": 10}, reference=True, jobs=1, out="a")
    assert (len(found), len(stored_fits("a"))) == (trials * len(metrics), fits)
    assert ("lack the metric log_error and hold no predictions, so 3 of" in caplog.text) == (LOG_ERROR in metrics)


def test_shipping_keeps_other_rows_and_drops_stale_keys_and_later_trials(monkeypatch):
    monkeypatch.setattr(shipped, "FOLDER", Path("parts"))
    Path("parts").mkdir()

    suite = tiny_suite(["constant", "gaussian"])

    def ship(computed, planned, trials):
        dre_bench.run(suite, methods=computed, jobs=1, out=computed[-1])
        plan = make_plan(suite, list(map(use, planned)), suite.datasets, trials, 0, None)
        shipped.ship("part", plan, Store(Path(computed[-1])))
        labels = {cell.key: cell.label for cell in plan.cells}
        return {labels[key]: sorted(entries) for key, entries in shipped.read_shipped("part").trials.items()}

    assert ship(["gaussian"], suite.methods, 2) == {"gaussian": ["0", "1"]}
    assert ship(["constant"], suite.methods, 1) == {"constant": ["0"], "gaussian": ["0"]}
    assert ship(["constant"], ["constant"], 2) == {"constant": ["0", "1"]}
