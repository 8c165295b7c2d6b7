"""The suite core: what its tasks declare, and that nothing but estimating the ratio scores on it."""

from collections import defaultdict
from functools import partial

import numpy as np
import pytest

import dre_bench
from benchmarks.reference import plan_of
from dre_bench import Outcome, Sides
from dre_bench.bench.harness.draws import checked_draw
from dre_bench.bench.reports.appendix import bibliography
from dre_bench.bench.results.frames import official_frame
from dre_bench.bench.results.loading import load
from dre_bench.metrics.truth import CLIPPED_LOG_ERROR
from dre_bench.suites import core
from tests.helpers import ROOT


def test_each_task_declares_itself_and_the_truth_clearly_leads_on_it():
    assert (len(core.TASKS), sum(task.error is CLIPPED_LOG_ERROR for task in core.TASKS)) == (33, 20)
    assert len({task.about for task in core.TASKS}) == 33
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


def test_no_cheat_scores_on_the_kinds_that_judge_the_ratio():
    shares, rng = defaultdict(list), np.random.default_rng(0)
    for cell in (cell for cell in plan_of("core").cells if cell.label == "constant"):
        task, draw = core.TASKS[cell.column], checked_draw(cell.dataset.build(), cell.seeds(0)[0], 0).draw

        def error(log_ratio, task, draw):
            with np.errstate(all="ignore"):
                return task.error.score(Outcome(draw, log_ratio, 0))

        of = partial(error, task=task, draw=draw)
        constant, truth = of(Sides(*map(np.zeros_like, draw.true_log_ratio))), of(draw.true_log_ratio)
        for name, log_ratio in cheats(draw.true_log_ratio, rng).items():
            shares[task.kind, name].append(np.clip((constant - of(log_ratio)) / (constant - truth), -1, 1))
    scores = {place: np.mean(own) for place, own in shares.items()}
    judged = {place: x for place, x in scores.items() if place[0] != "policies"}
    assert len(judged) == 5 * 13
    assert {place: x for place, x in judged.items() if not x <= 0.12} == {}


def test_the_citations_name_this_version_and_edition():
    for text in (bibliography()["dre_bench"].fields["note"], (ROOT / "CITATION.cff").read_text("utf-8")):
        assert dre_bench.__version__ in text
        assert f"edition {core.EDITION}" in text
