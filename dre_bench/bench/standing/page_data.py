"""What the page's script is given. Every score is computed and written here, and the script arranges them.

A cell is a list: the number that it is sorted by, its text and, if it has an interval, the two ends.
"""

from functools import cached_property
from math import isnan
from typing import Any

import numpy as np

from dre_bench.bench.reports.comparison import LOSS, NO_DIFFERENCE, WIN
from dre_bench.bench.reports.entries import number, seconds_text
from dre_bench.bench.reports.machines import machines_note
from dre_bench.bench.reports.statistics import quiet
from dre_bench.bench.standing.score_table import GROUPS
from dre_bench.bench.standing.standing import ALL, Comparison
from dre_bench.bench.standing.view import View, gain_text, score_text
from dre_bench.protocol import FAILED, Array

DESIGNED_MARK = "°"
_UNRANKED = "Unranked"
# All pairs would grow with the square of the rows. So up to 60 rows are all rivals, and more rows have fewer.
_MOST_PAIRS = 3600
_FEWEST_RIVALS = 12
_MOST_NAMED = 6  # in one sentence
_LETTERS = {WIN: "w", NO_DIFFERENCE: "n", LOSS: "l"}

Cell = list[float | str | None]
_NO_VALUE: Cell = [None, "n/a"]


class PageData:
    """The rows that are shown and the rival, best first, with their scores, comparisons and summaries."""

    def __init__(self, view: View) -> None:
        self.view = view
        self.standing = view.standing
        wanted = {*view.shown, view.rival}
        self.labels = [label for label in self.standing.order if label in wanted]
        self.ranked = [label for label in self.standing.ranked if label in wanted]
        self.scopes = [*view.kind_scopes, *view.aspect_scopes, ALL]
        self._neighbour_pairs: dict[tuple[str, str], dict[str, Any]] = {}

    @cached_property
    def rivals(self) -> list[str]:
        """The rows on offer as rivals: the one that was asked for, and then the user's and the others' best in turn."""
        count = max(_FEWEST_RIVALS, _MOST_PAIRS // max(len(self.ranked), 1))
        own = [label for label in self.ranked if self.view.row(label).is_own]
        others = [label for label in self.ranked if not self.view.row(label).is_own]
        places = {label: place for group in (own, others) for place, label in enumerate(group)}
        by_claim = sorted(self.ranked, key=lambda label: (label != self.view.rival, places[label]))
        chosen = set(by_claim[:count])
        return [label for label in self.ranked if label in chosen]

    def for_script(self) -> dict[str, Any]:
        """Return everything as plain values. A rival's pairs are in the order of the ranked rows, which come first."""
        view = self.view
        return {
            "scopes": [self.standing.scope_names[scope] for scope in self.scopes if scope != ALL],
            "aspects": list(self.standing.aspects),
            "tasks": [self._task(column) for column in range(len(self.standing.tasks))],
            "groups": [*GROUPS.values(), _UNRANKED],
            "rows": [self._row(label) for label in self.labels],
            "rival": view.called(view.rival) if view.rival else "",
            "pairs": [[view.called(rival), self._pairs_with(rival)] for rival in self.rivals],
            "summaries": [self._summary(label) for label in view.summarized],
        }

    def _task(self, column: int) -> dict[str, Any]:
        standing = self.standing
        return {
            "scopes": [place for place, scope in enumerate(self.scopes) if standing.scopes[scope][column]],
            "better": standing.run.error_of(standing.tasks[column]).better,
        }

    def _row(self, label: str) -> dict[str, Any]:
        failed = np.isin(self.standing.outcomes[label].statuses, FAILED).sum(axis=1)
        return {
            "name": self.view.called(label),
            "family": self.standing.family(label),
            "isOwn": self.view.row(label).is_own,
            "group": GROUPS[self.standing.is_composite(label)] if self.standing.is_ranked(label) else _UNRANKED,
            "scopes": [self._on_scope(label, scope, failed) for scope in self.scopes],
            "tasks": self._on_tasks(label, failed),
        }

    def _on_scope(self, label: str, scope: int, failed: np.ndarray) -> dict[str, Cell]:
        standing = self.standing
        figures = standing.intervals[label][scope]
        score = standing.score(label, scope)
        seconds = standing.seconds(label, scope)
        predict_seconds = standing.predict_seconds(label, scope)
        mean_rank = standing.mean_rank(label, scope)
        mark = DESIGNED_MARK if standing.is_designed(label, scope) else ""
        return {
            "rank": _count(standing.rank(label, scope)) if standing.is_ranked(label) else _NO_VALUE,
            "score": _estimate(figures, score_text(figures.tolist()) + mark),
            "brief": _cell(score, f"{score:z.2f}{mark}"),
            "meanRank": _cell(mean_rank, f"{mean_rank:.1f}"),
            "seconds": _cell(seconds, seconds_text(seconds)),
            "predictSeconds": _cell(predict_seconds, seconds_text(predict_seconds)),
            "failed": _count(failed[standing.scopes[scope]].sum()),
            "blowUps": _count(standing.blow_ups(label, scope)),
        }

    def _on_tasks(self, label: str, failed: np.ndarray) -> dict[str, list[Cell]]:
        outcomes = self.standing.outcomes[label]
        scores = self.standing.scores[label].tasks.clip(-1, 1)
        with quiet():
            means = np.nanmean(outcomes.values, axis=1)
            spreads = np.nanstd(outcomes.values, axis=1, ddof=1)
            times = np.nanmean(outcomes.seconds, axis=1)
        return {
            "score": [_cell(score, f"{score:z.2f}") for score in scores],
            "error": [_error(mean, spread) for mean, spread in zip(means, spreads, strict=True)],
            "seconds": [_cell(seconds, seconds_text(seconds)) for seconds in times],
            "failed": [_count(count) for count in failed],
        }

    def _pairs_with(self, rival: str) -> list[dict[str, Any]]:
        comparisons = self.standing.against(rival, self.ranked)
        return [self._pair(comparisons[label]) for label in self.ranked]

    def _pair(self, comparison: Comparison) -> dict[str, Any]:
        """Return a row's gains over a rival, with a letter for the verdict on each scope and on each task."""
        gains = [comparison.gains[scope] for scope in self.scopes]
        on_scopes = [self._verdict(gain, scope) for gain, scope in zip(gains, self.scopes, strict=True)]
        return {
            "gains": [_estimate(gain, gain_text(gain.tolist())) for gain in gains],
            "scopes": "".join(_LETTERS[verdict] for verdict in on_scopes),
            "tasks": "".join(_LETTERS.get(verdict, _LETTERS[NO_DIFFERENCE]) for verdict in comparison.verdicts),
        }

    def _verdict(self, gain: Array, scope: int) -> int:
        """Judge a gain by its interval as that is written, so that rounding errors win nothing."""
        _, low, high = gain.tolist()
        if self.standing.run.trials == 1 and self.standing.scopes[scope].sum() == 1:  # there is nothing to resample
            return NO_DIFFERENCE
        if round(low, 3) > 0:
            return WIN
        return LOSS if round(high, 3) < 0 else NO_DIFFERENCE

    def _summary(self, label: str) -> dict[str, Any]:
        """Return what is said of one of the user's rows on each scope. The script adds the chosen rival."""
        on_scopes = [
            {
                "place": " ".join(self.view.on_place(label, scope)),
                "neighbours": self._neighbours(label, scope),
                "cost": self._on_cost(label, scope),
            }
            for scope in self.scopes
        ]
        return {"row": self.labels.index(label), "scopes": on_scopes}

    def _neighbours(self, label: str, scope: int) -> list[tuple[str, dict[str, Any]]]:
        """Compare a row with those just above and below it, which stand in while no rival is chosen."""
        found = []
        for rival in self.view.neighbours(label, scope):
            if (label, rival) not in self._neighbour_pairs:
                comparison = self.standing.against(rival, [label])[label]
                self._neighbour_pairs[label, rival] = self._pair(comparison)
            found.append((self.view.called(rival), self._neighbour_pairs[label, rival]))
        return found

    def _on_cost(self, label: str, scope: int) -> str:
        """Name the rows that have both a higher score and a shorter time, the best first."""
        standing = self.standing
        seconds = standing.seconds(label, scope)
        if not standing.is_ranked(label) or isnan(seconds) or len(self.ranked) == 1:
            return ""
        ahead = [other for other in self.ranked if standing.is_ahead(other, label, scope)]
        cheaper = [other for other in ahead if standing.seconds(other, scope) < seconds]
        cheaper.sort(key=lambda other: -standing.score(other, scope))
        opening = f"Its mean time is {seconds_text(seconds)} s."
        if cheaper:
            names = ", ".join(self._with_score_and_time(other, scope) for other in cheaper[:_MOST_NAMED])
            if len(cheaper) > _MOST_NAMED:
                names += f", and {len(cheaper) - _MOST_NAMED} more"
            sentences = f"{opening} Both better and cheaper: {names}."
        else:
            sentences = f"{opening} No row on this page is both better and cheaper."
        if ahead and self._has_several_machines:
            sentences += " But the times are from different machines."
        return sentences

    @cached_property
    def _has_several_machines(self) -> bool:
        return bool(machines_note(self.standing.results, self.ranked))

    def _with_score_and_time(self, label: str, scope: int) -> str:
        score = self.standing.score(label, scope)
        seconds = self.standing.seconds(label, scope)
        return f"{self.view.called(label)} ({score:z.2f} in {seconds_text(seconds)} s)"


def _cell(value: float, text: str) -> Cell:
    if isnan(value):
        return _NO_VALUE
    finite = min(max(value, -1e300), 1e300)
    return [float(f"{finite:.5g}"), text]


def _count(count: int) -> Cell:
    return [int(count), str(count)]


def _estimate(figures: Array, text: str) -> Cell:
    value, low, high = figures.tolist()
    if isnan(value):
        return _NO_VALUE
    return [round(value, 5), text, round(low, 3), round(high, 3)]


def _error(mean: float, spread: float) -> Cell:
    text = number(mean)
    if not isnan(spread):
        text += f" ({number(spread, digits=2)})"
    return _cell(mean, text)
