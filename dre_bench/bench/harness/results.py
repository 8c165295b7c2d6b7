"""A run's stored records as tidy tables."""

import json
import logging
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pandas as pd

from dre_bench.bench.harness.labels import task_names
from dre_bench.bench.harness.shipped import SHIPPED, borrowed_ratios, borrowed_trials, shipped_record
from dre_bench.bench.harness.staleness import changed_inputs
from dre_bench.bench.harness.store import FIT, Record, Store, read_description
from dre_bench.plugins.digests import content_hash
from dre_bench.protocol import FLOOR, RETRIED, TASK_ERROR, TRUTH, Array

_log = logging.getLogger(__name__)
_TRIAL_COLUMNS = ["method", "column", "trial", "metric", "value", "status", "cause"]
_FIT_COLUMNS = ["method", "column", "trial", "status", "seconds", "predict_seconds", "stack", "device", "details"]


@dataclass(frozen=True)
class Results:
    """A run's scores and fits. In both frames, ``column`` is the dataset's position in ``run["datasets"]``."""

    run: Mapping[str, Any]
    store: Store
    scores: pd.DataFrame
    fits: pd.DataFrame
    provenance: list[Mapping[str, str]]

    @cached_property
    def methods(self) -> dict[str, str]:
        """Each row's label, and the name of its method."""
        return {cell["label"]: cell["method"] for cell in self.run["cells"]}

    @cached_property
    def rows(self) -> dict[str, dict[str, Any]]:
        """What is known of each row, by label."""
        return {label: self.run["rows"][label] for label in self.methods}

    @cached_property
    def shipped(self) -> set[str]:
        """The rows with any scores that came with the package."""
        return set(self.fits.loc[self.fits["device"] == SHIPPED, "method"])

    @property
    def floor(self) -> str | None:
        return next((label for label, name in self.methods.items() if name == FLOOR), None)

    @cached_property
    def truths(self) -> list[str]:
        """The rows that hold the exact ratio. They are shown for scale, and compete with no method."""
        return [label for label, name in self.methods.items() if name == TRUTH]

    @cached_property
    def warnings(self) -> list[str]:
        """A sentence for each of the user's files that has changed since the run's plug-ins read it."""
        changed = changed_inputs(self.store.current_batches({cell["key"] for cell in self.run["cells"]}))
        sentences = [
            f"{path} has changed since this run's plug-ins read it. Run it again."
            for path in changed
            if str(path) not in self.run["code"]
        ]
        return [*code_warnings(self.run["code"]), *sentences]

    def warn(self) -> None:
        for warning in self.warnings:
            _log.warning("%s", warning)

    def trials(self) -> pd.DataFrame:
        """Return the public table, which is trials.csv."""
        columns = ["method", "dataset", "trial", "metric", "value", "status"]
        frame = self.with_datasets(self.scores.drop(columns="cause"))
        return frame[columns + [name for name in frame if name not in columns]]

    def with_datasets(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Replace ``column`` with the dataset's name and parameters, and add the swept parameters and ``task``."""
        swept, datasets = self._parameters
        frame = frame.join(_beside(frame, swept), on="method")
        frame = frame.join(_beside(frame, datasets), on="column")
        # A parameter of that name had the column first.
        name = "task_label" if "task" in frame else "task"
        return frame.assign(**{name: frame["column"].map(dict(enumerate(task_names(self.run))))}).drop(columns="column")

    @cached_property
    def _parameters(self) -> list[pd.DataFrame]:
        """The rows' swept parameters and the datasets'. An incomplete column stays untyped, or 10 would become 10.0."""
        swept = pd.DataFrame([row["swept"] for row in self.rows.values()], list(self.rows), dtype=object)
        datasets = pd.DataFrame([{"dataset": x["name"], **x["params"]} for x in self.run["datasets"]], dtype=object)
        return [frame.apply(lambda x: x if x.isna().any() else x.infer_objects()) for frame in (swept, datasets)]

    def of_rows(self, names: Mapping[str, str | None]) -> "Results":
        """Return the results of these rows alone, in this order, with any new titles."""
        rows = {
            label: {**self.rows[label], "title": name or self.rows[label]["title"]} for label, name in names.items()
        }
        cells = [cell for label in names for cell in self.run["cells"] if cell["label"] == label]
        scores, fits = (frame[frame["method"].isin(list(names))] for frame in (self.scores, self.fits))
        return replace(self, run={**self.run, "rows": rows, "cells": cells}, scores=scores, fits=fits)

    def cell_title(self, cell: Mapping[str, Any]) -> str:
        datasets = self.run["datasets"]
        return f"{self.rows[cell['label']]['title']}" + f", {datasets[cell['column']]['label']}" * (len(datasets) > 1)

    def few_ratios(self, cell: Mapping[str, Any]) -> Array | None:
        """Return a cell's log ratios on the test rows that figures show, whether computed or shipped."""
        computed = self.store.few_ratios(cell["key"])
        return borrowed_ratios(self.run, cell["key"]) if computed is None else computed

    def histories(self, cell: Mapping[str, Any], series: str) -> list[Array]:
        trials = [trial for trial in range(self.run["trials"]) if self.store.settled(cell["key"], trial)]
        return self.store.histories(cell["key"], trials, series)


def _beside(frame: pd.DataFrame, parameters: pd.DataFrame) -> pd.DataFrame:
    return parameters.rename(columns=lambda name: f"{name}_parameter" if name in frame else name)


def collect(run: Mapping[str, Any], store: Store) -> Results:
    """Gather a run's finished trials from its store and its borrowed scores. A failed fit fails every metric."""
    scores, fits, origins = [], [], []
    for cell in run["cells"]:
        metrics = _metric_keys(run, cell["column"])
        stages = [FIT, *metrics.values()]
        key, borrowed = cell["key"], borrowed_trials(run, cell["key"])
        for trial in range(run["trials"]):
            computed, entry = partial(store.find, key, trial), borrowed.get(str(trial), {})
            shipped = partial(shipped_record, entry, trial)
            find = max(computed, shipped, key=partial(_extent, stages)) if entry else computed
            if (fit := find(FIT)) is None:
                continue
            place = cell["label"], cell["column"], trial
            fits.append(
                (*place, fit.status, fit.seconds, fit.predict_seconds, fit.stack, fit.device, json.dumps(fit.details))
            )
            if find is computed:
                origins.append(store.batch_of(key, trial).provenance)
            for name, stage in metrics.items():
                if record := find(stage) if fit.status == "ok" else fit:
                    scores.append((*place, name, record.value, record.status, record.cause))
    distinct = {json.dumps(origin): origin for origin in origins}
    return Results(
        run,
        store,
        pd.DataFrame(scores, columns=_TRIAL_COLUMNS).astype({"value": float, "column": int, "trial": int}),
        pd.DataFrame(fits, columns=_FIT_COLUMNS).astype({"seconds": float, "predict_seconds": float, "column": int}),
        list(distinct.values()),
    )


def open_results(folder: Path) -> Results:
    """Return the results of a folder's latest run."""
    run = read_description(folder)
    results = collect(run, Store(folder, run["early_keys"]))
    results.warn()
    return results


def code_warnings(code: Mapping[str, str]) -> list[str]:
    """Return a sentence for each of the user's files that no longer has the digest that a run recorded."""
    warnings = []
    for name, meaning in code.items():
        with suppress(OSError):  # it may be on another machine
            if content_hash(Path(name)) != meaning:
                warnings.append(f"{name} has changed since this run, whose scores are of the old code. Run it again.")
    return warnings


def _metric_keys(run: Mapping[str, Any], column: int) -> dict[str, str]:
    """Return the key under which each metric of one dataset is stored, by name."""
    keys = {metric["name"]: metric["key"] for metric in run["metrics"]}
    if error := run["datasets"][column].get("error"):
        keys[TASK_ERROR] = error["key"]
    return keys


def _extent(stages: list[str], find: Callable[[str], Record | None]) -> int:
    """Count the stages of a trial that a source holds. Only a merged run has two sources for one."""
    return sum(record is not None and record.status not in RETRIED for record in map(find, stages))
