"""A standing as one user asked to see it, and the sentences that every output gives with it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import isnan
from typing import Any

import pandas as pd

from dre_bench.bench.harness.description import Row
from dre_bench.bench.reports.captions import REPORTED_MARK, REPORTED_NOTE, UNTUNED_MARK, stamp
from dre_bench.bench.reports.statistics import LEAST_TRIALS
from dre_bench.bench.results.names import Choice, choose_rows
from dre_bench.bench.results.results import Results
from dre_bench.bench.results.row_trials import NOT_RUN
from dre_bench.bench.standing.standing import ALL, NO_FAMILY, Standing
from dre_bench.protocol import FAILED, InputError

_MOST_SUMMARIES = 5
_PAIRED_COLUMNS = ["gain", "gain_low", "gain_high", "wins", "ties", "losses"]


@dataclass(frozen=True)
class View:
    standing: Standing
    shown: list[str]  # labels, in order
    rival: str | None = None

    @classmethod
    def of(cls, results: Results, rows: Choice = (), versus: str | None = None, *, tuned: bool = False) -> "View":
        """Rank the rows that the results show and any others that are named, and show the chosen ones."""
        chosen = choose_rows(results, rows, versus)
        everyone = dict.fromkeys([*results.rows, *filter(None, [chosen.rival])]) | chosen.names
        standing = Standing(results.showing(everyone), tuned=tuned)
        if chosen.rival and chosen.rival not in standing.ranked:
            outcomes = standing.outcomes.get(chosen.rival)
            reason = f"it is unranked: {outcomes.failures()}" if outcomes else "it is the end of the scale"
            raise InputError(f"{versus} cannot be the rival, since {reason}.")
        shown = [label for label in chosen.names if label in standing.outcomes] if rows else standing.order
        if not shown:
            raise InputError("The standing has no row to show: truth is the end of its scale, and not a row.")
        return cls(standing, shown, chosen.rival)

    @property
    def ranked(self) -> list[str]:
        """The rows that are shown and have a score."""
        return [label for label in self.shown if self.standing.is_ranked(label)]

    @property
    def title(self) -> str:
        run = self.standing.run
        opening = "Tuned standing" if self.standing.tuned else "Standing"
        suite = run.name if self.standing.is_whole else f"part of {run.name}"
        return f"{opening} on {suite}, edition {run.edition}" if run.edition else f"{opening} on {suite}"

    @property
    def stamp(self) -> str:
        return stamp(self.standing.run)

    @property
    def kinds(self) -> dict[str, str]:
        """The kinds that get a column. A single one would only repeat the score."""
        return self.standing.kinds if len(self.standing.kinds) > 1 else {}

    @property
    def kind_scopes(self) -> list[int]:
        return list(range(len(self.kinds)))

    @property
    def aspect_scopes(self) -> list[int]:
        return list(range(len(self.standing.kinds), len(self.standing.scope_names)))

    def row(self, label: str) -> Row:
        return self.standing.results.rows[label]

    def is_reported(self, label: str) -> bool:
        return self.standing.results.found[label].is_reported

    def called(self, label: str) -> str:
        """Return a row's name with its marks."""
        row = self.row(label)
        name = row.title
        if self._labels_by_title.get(name, label) != label:  # the user gave its name to another row
            name += " (the original)"
        if self.standing.tuned and row.budget == 1:
            name += UNTUNED_MARK
        if self.is_reported(label):
            name += REPORTED_MARK
        return name

    @cached_property
    def _labels_by_title(self) -> dict[str, str]:
        return {self.row(label).title: label for label in self.shown}

    def frame(self) -> pd.DataFrame:
        """Return the public table, with a line for each row."""
        titles = pd.Index([self.row(label).title for label in self.shown], name="method")
        frame = pd.DataFrame(list(map(self._line, self.shown)), titles)
        if any(map(self.is_reported, self.shown)):
            frame["reported"] = list(map(self.is_reported, self.shown))
        if self.rival:
            pairs = self.standing.against(self.rival, self.ranked or [self.rival])
            lines = {self.row(x).title: [*pairs[x].gains[ALL], *pairs[x].record()] for x in self.ranked}
            frame = frame.join(pd.DataFrame(list(lines.values()), list(lines), _PAIRED_COLUMNS))
        run = self.standing.run
        frame.attrs = {"edition": run.edition, "version": run.version, "seed": run.seed}
        return frame

    def _line(self, label: str) -> dict[str, Any]:
        standing = self.standing
        outcomes = standing.outcomes[label]
        score, low, high = standing.intervals[label][ALL]
        line: dict[str, Any] = {"score": score, "low": low, "high": high, "seconds": standing.seconds(label)}
        for scope, name in enumerate(standing.scope_names):
            line[name] = standing.score(label, scope)
        line["mean_rank"] = standing.mean_rank(label)
        line["family"] = standing.family(label)
        line["predict_seconds"] = standing.predict_seconds(label)
        line["failed"] = outcomes.tally(*FAILED)
        line["blow_ups"] = standing.blow_ups(label)
        line["not_run"] = outcomes.tally(NOT_RUN)
        line["composite"] = standing.is_composite(label)
        if standing.tuned:
            line["tuned"] = self.row(label).budget > 1
        return line

    def method_notes(self, *, explains_blow_ups: bool = True) -> Iterator[str]:
        """Say how the scores were computed."""
        standing = self.standing
        yield (
            "A score is the share of the way from no weighting's error (0) to the true ratio's (1), clipped to [-1, 1] "
            f"on each of {len(standing.tasks)} tasks, and averaged within and then over kinds. The 95% intervals "
            f"resample tasks and their {standing.run.trials} trials."
        )
        yield f"Mean ranks are among {len(standing.ranked)} rows."
        failures = "A declined trial counts as no weighting, and a diverged one gives its task -1."
        yield f"{failures} A blow-up is such a task, or one that was clipped to -1." if explains_blow_ups else failures
        if standing.run.trials < LEAST_TRIALS:
            yield f"With under {LEAST_TRIALS} trials, no task can be won or lost."
        if standing.tuned:
            budget = max((self.row(label).budget for label in self.ranked), default=1)
            yield f"Tuned rows tried up to {budget} settings. {UNTUNED_MARK}: not tuned."
        else:
            yield "Rows are not tuned, unless their names say so."
        yield "°: designed on such tasks."
        if any(map(self.is_reported, self._mentioned)):
            yield REPORTED_NOTE

    def aspect_notes(self) -> Iterator[str]:
        for aspect, kinds in self.standing.aspects.items():
            yield f"{aspect.capitalize()} is the mean over {', '.join(kinds)}."

    def time_note(self) -> str:
        """Say what the seconds are, and which processors the shipped ones are of."""
        results = self.standing.results
        shipped = [label for label in self._mentioned if results.found[label].is_shipped]
        origins = results.showing(dict.fromkeys(shipped)).provenance(computed=False)
        processors = sorted({origin.get("processor", "") for origin in origins} - {""})
        note = "Seconds are a fit's mean time on one core."
        return f"{note} The shipped ones are of: {'; '.join(processors)}." if processors else note

    @property
    def _mentioned(self) -> list[str]:
        return [*self.shown, *filter(None, [self.rival])]

    def warnings(self) -> list[str]:
        """Say which tasks are left out, which rows are unranked, and which are of code that has changed since."""
        sentences = list(self.standing.notes)
        unranked = [
            f"{self.row(label).title} ({self.standing.outcomes[label].failures()})"
            for label in self.shown
            if not self.standing.is_ranked(label)
        ]
        if unranked:
            sentences.append(f"Unranked, since trials have no result: {'; '.join(unranked)}.")
        return [*sentences, *self.standing.results.showing(dict.fromkeys(self._mentioned)).warnings]

    @property
    def summarized(self) -> list[str]:
        """The user's best rows."""
        shown = set(self.shown)
        own = [label for label in self.standing.order if label in shown and self.row(label).is_own]
        return own[:_MOST_SUMMARIES]

    def summaries(self) -> list[str]:
        """Describe each of the user's best rows: its rank, its weakest kinds, and its nearest rivals."""
        return [" ".join([*self.on_place(label), *self._on_neighbours(label)]) for label in self.summarized]

    def on_place(self, label: str, scope: int = ALL) -> Iterator[str]:
        """Say where a row stands, on all tasks or on one kind."""
        standing = self.standing
        peers = standing.peers(label)
        if label not in peers:
            yield from self._on_unranked(label, scope)
            return
        yield self._on_rank(label, peers, scope)
        if self.is_reported(label):
            yield "That is as its author reports it."
        if standing.tuned and self.row(label).budget == 1:
            yield "It is not tuned."
        if scope == ALL and any(standing.rank(label, kind) > 1 for kind in self.kind_scopes):
            yield self._on_weakest_kinds(label)
        yield from self._on_family(label, scope)

    def neighbours(self, label: str, scope: int = ALL) -> list[str]:
        """Return the peers just above and below a row. An unranked row has none."""
        peers = self.standing.peers(label)
        if label not in peers:
            return []
        if scope != ALL:
            peers.sort(key=lambda peer: -round(self.standing.score(peer, scope), 6))
        place = peers.index(label)
        return peers[max(place - 1, 0) : place] + peers[place + 1 : place + 2]

    def _on_unranked(self, label: str, scope: int) -> Iterator[str]:
        standing = self.standing
        yield f"{self.row(label).title} is unranked."
        scopes = range(len(standing.kinds)) if scope == ALL else [scope]
        scores = {standing.scope_names[own]: standing.score(label, own) for own in scopes}
        whole = [f"{score:z.2f} on {kind}" for kind, score in scores.items() if not isnan(score)]
        if whole and scope == ALL:
            yield f"On the kinds that it has finished, it scores {', '.join(whole)}."
        elif whole:
            yield f"It scores {whole[0]}, which it has finished."

    def _on_family(self, label: str, scope: int) -> Iterator[str]:
        """Compare a row with the best of its family that is not the user's own, which is the fairest rival."""
        standing = self.standing
        family = standing.family(label)
        relatives = [x for x in standing.peers(label) if standing.family(x) == family and not self.row(x).is_own]
        if relatives and family != NO_FAMILY:
            rival = max(relatives, key=lambda relative: round(standing.score(relative, scope), 6))
            gain = gain_text(standing.against(rival, [label])[label].gains[scope])
            yield f"In its family, {family}, the best rival is {self.called(rival)}, over which it gains {gain}."

    def _on_neighbours(self, label: str) -> Iterator[str]:
        for rival in self.neighbours(label):
            pair = self.standing.against(rival, [label])[label]
            wins, ties, losses = pair.record()
            yield (
                f"Against {self.called(rival)} it gains {gain_text(pair.gains[ALL])}: "
                f"it wins {wins} of the tasks, loses {losses}, and shows no clear difference on {ties}."
            )

    def _on_rank(self, label: str, peers: Sequence[str], scope: int) -> str:
        title = self.row(label).title
        score = score_text(self.standing.intervals[label][scope])
        where = "" if scope == ALL else f" on {self.standing.scope_names[scope]}"
        if len(peers) == 1:
            return f"{title} has a score of {score}{where}."
        among = f"{len(peers)} {'composite' if self.row(label).composite else 'single'} methods"
        if not set(self.shown).issuperset(peers):
            among = f"the {among} in the whole standing"
        return f"{title} ranks {self.standing.rank(label, scope)} of {among}{where}, with a score of {score}."

    def _on_weakest_kinds(self, label: str) -> str:
        standing = self.standing
        facts = [(kind, standing.rank(label, x), standing.score(label, x)) for x, kind in enumerate(standing.kinds)]
        worst_first = sorted(facts, key=lambda fact: (-fact[1], fact[2]))
        kinds = " and ".join(f"{kind} (rank {rank}, {score:z.2f})" for kind, rank, score in worst_first[:2])
        return f"By rank, it is weakest on {kinds}."


def score_text(figures: Sequence[float]) -> str:
    """Write a score with its interval."""
    value, low, high = figures
    return f"{value:z.2f} ({low:z.2f}, {high:z.2f})"


def gain_text(figures: Sequence[float]) -> str:
    """Write a gain with its interval, which is narrow enough for a third decimal. What rounds to 0 has no sign."""
    value, low, high = figures
    sign = "+" if round(value, 3) > 0 else ""
    return f"{sign}{value:z.3f} ({low:z.3f}, {high:z.3f})"
