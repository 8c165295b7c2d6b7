"""The rows of a suite, scored, ordered and compared in pairs."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dre_bench.bench.harness.editions import official_suite
from dre_bench.bench.reports import comparison, statistics
from dre_bench.bench.results.results import Results
from dre_bench.bench.standing.scale import ends_of, usable_tasks, with_kinds
from dre_bench.bench.standing.scores import Scorer, with_interval
from dre_bench.protocol import Array

ALL = -1  # the scope that has every task; the others are the kinds
_ROUNDING = 1e-5  # of a score


class Comparison(NamedTuple):
    """One row against a rival."""

    gains: Array  # (scopes, 3): the difference of their scores, and the ends of its 95% interval
    verdicts: Array  # for each task: 1 for a win, 0 for no clear difference, -1 for a loss

    def record(self, tasks: np.ndarray | slice = slice(None)) -> list[int]:
        """Count the wins, ties and losses."""
        return comparison.record(self.verdicts[tasks])


class Standing:
    """Scores the rows that the results show. ``order`` is best first, and ends with those that are not ``ranked``."""

    def __init__(self, results: Results, *, tuned: bool = False) -> None:
        self.results = results
        self.run = results.run
        self.tuned = tuned
        floor, truth = ends_of(results)
        columns, self.notes = usable_tasks(self.run, floor, truth)
        self.tasks = with_kinds([self.run.tasks[column] for column in columns])
        self.floor = floor.on(columns)
        self.truth = truth.on(columns)
        signs = comparison.signs_of([self.run.error_of(task) for task in self.tasks])
        self.scorer = Scorer(self.floor.values * signs, self.truth.values * signs, [str(x.kind) for x in self.tasks])
        labels = [label for label in results.rows if label not in results.truths]
        self.outcomes = {label: results.found[label].errors.on(columns) for label in labels}
        self._errors = {}
        for label, outcomes in self.outcomes.items():
            self._errors[label] = comparison.as_counted(outcomes, self.floor, signs)
            self._errors[label][~outcomes.settled] = np.nan
        self.scores = {label: self.scorer(errors) for label, errors in self._errors.items()}
        self.intervals = {label: with_interval(score.samples) for label, score in self.scores.items()}
        self.order = sorted(labels, key=lambda label: (-np.nan_to_num(self.score(label), nan=-2).round(6), label))
        self.ranked = [label for label in self.order if self.outcomes[label].settled.all()]

    @cached_property
    def kinds(self) -> dict[str, str]:
        """Each kind of task, and its short heading."""
        return {str(task.kind): task.heading for task in self.tasks}

    @cached_property
    def scopes(self) -> list[np.ndarray]:
        """Which tasks each kind has, and last all of them."""
        kinds = np.array([task.kind for task in self.tasks])
        return [*(kinds == kind for kind in self.kinds), np.ones(len(kinds), bool)]

    @property
    def is_whole(self) -> bool:
        """Whether it has all the suite's tasks and, if that has an edition, all its trials."""
        official = official_suite(self.run.suite) if self.run.edition else None
        if official:
            return len(self.tasks) >= len(official.datasets) and self.run.trials >= official.trials
        return {task.id for task in self.run.tasks}.issuperset(self.run.suite_tasks)

    def score(self, label: str, scope: int = ALL) -> float:
        return float(self.intervals[label][scope, 0])

    def is_composite(self, label: str) -> bool:
        return self.results.rows[label].composite

    def peers(self, label: str) -> list[str]:
        """Return the ranked rows that are of this one's sort, single or composite."""
        return [other for other in self.ranked if self.is_composite(other) == self.is_composite(label)]

    def rank(self, label: str, scope: int = ALL) -> int:
        """Return a row's rank among its peers. Scores that differ only by rounding share one."""
        scores = self._scores_by_sort[self.is_composite(label)][:, scope]
        return 1 + int((scores > self.score(label, scope) + _ROUNDING).sum())

    def is_ahead(self, label: str, other: str, scope: int = ALL) -> bool:
        """Return whether a row's score is above another's by more than rounding."""
        return self.score(label, scope) > self.score(other, scope) + _ROUNDING

    def seconds(self, label: str, scope: int = ALL) -> float:
        """Return a fit's mean time, or NaN if the row declined every task."""
        with statistics.quiet():
            by_task = np.nanmean(self.outcomes[label].seconds[self.scopes[scope]], 1)
            return float(np.nanmean(by_task))

    def blow_ups(self, label: str, scope: int = ALL) -> int:
        return int((self.scores[label].tasks[self.scopes[scope]] < -1).sum())

    def is_designed(self, label: str, scope: int = ALL) -> bool:
        """Return whether the method's defaults were settled on a dataset that is among these tasks."""
        datasets = {task.name for task, is_inside in zip(self.tasks, self.scopes[scope], strict=True) if is_inside}
        return not datasets.isdisjoint(self.results.rows[label].designed_on)

    def against(self, rival: str, labels: Sequence[str] = ()) -> dict[str, Comparison]:
        """Compare ranked rows, by default all, with a ranked rival."""
        labels = labels or self.ranked
        errors = np.stack([self._errors[label] for label in labels])
        verdicts = comparison.verdicts(errors, self._errors[rival], self.floor.values, self.run.summary)
        gains = [with_interval(self.scores[label].samples - self.scores[rival].samples) for label in labels]
        return dict(zip(labels, map(Comparison, gains, verdicts), strict=True))

    @cached_property
    def _scores_by_sort(self) -> dict[bool, Array]:
        """The scores of the ranked single rows and of the composite ones, as (rows, scopes)."""
        by_sort: dict[bool, list[Array]] = {False: [], True: []}
        for label in self.ranked:
            by_sort[self.is_composite(label)].append(self.intervals[label][:, 0])
        return {sort: np.reshape(scores, (-1, len(self.scopes))) for sort, scores in by_sort.items()}
