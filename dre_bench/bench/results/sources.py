"""The three places that results come from: a folder, an exported file, and the package."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from dre_bench.bench.harness.description import Row, Run, ScoredTrial, Scores
from dre_bench.bench.harness.history import read_earlier, read_latest
from dre_bench.bench.harness.shipped import SHIPPED_SEED, read_shipped
from dre_bench.bench.harness.staleness import inputs_of
from dre_bench.bench.harness.store import Batch, Record, Store
from dre_bench.bench.results.archive import read_archive
from dre_bench.protocol import FLOOR, RETRIED, TRUTH, Array

# The devices of the trials that were not computed in a folder.
SHIPPED = "shipped"
REPORTED = "reported"


class Trial(NamedTuple):
    """One row's fit to one draw of a task, with its scores."""

    fit: Record
    scores: Mapping[str, Record]  # by the metric's key. A fit that failed stands for every score
    provenance: Sequence[Mapping[str, str]]
    store: Store | None = None  # which has its predictions
    batch: str = ""  # the id of its file there, which begins with the time
    ratios: str | None = None  # a few of them, if it is shipped

    @property
    def extent(self) -> int:
        """The number of its stages that no run would try again."""
        return sum(record.status not in RETRIED for record in (self.fit, *self.scores.values()))


def fullest(trials: Iterable[Trial | None]) -> Trial | None:
    """Return the most complete trial, so that a failure hides no result. Of equals, take the newest computed one."""
    found = [trial for trial in trials if trial]
    return found[0] if len(found) == 1 else max(found, key=lambda trial: (trial.extent, trial.batch), default=None)


@dataclass(frozen=True, eq=False)
class Source:
    path: Path
    kind: Literal["folder", "export", "shipped"]
    runs: Sequence[Run]  # the newest first
    scores: Sequence[Scores]
    store: Store | None = None

    @property
    def name(self) -> str:
        """What sets its rows apart from namesakes."""
        return self.path.resolve().name

    @property
    def description(self) -> str:
        return "the shipped scores" if self.kind == "shipped" else str(self.path)

    def runs_like(self, frame: Run) -> list[Run]:
        return [run for run in self.runs if (run.suite, run.seed) == (frame.suite, frame.seed)]

    def trial(self, cell: str, number: int, metrics: Collection[str]) -> Trial | None:
        """Return a trial with those of these scores that it has."""
        found = [self._stored(cell, number, metrics)]
        for scores in self._scores_by_cell.get(cell, ()):
            if scored := scores.trials[cell].get(str(number)):
                found.append(self._scored(scored, number, metrics, scores))
        return fullest(found)

    def signature(self, cell: str) -> Array | None:
        """Return the signature of the samples of a cell's first trial."""
        stored = self.store.signature(cell, 0) if self.store else None
        if stored is not None:
            return stored
        return next((np.array(scores.rows[cell]) for scores in self.scores if cell in scores.rows), None)

    def drawn(self, cell: str) -> str:
        """Return the digest of what a plug-in dataset drew for a cell's first trial, if it is known."""
        trial = self.trial(cell, 0, metrics=())
        return trial.fit.drawn if trial else ""

    def batches(self, row: Row) -> list[Batch]:
        return [batch for cell in row.cells.values() for batch in self._batches_by_cell.get(cell.key, ())]

    def inputs(self, row: Row) -> dict[str, str]:
        """Return a digest of each of the user's files that a row's fits and scores read."""
        return row.inputs | {name: state.digest for _, name, state in inputs_of(self.batches(row))}

    def without(self, cells: Collection[str]) -> "Source":
        """Return the source without the scored trials of these cells."""
        kept = []
        for scores in self.scores:
            trials = {key: own for key, own in scores.trials.items() if key not in cells}
            kept.append(scores.but(trials=trials, rows={key: scores.rows[key] for key in trials}))
        return replace(self, scores=kept)

    @cached_property
    def _scores_by_cell(self) -> dict[str, list[Scores]]:
        by_cell: dict[str, list[Scores]] = {}
        for scores in self.scores:
            for cell in scores.trials:
                by_cell.setdefault(cell, []).append(scores)
        return by_cell

    @cached_property
    def _batches_by_cell(self) -> dict[str, list[Batch]]:
        by_cell: dict[str, list[Batch]] = {}
        for batch in self.store.current_batches() if self.store else ():
            by_cell.setdefault(batch.cell, []).append(batch)
        return by_cell

    def _stored(self, cell: str, number: int, metrics: Collection[str]) -> Trial | None:
        if self.store is None or (fit := self.store.find(cell, number)) is None:
            return None
        scores = dict.fromkeys(metrics, fit)
        if fit.status == "ok":
            scores = {key: score for key in metrics if (score := self.store.find(cell, number, key))}
        batch = self.store.batch_of(cell, number)
        return Trial(fit, scores, [batch.provenance], store=self.store, batch=batch.id)

    def _scored(self, scored: ScoredTrial, number: int, metrics: Collection[str], origin: Scores) -> Trial:
        device = REPORTED if self.kind == "export" else SHIPPED
        fit = replace(scored.fit, trial=number, device=device, value=None)
        scores = dict.fromkeys(metrics, fit)
        if fit.status == "ok":
            known = {key: Record(number, key, value=value) for key, value in scored.scores.items()}
            scores = {key: record for key, record in (scored.failed_scores | known).items() if key in metrics}
        return Trial(fit, scores, origin.provenance, ratios=None if self.kind == "export" else scored.ratios)


def open_source(path: Path, *, with_earlier_runs: bool = True, seed: int | None = None) -> Source:
    """Open a folder of results or an exported file. ``seed`` is one that will be asked for."""
    if path.is_file() or (path.suffix.lower() == ".zip" and not path.is_dir()):
        archive = read_archive(path)
        return Source(path, "export", [archive.run], [archive.scores])
    latest = read_latest(path)
    earlier = read_earlier(path, latest, [] if seed is None else [seed]) if with_earlier_runs else []
    return folder_source([latest, *earlier], Store(path, latest.early_keys))


def folder_source(runs: Sequence[Run], store: Store) -> Source:
    return Source(store.folder, "folder", runs, [run.shipped for run in runs], store)


def shipped_source(frame: Run) -> Source:
    """Return the package's rows for a suite with an edition. A changed suite gets only the two ends of the scale."""
    parts = [read_shipped(name) for name in (frame.suite, f"{frame.suite}-tuned")]
    rows = [row for part in parts for row in part.roster]
    if frame.is_changed:
        rows = [row for row in rows if row.title in (FLOOR, TRUTH)]
    if frame.seed != SHIPPED_SEED:  # the rows keep their names, and are not the user's own
        rows = [row.but(cells={}) for row in rows]
        parts = []
    return Source(Path(SHIPPED), "shipped", [frame.but(rows=rows, tasks=[])], parts)
