"""Each row's trials on each task of the core suite, from the shipped scores and from users' runs."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dre_bench.bench.harness.cautions import designed_for
from dre_bench.bench.harness.draws import same_rows
from dre_bench.bench.harness.results import SHIPPED, Results, open_results
from dre_bench.bench.harness.shipped import read_shipped
from dre_bench.plugins.components import resolve
from dre_bench.plugins.identity import canonical, digest
from dre_bench.plugins.parameters import with_settings
from dre_bench.plugins.registry import BuiltIn, built_in_names, find
from dre_bench.protocol import Array, InputError, Spec, Suite, use


class Task(NamedTuple):
    label: str
    kind: str
    suite: str  # that it is taken from
    dataset: str  # with its parameters
    cites: tuple[str, ...]
    identity: str


@dataclass
class RowTrials:
    """Arrays are (tasks, trials)."""

    values: Array  # NaN where a trial failed, or was declined or never run
    seconds: Array
    keys: np.ndarray  # of each trial's cell; "" where it was never run
    designed_on: Collection[str] = ()  # kinds of task
    is_own: bool = False  # of a run that the user named

    @classmethod
    def empty(cls, shape: tuple[int, int]) -> "RowTrials":
        return cls(np.full(shape, np.nan), np.full(shape, np.nan), np.full(shape, "", object))

    @property
    def was_run(self) -> np.ndarray:
        return np.asarray(self.keys != "")


class Grid:
    def __init__(self, suite: Suite, tasks: Sequence[tuple[str, str, Spec]], runs: Sequence[Path]) -> None:
        """Each task is its kind, the name of the suite that it is taken from, and its dataset."""
        part = read_shipped(suite.name)
        self.tasks = [_task(*task) for task in tasks]
        self.shape = len(self.tasks), suite.trials
        self.rows: dict[str, RowTrials] = {}
        self.processors = sorted({origin.get("processor", "") for origin in part["provenance"]})
        (metric,) = suite.metrics
        self._metric = {"name": metric.name, "key": digest([metric.name, metric.score])}
        places = {task.label: place for place, task in enumerate(self.tasks)}
        for key, trials in part["trials"].items():
            label, task = part["cells"][key]
            row = self.rows.setdefault(label, RowTrials.empty(self.shape))
            row.designed_on = self._designed_on(label)
            for trial, entry in trials.items():
                at = places[task], int(trial)
                row.keys[at], row.values[at] = key, entry["scores"].get(self._metric["key"], np.nan)
                row.seconds[at] = entry["fit"]["seconds"]
        self._signatures = {places[task]: part["rows"][key] for key, (_, task) in part["cells"].items()}
        for folder in runs:
            for title, row in self._rows_of(open_results(folder), folder):
                self._add(title, row, folder)

    def _designed_on(self, method: str) -> set[str]:
        """Return the kinds of task that a built-in's defaults were settled on."""
        datasets = designed_for(find("method", BuiltIn(method))) if method in built_in_names("method") else ()
        return {task.kind for task in self.tasks if task.dataset.partition(":")[0] in datasets}

    def _rows_of(self, results: Results, folder: Path) -> Iterator[tuple[str, RowTrials]]:
        run = results.run
        if run["seed"] != 0 or not any(metric["key"] == self._metric["key"] for metric in run["metrics"]):
            raise InputError(f"{folder} holds no run of today's core suite at seed 0, as the shipped rows are.")
        known = {task.identity: place for place, task in enumerate(self.tasks)}
        places = [
            known.get(_identity(x["name"], {key: x["params"][key] for key in x["keyed"]})) for x in run["datasets"]
        ]
        for cell in run["cells"]:
            place, rows = places[cell["column"]], results.store.signature(cell["key"], 0)
            if place is not None and rows is not None and not same_rows(rows, self._signatures.get(place, rows)):
                self._drop_shipped(place)
        scores = results.scores[results.scores["metric"] == self._metric["name"]]
        trials = scores.merge(results.fits, on=["method", "column", "trial"])
        keys = {(cell["label"], cell["column"]): cell["key"] for cell in run["cells"]}
        for label, about in results.rows.items():
            own = trials[(trials["method"] == label) & (trials["trial"] < self.shape[1])]
            if (own["device"] == SHIPPED).all():
                continue
            row = RowTrials.empty(self.shape)
            for column, trial, value, seconds in own[["column", "trial", "value", "seconds"]].itertuples(index=False):
                if (place := places[column]) is not None:
                    at = place, trial
                    row.keys[at], row.values[at], row.seconds[at] = keys[label, column], value, seconds
            row.designed_on = self._designed_on(results.methods[label]) if about.get("designed_here") else ()
            is_tuned = about["budget"] > 1 and "tune=" not in about["title"]
            yield with_settings(about["title"], {"tune": about["budget"]} if is_tuned else {}), row

    def _drop_shipped(self, task: int) -> None:
        """Forget a task's shipped scores, which are of other rows than the user's libraries draw."""
        del self._signatures[task]
        for row in self.rows.values():
            row.keys[task], row.values[task], row.seconds[task] = "", np.nan, np.nan

    def _add(self, title: str, row: RowTrials, folder: Path) -> None:
        """Trials of one method are joined. Another method of the same name gets its folder's beside it."""
        known = self.rows.setdefault(title, row)
        if (known.keys != row.keys)[known.was_run & row.was_run].any():
            return self._add(f"{title} ({folder.resolve().name})", row, folder)
        run = row.was_run
        known.keys[run], known.values[run], known.seconds[run] = row.keys[run], row.values[run], row.seconds[run]
        known.is_own = True


def _task(kind: str, suite: str, spec: Any) -> Task:
    dataset = resolve("dataset", use(BuiltIn(spec.target), **spec.params))
    name = with_settings(spec.target, spec.params)
    return Task(spec.label, kind, suite, name, dataset.traits.cites, _identity(dataset.name, canonical(dataset.keyed)))


def _identity(name: str, params: Any) -> str:
    return str(digest([name, sorted(params.items())]))
