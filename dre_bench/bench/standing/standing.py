"""The rows of a contest, scored, ordered and compared in pairs."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dre_bench.bench.reports import statistics
from dre_bench.bench.standing.grid import Contest, RowTrials
from dre_bench.bench.standing.scores import Scorer, with_interval
from dre_bench.protocol import FAILED, FLOOR, TRUTH, Array

ALL = -1  # the scope that has every task; the others are the kinds


class Comparison(NamedTuple):
    """One row against a rival."""

    gains: Array  # (scopes, 3): the difference of their scores, and the ends of its 95% interval
    verdicts: np.ndarray  # for each task: 1 for a win, 0 for a tie, -1 for a loss

    def record(self, tasks: np.ndarray | slice = slice(None)) -> list[int]:
        """Count the wins, ties and losses."""
        return [int((self.verdicts[tasks] == verdict).sum()) for verdict in (1, 0, -1)]


class Standing:
    """``rows`` is best first. Those that lack a result come last, and are not ``ranked``."""

    def __init__(
        self, contest: Contest, rows: Mapping[str, RowTrials], tuned: bool = False, processors: Sequence[str] = ()
    ) -> None:
        self.contest, self.tuned, self.processors = contest, tuned, processors
        self.scorer = Scorer(rows[FLOOR].errors, rows[TRUTH].errors, [task["kind"] for task in contest.tasks])
        self._errors = {name: self._as_counted(row) for name, row in rows.items() if name != TRUTH}
        self.scores = {name: self.scorer(errors) for name, errors in self._errors.items()}
        self.intervals = {name: with_interval(score.samples) for name, score in self.scores.items()}
        order = sorted(self.scores, key=lambda name: (-np.nan_to_num(self.score(name), nan=-2).round(6), name))
        self.rows = {name: rows[name] for name in order}
        self.ranked = [name for name, row in self.rows.items() if row.settled.all()]

    def score(self, name: str, scope: int = ALL) -> float:
        return float(self.intervals[name][scope, 0])

    def peers(self, name: str) -> list[str]:
        """Return the ranked rows that are of this one's sort, single or composite."""
        return [x for x in self.ranked if self.rows[x].listing.composite == self.rows[name].listing.composite]

    def rank(self, name: str, scope: int = ALL) -> int:
        """Return a row's rank among its peers. Scores that differ only by rounding share one."""
        return 1 + sum(self.score(other, scope) > self.score(name, scope) + 1e-5 for other in self.peers(name))

    def seconds(self, name: str, scope: int = ALL) -> float:
        """Return a fit's mean time, or NaN if the row declined every task."""
        with statistics.quiet():
            return float(np.nanmean(np.nanmean(self.rows[name].seconds[self.contest.scopes[scope]], 1)))

    def blow_ups(self, name: str, scope: int = ALL) -> int:
        return int((self.scores[name].tasks[self.contest.scopes[scope]] < -1).sum())

    def is_designed(self, name: str, scope: int = ALL) -> bool:
        """Whether the method's defaults were settled on a dataset that is among these tasks."""
        datasets = np.array([task["name"] for task in self.contest.tasks])[self.contest.scopes[scope]]
        return not set(datasets).isdisjoint(self.rows[name].listing.designed_on)

    def against(self, rival: str) -> dict[str, Comparison]:
        """Compare every ranked row with a ranked rival."""
        verdicts = np.transpose([statistics.versus(task, self.ranked.index(rival)) for task in self._by_task])
        return {
            name: Comparison(with_interval(self.scores[name].samples - self.scores[rival].samples), own)
            for name, own in zip(self.ranked, verdicts, strict=True)
        }

    def frame(self, rival: str | None = None) -> pd.DataFrame:
        """Return the public table, with a line for each row."""
        lines = [self._line(name) for name in self.rows]
        frame = pd.DataFrame(lines, pd.Index(list(self.rows), name="method"))
        if rival is not None:
            pairs = {name: [*x.gains[ALL], *x.record()] for name, x in self.against(rival).items()}
            columns = ["gain", "gain_low", "gain_high", "wins", "ties", "losses"]
            frame = frame.join(pd.DataFrame(list(pairs.values()), list(pairs), columns))
        return frame

    def _line(self, name: str) -> dict[str, Any]:
        row = self.rows[name]
        return {
            **dict(zip(("score", "low", "high"), self.intervals[name][ALL], strict=True)),
            "seconds": self.seconds(name),
            **{kind: self.score(name, scope) for scope, kind in enumerate(self.contest.kinds)},
            "failed": row.count(*FAILED),
            "blow_ups": self.blow_ups(name),
            "not_run": row.count(""),
            "composite": row.listing.composite,
            **({"tuned": row.listing.budget > 1} if self.tuned else {}),
        }

    def _as_counted(self, row: RowTrials) -> Array:
        """A declined trial counts as constant's. One that diverged makes its whole task a blow-up."""
        errors = np.where(row.statuses == "declined", self.scorer.constant, row.errors)
        errors[(row.statuses == "diverged").any(1)] = np.inf
        errors[~row.settled] = np.nan
        return errors

    @cached_property
    def _by_task(self) -> list[Array]:
        """Each task's errors, as (ranked rows, trials)."""
        errors = np.stack([self._errors[name] for name in self.ranked], 1)
        return [statistics.tied(own, floor) for own, floor in zip(errors, self.scorer.constant, strict=True)]
