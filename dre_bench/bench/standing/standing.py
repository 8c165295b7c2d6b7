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

ALL = -1  # the scope that has every task; the others are the kinds, and then the aspects
_ROUNDING = 1e-5  # of a score
NO_FAMILY = "other"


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
        self.scorer = Scorer(
            constant=self.floor.values * signs,
            truth=self.truth.values * signs,
            kinds=[str(task.kind) for task in self.tasks],
            aspects=list(self.aspects.values()),
        )
        labels = [label for label in results.rows if label not in results.truths]
        self.outcomes = {label: results.found[label].errors.on(columns) for label in labels}
        self._errors = {}
        for label, outcomes in self.outcomes.items():
            self._errors[label] = comparison.as_counted(outcomes, self.floor, signs)
            self._errors[label][~outcomes.settled] = np.nan
        self.scores = {label: self.scorer(errors) for label, errors in self._errors.items()}
        self.intervals = {label: with_interval(score.samples) for label, score in self.scores.items()}
        self.order = sorted(labels, key=lambda label: (-np.nan_to_num(self.score(label), nan=-2).round(6), label))
        self.ranked = [label for label in self.order if self.is_ranked(label)]

    @cached_property
    def kinds(self) -> dict[str, str]:
        """Each kind of task, and its short heading."""
        return {str(task.kind): task.heading for task in self.tasks}

    @cached_property
    def aspects(self) -> dict[str, list[str]]:
        """Each aspect, such as ``uses``, and the kinds that it averages. A single one would only repeat the score."""
        aspects: dict[str, list[str]] = {}
        aspect_of_kind = {str(task.kind): task.aspect for task in self.tasks if task.aspect}
        for kind, aspect in aspect_of_kind.items():
            aspects.setdefault(aspect, []).append(kind)
        return aspects if len(aspects) > 1 else {}

    @cached_property
    def scope_names(self) -> list[str]:
        """The name of each scope but the last."""
        return [*self.kinds, *self.aspects]

    @cached_property
    def scopes(self) -> list[np.ndarray]:
        """Which tasks each kind has, then each aspect, and last all of them."""
        kinds = np.array([task.kind for task in self.tasks])
        of_kinds = [kinds == kind for kind in self.kinds]
        of_aspects = [np.isin(kinds, members) for members in self.aspects.values()]
        return [*of_kinds, *of_aspects, np.ones(len(kinds), bool)]

    @property
    def is_whole(self) -> bool:
        """Whether it has all the suite's tasks and, if that has an edition, all its trials."""
        run = self.run
        official = official_suite(run.suite) if run.edition else None
        if official:
            tasks_in_edition = len(run.suite_tasks) or run.task_count  # release 0.4 recorded only their number
            return len(self.tasks) >= tasks_in_edition and run.trials >= official.trials
        return {task.id for task in run.tasks}.issuperset(run.suite_tasks)

    def score(self, label: str, scope: int = ALL) -> float:
        return float(self.intervals[label][scope, 0])

    def is_ranked(self, label: str) -> bool:
        """Return whether a row has a result for every trial."""
        return bool(self.outcomes[label].settled.all())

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

    def mean_rank(self, label: str, scope: int = ALL) -> float:
        """Return the mean of a row's ranks on each task, among all ranked rows. An unranked row has NaN."""
        ranks = self._ranks_on_tasks.get(label)
        return np.nan if ranks is None else float(ranks[self.scopes[scope]].mean())

    def family(self, label: str) -> str:
        return self.results.rows[label].family or NO_FAMILY

    def seconds(self, label: str, scope: int = ALL) -> float:
        """Return a fit's mean time, or NaN if the row declined every task."""
        return _mean_time(self.outcomes[label].seconds[self.scopes[scope]])

    def predict_seconds(self, label: str, scope: int = ALL) -> float:
        """Return the mean time to predict a task's test rows, over the tasks on which that was recorded."""
        return _mean_time(self.outcomes[label].predict_seconds[self.scopes[scope]])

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
    def _ranks_on_tasks(self) -> dict[str, Array]:
        """Each ranked row's rank on each task. Scores that differ only by rounding share the mean of their ranks."""
        scores = np.reshape([self.scores[label].tasks for label in self.ranked], (-1, len(self.tasks)))
        ranks = np.empty(scores.shape)
        for column, shortfalls in enumerate(-scores.T):
            best_first = np.sort(shortfalls)
            ahead = np.searchsorted(best_first, shortfalls - _ROUNDING, side="left")
            ahead_or_level = np.searchsorted(best_first, shortfalls + _ROUNDING, side="right")
            ranks[:, column] = (ahead + 1 + ahead_or_level) / 2
        return dict(zip(self.ranked, ranks, strict=True))

    @cached_property
    def _scores_by_sort(self) -> dict[bool, Array]:
        """The scores of the ranked single rows and of the composite ones, as (rows, scopes)."""
        by_sort: dict[bool, list[Array]] = {False: [], True: []}
        for label in self.ranked:
            by_sort[self.is_composite(label)].append(self.intervals[label][:, 0])
        return {sort: np.reshape(scores, (-1, len(self.scopes))) for sort, scores in by_sort.items()}


def _mean_time(seconds: Array) -> float:
    """Average times of shape (tasks, trials) within each task, and then over the tasks."""
    with statistics.quiet():
        return float(np.nanmean(np.nanmean(seconds, 1)))
