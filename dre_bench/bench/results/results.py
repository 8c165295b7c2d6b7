"""The object that every view shows: a run's description, with the trials of its rows."""

import json
import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, fields, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from dre_bench.bench.harness.description import Row, Run
from dre_bench.bench.harness.labels import task_names
from dre_bench.bench.harness.shipped import decoded_ratios
from dre_bench.bench.harness.staleness import changed_inputs
from dre_bench.bench.harness.store import Arrays, Record, Store
from dre_bench.bench.results.row_trials import RowTrials
from dre_bench.bench.results.sources import Trial
from dre_bench.plugins.digests import content_hash
from dre_bench.protocol import TRUTH, Array, Sides

_log = logging.getLogger(__name__)
_SCORE_COLUMNS = ["method", "column", "trial", "metric", "value", "status", "cause"]
_FIT_FIELDS = [field.name for field in fields(Record) if field.name not in ("stage", "cause", "value", "drawn", "fit")]


class CellTrials(NamedTuple):
    """One row's trials on one task."""

    row: Row
    column: int  # the task's position
    key: str
    trials: Sequence[Trial | None]

    def few_ratios(self) -> Array | None:
        """Return the first trial's log ratios on the test rows that figures show, whether computed or shipped."""
        first = self.trials[0]
        if first and first.store:
            return first.store.few_ratios(self.key)
        return decoded_ratios(first.ratios) if first and first.ratios else None

    def few_truths(self) -> Arrays:
        first = self.trials[0]
        return first.store.few_truths(self.key) if first and first.store else {}

    def log_ratios(self) -> list[Sides]:
        """Return the predictions of the trials that were computed in a folder."""
        return [sides for store, numbers in self._stored().items() for sides in store.log_ratios(self.key, numbers)]

    def histories(self, series: str) -> list[Array]:
        return [x for store, numbers in self._stored().items() for x in store.histories(self.key, numbers, series)]

    def _stored(self) -> dict[Store, list[int]]:
        by_store = defaultdict(list)
        for number, trial in enumerate(self.trials):
            if trial and trial.store:
                by_store[trial.store].append(number)
        return by_store


@dataclass(frozen=True)
class Results:
    run: Run  # its rows are those that are shown
    found: Mapping[str, RowTrials]  # every row that can be named, by label
    floor: str | None  # the label of `constant`, if it was among the rows at first
    notes: Sequence[str] = ()  # on the sources

    @cached_property
    def rows(self) -> dict[str, Row]:
        """The rows that are shown, by label."""
        return {row.label: row for row in self.run.rows}

    @cached_property
    def truths(self) -> list[str]:
        """The rows that hold the exact ratio. They are shown for scale, and compete with no method."""
        return [label for label, row in self.rows.items() if row.method == TRUTH and not row.is_plug_in]

    @property
    def has_rivals(self) -> bool:
        """Whether the rows that are shown have anything to be compared with."""
        return len(self.rows) - len(self.truths) > 1

    def end(self, method: str) -> RowTrials | None:
        """Return the row of ``constant`` or ``truth``, whether it is shown or not. A stranger's is the last choice."""
        rows = [x for x in self.found.values() if x.row.method == method and not x.row.is_plug_in and x.has_trials]
        return max(rows, key=lambda row: (not row.is_reported, row.errors.settled.sum()), default=None)

    def showing(self, names: Mapping[str, str | None]) -> "Results":
        """Return the results with these rows shown, in this order, and with any new titles."""
        rows = [self.rows.get(label) or self.found[label].row for label in names]
        titled = [row.but(title=names[row.label] or row.title) for row in rows]
        return replace(self, run=self.run.but(rows=titled))

    def cells(self) -> Iterator[CellTrials]:
        """Yield the cells that are shown, task by task."""
        for column, row, cell in self.run.cells():
            yield CellTrials(row, column, cell.key, self.found[row.label].trials[column])

    def cell_title(self, cell: CellTrials) -> str:
        if len(self.run.tasks) == 1:
            return cell.row.title
        return f"{cell.row.title}, {self.run.tasks[cell.column].label}"

    @cached_property
    def scores(self) -> pd.DataFrame:
        """A line for each score. ``column`` is the task's position."""
        lines = []
        for cell in self.cells():
            task = self.run.tasks[cell.column]
            keys = {metric.name: self.run.metric_on(task, metric).key for metric in self.run.metrics}
            for number, trial in enumerate(cell.trials):
                for name, key in keys.items():
                    if trial and (score := trial.scores.get(key)):
                        lines.append(
                            (cell.row.label, cell.column, number, name, score.value, score.status, score.cause)
                        )
        return pd.DataFrame(lines, columns=_SCORE_COLUMNS).astype({"value": float, "column": int, "trial": int})

    @cached_property
    def fits(self) -> pd.DataFrame:
        """A line for each fit, with the fields of its record."""
        lines = []
        for cell in self.cells():
            for trial in filter(None, cell.trials):
                values = vars(trial.fit) | {"details": json.dumps(trial.fit.details)}
                lines.append((cell.row.label, cell.column, *(values[name] for name in _FIT_FIELDS)))
        frame = pd.DataFrame(lines, columns=["method", "column", *_FIT_FIELDS])
        return frame.astype({"seconds": float, "predict_seconds": float, "column": int})

    def provenance(self, *, computed: bool) -> list[Mapping[str, str]]:
        """Return what made the trials that were computed in a folder, or else the others."""
        trials = (trial for cell in self.cells() for trial in cell.trials if trial)
        origins = {id(origin): origin for x in trials if bool(x.store) == computed for origin in x.provenance}
        return list({json.dumps(origin): origin for origin in origins.values()}.values())

    def trials(self) -> pd.DataFrame:
        """Return the public table, which is trials.csv."""
        columns = ["method", "dataset", "trial", "metric", "value", "status"]
        frame = self.with_tasks(self.scores.drop(columns="cause"))
        return frame[columns + [name for name in frame if name not in columns]]

    def with_tasks(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Replace ``column`` with the dataset's name and parameters, and add the swept parameters and ``task``."""
        swept = _parameters([row.swept for row in self.run.rows], list(self.rows))
        datasets = _parameters([{"dataset": task.name, **task.params} for task in self.run.tasks])
        frame = frame.join(_beside(frame, swept), on="method")
        frame = frame.join(_beside(frame, datasets), on="column")
        heading = "task_label" if "task" in frame else "task"  # a parameter of that name had the column first
        names = dict(enumerate(task_names(self.run)))
        return frame.assign(**{heading: frame["column"].map(names)}).drop(columns="column")

    @cached_property
    def warnings(self) -> list[str]:
        """The notes on the sources, and a sentence for each of the user's files that has changed since its run."""
        sentences = list(self.notes)
        for path, names in self._changed_files().items():
            whose = ", ".join(dict.fromkeys(names))
            sentences.append(
                f"{_short(path)} has changed since this run, so the scores of {whose} are of the old version."
            )
        return sentences

    def warn(self) -> None:
        for warning in self.warnings:
            _log.warning("%s", warning)

    def _changed_files(self) -> dict[str, list[str]]:
        """Return the rows or tasks that rest on each changed file. An exported file's paths mean nothing here."""
        own = [x for x in self.run.rows if any(source.kind == "folder" for source in self.found[x.label].sources)]
        code = [(row.title, row.code) for row in own]
        for task in self.run.tasks if own else ():
            metrics = [self.run.metric_on(task, metric) for metric in self.run.metrics]
            code += [(f"the task {task.label}", task.code), *((f"the metric {x.name}", x.code) for x in metrics)]
        changed = defaultdict(list)
        present = cache(_present_hash)
        for name, files in code:
            for path, digest in files.items():
                if present(path) not in (None, digest):
                    changed[path].append(name)
        batches = [batch for row in own for source in self.found[row.label].sources for batch in source.batches(row)]
        for file, cells in changed_inputs(batches).items():
            changed[str(file)] += [row.title for row in own if any(x.key in cells for x in row.cells.values())]
        return changed


def _short(name: str) -> str:
    """Name a file without the folders above the project, since a warning goes into pages and captions."""
    path = Path(name)
    return str(path.relative_to(Path.cwd())) if path.is_relative_to(Path.cwd()) else path.name


def _present_hash(name: str) -> str | None:
    with suppress(OSError):  # it may be on another machine
        if Path(name).is_absolute():
            return content_hash(Path(name))
    return None


def _parameters(lines: Sequence[Mapping[str, Any]], index: Sequence[str] | None = None) -> pd.DataFrame:
    """Return a frame of parameters. An incomplete column stays untyped, or 10 would become 10.0."""
    frame = pd.DataFrame(lines, None if index is None else list(index), dtype=object)
    complete = frame.columns[frame.notna().all()]
    return frame.astype(frame[complete].infer_objects().dtypes.to_dict())


def _beside(frame: pd.DataFrame, parameters: pd.DataFrame) -> pd.DataFrame:
    return parameters.rename(columns=lambda name: f"{name}_parameter" if name in frame else name)
