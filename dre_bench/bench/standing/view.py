"""A standing as one user asked to see it, and the sentences that every output gives with it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import isnan

import pandas as pd

from dre_bench.bench.harness.results import code_warnings
from dre_bench.bench.reports.choice import Choice, chosen
from dre_bench.bench.reports.entries import stamp
from dre_bench.bench.standing.grid import RowTrials
from dre_bench.bench.standing.standing import ALL, Standing
from dre_bench.plugins.registry import unknown
from dre_bench.protocol import FAILED, InputError

_MOST_SUMMARIES = 5


@dataclass(frozen=True)
class View:
    standing: Standing
    names: dict[str, str]  # the rows that are shown, in order, and what each is called
    rival: str | None = None

    @classmethod
    def of(cls, standing: Standing, rows: Choice = (), versus: str | None = None) -> "View":
        names = {name: new or name for name, new in chosen(rows, {x: x for x in standing.rows}, "row").items()}
        if len(set(names.values())) < len(names):
            raise InputError(f"The rows' names must differ: {', '.join(names.values())}.")
        if versus is not None and versus not in standing.rows:
            if (original := {new: name for name, new in names.items()}.get(versus)) is None:
                raise unknown("row", versus, standing.rows)
            versus = original
        if versus is not None and versus not in standing.ranked:
            raise InputError(f"{versus} cannot be the rival, since it is unranked: {failures(standing.rows[versus])}.")
        return cls(standing, names, versus)

    @property
    def ranked(self) -> list[str]:
        return [name for name in self.names if name in self.standing.ranked]

    @property
    def title(self) -> str:
        contest = self.standing.contest
        return (
            f"{'Tuned standing' if self.standing.tuned else 'Standing'} on {contest.suite}, edition {contest.edition}"
        )

    @property
    def stamp(self) -> str:
        contest = self.standing.contest
        return stamp(contest.suite, contest.edition, contest.seed, contest.version)

    def called(self, name: str) -> str:
        """Return a row's name, with § if it is untuned in a tuned standing."""
        return self.names.get(name, name) + "§" * (self.standing.tuned and self.standing.rows[name].listing.budget == 1)

    def frame(self) -> pd.DataFrame:
        contest = self.standing.contest
        frame = self.standing.frame(self.rival).loc[list(self.names)].rename(index=self.names)
        frame.attrs = {"edition": contest.edition, "version": contest.version, "seed": contest.seed}
        return frame

    def method_notes(self, blow_ups: bool = True) -> list[str]:
        """Say how the scores were computed."""
        contest, rows = self.standing.contest, [self.standing.rows[name] for name in self.ranked]
        budget = max((row.listing.budget for row in rows), default=1)
        tuning = "Rows are not tuned, unless their names say so."
        if self.standing.tuned:
            tuning = f"Tuned rows tried up to {budget} settings. §: not tuned."
        return [
            "A score is the share of the way from no weighting's error (0) to the true ratio's (1), clipped to [-1, 1] "
            f"on each of {len(contest.tasks)} tasks, and averaged within and then over kinds. The 95% intervals "
            f"resample tasks and their {contest.trials} trials.",
            "A declined trial counts as no weighting, and a diverged one gives its task -1."
            + " A blow-up is such a task, or one that was clipped to -1." * blow_ups,
            tuning,
            "°: designed on such tasks.",
        ]

    def time_note(self) -> str:
        machines = "; ".join(self.standing.processors)
        return "Seconds are a fit's mean time on one core." + f" The shipped ones are of: {machines}." * bool(machines)

    def warnings(self) -> list[str]:
        """Say which rows are unranked, and which are of code that has changed since."""
        rows = {name: self.standing.rows[name] for name in self.names}
        unranked = [f"{self.names[name]} ({failures(row)})" for name, row in rows.items() if not row.settled.all()]
        stale = code_warnings({path: x for row in rows.values() for path, x in row.listing.code.items()})
        return [f"Unranked, since trials have no result: {'; '.join(unranked)}."] * bool(unranked) + stale

    def summaries(self) -> list[str]:
        """Describe each of the user's best rows: its rank, its weakest kinds and its nearest rivals."""
        own = [name for name in self.standing.rows if name in self.names and self.standing.rows[name].is_own]
        return [" ".join(self._summary(name)) for name in own[:_MOST_SUMMARIES]]

    def _summary(self, name: str) -> Iterator[str]:
        standing, peers = self.standing, self.standing.peers(name)
        if name not in peers:
            scores = {kind: standing.score(name, scope) for scope, kind in enumerate(standing.contest.kinds)}
            whole = ", ".join(f"{score:z.2f} on {kind}" for kind, score in scores.items() if not isnan(score))
            yield f"{self.names[name]} is unranked."
            if whole:
                yield f"On the kinds that it has finished, it scores {whole}."
            return
        sort = "composite" if standing.rows[name].listing.composite else "single"
        score = estimate(standing.intervals[name][ALL])
        yield f"{self.names[name]} ranks {standing.rank(name)} of {len(peers)} {sort} methods, with a score of {score}."
        if standing.tuned and standing.rows[name].listing.budget == 1:
            yield "It is not tuned."
        ranks = {
            kind: (standing.rank(name, x), standing.score(name, x)) for x, kind in enumerate(standing.contest.kinds)
        }
        weakest = sorted(ranks, key=lambda kind: (-ranks[kind][0], ranks[kind][1]))[:2]
        yield "It is weakest on " + " and ".join(f"{x} (rank {ranks[x][0]}, {ranks[x][1]:z.2f})" for x in weakest) + "."
        place = peers.index(name)
        for rival in peers[max(place - 1, 0) : place] + peers[place + 1 : place + 2]:
            pair = standing.against(rival)[name]
            wins, ties, losses = pair.record()
            yield (
                f"Against {self.called(rival)} it gains {estimate(pair.gains[ALL], '+')}: "
                f"it wins {wins}, ties {ties} and loses {losses} of the tasks."
            )


def estimate(figures: Sequence[float], sign: str = "") -> str:
    """Write a value with its interval. A gain has a ``sign``, and a third decimal since its interval is narrower."""
    value, low, high = (f"{x:{sign}z.{2 + bool(sign)}f}" for x in figures)
    return f"{value} ({low.lstrip('+')}, {high.lstrip('+')})"


def failures(row: RowTrials) -> str:
    """Count the trials that have no error of their own, by cause."""
    counts = {status or "not run": row.count(status) for status in (*FAILED, "")}
    return ", ".join(f"{count} {status}" for status, count in counts.items() if count)
