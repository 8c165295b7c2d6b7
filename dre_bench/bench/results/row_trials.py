"""One row's trials on each task."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dre_bench.bench.harness.description import Row, Run, RunMetric
from dre_bench.bench.results.sources import REPORTED, SHIPPED, Source, Trial, fullest
from dre_bench.protocol import FAILED, RETRIED, Array

NOT_RUN = ""
Identity = tuple[str, str | None]  # a row's title and key, before any namesake renamed it


class Outcomes(NamedTuple):
    """One metric of one row. Arrays are (tasks, trials)."""

    statuses: np.ndarray
    values: Array  # NaN unless the status is ok
    seconds: Array
    predict_seconds: Array

    @property
    def settled(self) -> np.ndarray:
        """Which tasks have a result for every trial. An error or a time-out is no result."""
        return np.asarray(~np.isin(self.statuses, [NOT_RUN, *RETRIED]).any(1))

    def tally(self, *statuses: str) -> int:
        return int(np.isin(self.statuses, statuses).sum())

    def failures(self) -> str:
        """Count the trials that have no score, by cause."""
        counts = {status or "not run": self.tally(status) for status in (*FAILED, NOT_RUN)}
        return ", ".join(f"{count} {status}" for status, count in counts.items() if count)

    def on(self, tasks: Sequence[int]) -> "Outcomes":
        return Outcomes(*(array[list(tasks)] for array in self))


@dataclass(frozen=True)
class RowTrials:
    row: Row
    frame: Run  # which says what tasks, trials and metrics to look for
    sources: Sequence[Source]  # the most trusted first
    identity: Identity
    is_current: bool = True  # no later run has put other code or settings in its place

    @cached_property
    def trials(self) -> list[list[Trial | None]]:
        """Each task's trials. None is one that was never run."""
        numbers = range(self.frame.trials)
        found: list[list[Trial | None]] = []
        for task in self.frame.tasks:
            metrics = {self.frame.metric_on(task, metric).key for metric in self.frame.metrics}
            metrics.add(self.frame.error_of(task).key)
            cell = self.row.cells.get(task.id)
            sources = self.sources if cell else ()
            key = cell.key if cell else ""
            found.append([fullest(source.trial(key, number, metrics) for source in sources) for number in numbers])
        return found

    @cached_property
    def errors(self) -> Outcomes:
        """The outcomes by which a standing judges it."""
        return self._outcomes([self.frame.error_of(task) for task in self.frame.tasks])

    @property
    def is_shipped(self) -> bool:
        """Whether any of its trials came with the package."""
        return SHIPPED in self._devices

    @property
    def is_reported(self) -> bool:
        """Whether any of its trials is known only from an exported file."""
        return REPORTED in self._devices

    @property
    def has_trials(self) -> bool:
        return bool(self._devices)

    def outcomes(self, metric: RunMetric) -> Outcomes:
        return self._outcomes([self.frame.metric_on(task, metric) for task in self.frame.tasks])

    @cached_property
    def _devices(self) -> set[str]:
        return {trial.fit.device for trials in self.trials for trial in trials if trial}

    def _outcomes(self, metrics: Sequence[RunMetric]) -> Outcomes:
        shape = len(metrics), self.frame.trials
        found = Outcomes(
            statuses=np.full(shape, NOT_RUN, object),
            values=np.full(shape, np.nan),
            seconds=np.full(shape, np.nan),
            predict_seconds=np.full(shape, np.nan),
        )
        for column, (metric, trials) in enumerate(zip(metrics, self.trials, strict=True)):
            for number, trial in enumerate(trials):
                if trial is None or (score := trial.scores.get(metric.key)) is None:
                    continue
                found.statuses[column, number] = score.status
                found.seconds[column, number] = trial.fit.seconds  # None becomes NaN
                found.predict_seconds[column, number] = trial.fit.predict_seconds
                if score.status == "ok":
                    found.values[column, number] = score.value
        return found
