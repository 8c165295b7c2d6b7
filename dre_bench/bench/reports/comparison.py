"""The one comparison of two rows, task by task. Tables and standings both count their wins and losses by it."""

from collections.abc import Sequence

import numpy as np

from dre_bench.bench.harness.description import RunMetric
from dre_bench.bench.reports import statistics
from dre_bench.bench.results.row_trials import Outcomes
from dre_bench.protocol import Array

WIN, NO_DIFFERENCE, LOSS = 1, 0, -1


def signs_of(metrics: Sequence[RunMetric]) -> Array:
    """Return the factor for each task that makes its lower scores the better ones, as a column."""
    return np.array([[-1.0 if metric.better == "higher" else 1.0] for metric in metrics])


def as_counted(row: Outcomes, floor: Outcomes | None, signs: Array) -> Array:
    """Return a row's errors as (tasks, trials), with lower better and NaN for a trial that does not count.

    A declined trial counts as the floor's, which is no weighting. A diverged one makes its whole task the worst.
    """
    values = row.values if floor is None else np.where(row.statuses == "declined", floor.values, row.values)
    errors: Array = values * signs
    errors[(row.statuses == "diverged").any(1)] = np.inf
    return errors


def verdicts(rows: Array, rival: Array, floor: Array | None, center: statistics.Center) -> Array:
    """Judge counted errors of shape (rows, tasks, trials) against a rival's. Return (rows, tasks).

    A verdict rests on its two rows alone. It is NaN where they have no trial in common.
    """
    scale = np.zeros_like(rival) if floor is None else floor
    found = np.empty(rows.shape[:2])
    for task, (theirs, unit) in enumerate(zip(rival, scale, strict=True)):
        own = rows[:, task]
        own = np.where(_differ_only_by_rounding(own, theirs, unit), theirs, own)
        found[:, task] = statistics.versus(np.vstack([theirs, own]), 0, center)[1:]
    has_pairs = (~np.isnan(rows) & ~np.isnan(rival)).any(2)
    return np.where(has_pairs, found, np.nan)


def record(task_verdicts: Array) -> list[int]:
    """Count the tasks that are won, that show no clear difference, and that are lost."""
    return [int((task_verdicts == verdict).sum()) for verdict in (WIN, NO_DIFFERENCE, LOSS)]


def _differ_only_by_rounding(rows: Array, rival: Array, floor: Array) -> np.ndarray:
    pairs = np.stack([rows.ravel(), np.tile(rival, len(rows))])
    first, second = statistics.tied(pairs, np.tile(floor, len(rows)))
    return np.asarray(first == second).reshape(rows.shape)
