"""The suite core: what its tasks declare, and that no cheat scores on any of them."""

from collections import Counter, defaultdict

import numpy as np
import pytest

import dre_bench
from dre_bench import Outcome, Sides
from dre_bench.bench.harness.draws import checked_draw
from dre_bench.bench.harness.plan import make_plan
from dre_bench.bench.reports.appendix import bibliography
from dre_bench.bench.results.frames import official_frame
from dre_bench.bench.results.loading import load
from dre_bench.metrics.truth import CLIPPED_LOG_ERROR
from dre_bench.suites import core
from tests.helpers import ROOT

# The tasks that no other suite has, and that were fixed before any method met them.
OWN_DATASETS = {"torus", "checkerboard", "bump", "real_table"}
OWN_TASKS = [task for task in core.TASKS if task.target in OWN_DATASETS or task.kind in ("discrete", "small samples")]


def test_each_task_declares_itself_and_the_truth_clearly_leads_on_it():
    assert (len(core.TASKS), sum(task.error is CLIPPED_LOG_ERROR for task in core.TASKS)) == (48, 35)
    assert len({task.about for task in core.TASKS}) == 48
    rows = load(official_frame(dre_bench.load_suite("core")), []).found
    assert (rows["constant"].errors.values > 2 * rows["truth"].errors.values).all()


def test_the_clipped_error_weighs_both_samples_equally_and_forgives_what_is_as_good_as_zero():
    rows = Sides(np.zeros((1, 1)), np.zeros((3, 1)))
    draw = dre_bench.Draw(rows, rows, Sides(np.array([2.0]), np.array([-np.inf, -9, -3])))
    estimate = Sides(np.array([1.0]), np.array([-6, -np.inf, -np.inf]))
    assert CLIPPED_LOG_ERROR.score(Outcome(draw, estimate, 0)) == pytest.approx((1 + 2 / 3) / 2)


def cheats(truth, rng):
    """Log ratios that say nothing about any one row. Each is handed the truth."""
    both, cut = np.concatenate(truth), [len(truth.numerator)]
    clipped = [side.clip(-5) for side in truth]
    # This median minimizes the clipped error, so no number chosen by looking at the batch does better.
    weights = np.concatenate([np.full(len(side), 1 / len(side)) for side in truth])
    best = np.quantile(np.concatenate(clipped), 0.5, weights=weights, method="inverted_cdf")
    levels = {f"always {x}": x for x in (-50, -5, -1, -0.3, 0.3, 1, 5, 50)}
    levels |= {"the best number": best, "the KL": truth.numerator.mean(), "the batch's mean": both.clip(-5).mean()}
    found = {name: np.full(len(both), float(level)) for name, level in levels.items()}
    found |= {"shuffled truth": rng.permutation(both), "shrunken shuffled truth": rng.permutation(both.clip(-5)) / 4}
    return {name: Sides(*np.split(values, cut)) for name, values in found.items()}


def cells_of(suite, datasets):
    return make_plan(suite, [dre_bench.use("constant")], datasets, suite.trials, 0, None).cells


def errors_without_a_fit(task, suite, trials):
    """The mean errors of `constant`, of `truth` and of each cheat."""
    (cell,) = cells_of(suite, [task])
    errors, rng = defaultdict(list), np.random.default_rng(0)
    for trial in range(trials):
        draw = checked_draw(cell.dataset.build(), cell.seeds(trial)[0], trial).draw
        truth = draw.true_log_ratio
        ends = {"constant": Sides(*map(np.zeros_like, truth)), "truth": truth}
        for name, log_ratio in (ends | cheats(truth, rng)).items():
            with np.errstate(all="ignore"):
                errors[name].append(task.error.score(Outcome(draw, log_ratio, 0)))
    return {name: np.mean(own) for name, own in errors.items()}


def cheats_that_score(errors):
    scale = errors["constant"] - errors["truth"]
    scores = {name: (errors["constant"] - error) / scale for name, error in errors.items() if name != "truth"}
    assert len(scores) == 1 + 13
    return {name: score for name, score in scores.items() if not score <= 0.12}


@pytest.mark.parametrize("task", core.TASKS, ids=lambda task: task.label)
def test_a_task_has_an_error_to_remove_and_no_cheat_scores_on_it(task):
    is_own = task in OWN_TASKS
    errors = errors_without_a_fit(task, core.SUITE, trials=core.SUITE.trials if is_own else 1)
    assert errors["constant"] >= (0.2 if is_own else 0.05)
    assert cheats_that_score(errors) == {}


def test_the_tasks_that_only_core_has_are_small():
    kinds = Counter(task.kind for task in OWN_TASKS)
    assert kinds == {"synthetic laws": 3, "discrete": 5, "small samples": 4, "real rows": 3}
    for cell in cells_of(core.SUITE, OWN_TASKS):
        draw = cell.dataset.build().draw(seed=0, trial=0)
        assert max(map(len, draw.train)) <= 4000
        assert max(map(len, draw.test)) <= 1000


def test_the_citations_name_this_version_and_edition():
    for text in (bibliography()["dre_bench"].fields["note"], (ROOT / "CITATION.cff").read_text("utf-8")):
        assert dre_bench.__version__ in text
        assert f"edition {core.EDITION}" in text
