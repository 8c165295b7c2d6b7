"""Each row's trials on each task of the core suite, from the shipped scores and from users' runs."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dre_bench.bench.harness.results import SHIPPED, Results, open_results
from dre_bench.bench.harness.shipped import read_part
from dre_bench.plugins.components import resolve
from dre_bench.plugins.identity import canonical, digest
from dre_bench.plugins.parameters import with_settings
from dre_bench.plugins.registry import BuiltIn, built_in_module
from dre_bench.protocol import Array, InputError, use


class Task(NamedTuple):
    label: str
    kind: str
    suite: str  # that it is taken from
    dataset: str  # with its parameters
    cites: tuple[str, ...]
    identity: str


@dataclass
class Row:
    """Arrays are (tasks, trials)."""

    values: Array  # NaN where a trial failed, or was declined or never run
    seconds: Array
    keys: np.ndarray  # of each trial's cell; "" where it was never run
    designed_on: Sequence[str] = ()  # kinds of task
    is_own: bool = False  # of a run that the user named

    @classmethod
    def empty(cls, shape: tuple[int, int]) -> "Row":
        return cls(np.full(shape, np.nan), np.full(shape, np.nan), np.full(shape, "", object))

    @property
    def was_run(self) -> np.ndarray:
        return np.asarray(self.keys != "")


class Grid:
    def __init__(self, runs: Sequence[Path]) -> None:
        self._core, part = built_in_module("suite", "core"), read_part("core")
        self.tasks = [_task(*task) for task in self._core.TASKS]
        self.shape = len(self.tasks), self._core.SUITE.trials
        self.rows: dict[str, Row] = {}
        self.processors = sorted({origin.get("processor", "") for origin in part["provenance"]})
        (metric,) = self._core.SUITE.metrics
        self._metric = {"name": metric.name, "key": digest([metric.name, metric.score])}
        places = {task.label: place for place, task in enumerate(self.tasks)}
        for key, trials in part["trials"].items():
            label, task = part["cells"][key]
            row = self.rows.setdefault(label, Row.empty(self.shape))
            row.designed_on = self._core.DESIGNED_ON.get(label, ())
            for trial, entry in trials.items():
                at = places[task], int(trial)
                row.keys[at], row.values[at] = key, entry["scores"].get(self._metric["key"], np.nan)
                row.seconds[at] = entry["fit"]["seconds"]
        for folder in runs:
            for title, row in self._rows_of(open_results(folder), folder):
                self._add(title, row, folder)

    def _rows_of(self, results: Results, folder: Path) -> Iterator[tuple[str, Row]]:
        run = results.run
        if run["seed"] != 0 or not any(metric["key"] == self._metric["key"] for metric in run["metrics"]):
            raise InputError(f"{folder} holds no run of today's core suite at seed 0, as the shipped rows are.")
        known = {task.identity: place for place, task in enumerate(self.tasks)}
        places = [
            known.get(_identity(x["name"], {key: x["params"][key] for key in x["keyed"]})) for x in run["datasets"]
        ]
        scores = results.scores[results.scores["metric"] == self._metric["name"]]
        trials = scores.merge(results.fits, on=["method", "column", "trial"])
        keys = {(cell["label"], cell["column"]): cell["key"] for cell in run["cells"]}
        for label, about in results.rows.items():
            own = trials[(trials["method"] == label) & (trials["trial"] < self.shape[1])]
            if (own["device"] == SHIPPED).all():
                continue
            row = Row.empty(self.shape)
            for column, trial, value, seconds in own[["column", "trial", "value", "seconds"]].itertuples(index=False):
                if (place := places[column]) is not None:
                    at = place, trial
                    row.keys[at], row.values[at], row.seconds[at] = keys[label, column], value, seconds
            row.designed_on = (
                self._core.DESIGNED_ON.get(results.methods[label], ()) if about.get("designed_here") else ()
            )
            is_tuned = about["budget"] > 1 and "tune=" not in about["title"]
            yield with_settings(about["title"], {"tune": about["budget"]} if is_tuned else {}), row

    def _add(self, title: str, row: Row, folder: Path) -> None:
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
