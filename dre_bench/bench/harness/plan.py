"""A run, fully resolved and checked before any training: its cells, their keys and their seeds."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from dre_bench import __version__
from dre_bench.bench.harness.cautions import cautions, value_on
from dre_bench.bench.harness.labels import distinctions, numbered
from dre_bench.bench.harness.rows import Row, make_rows
from dre_bench.plugins.components import Component, name_of, plain_value, require_modules, resolve, resolve_dataset
from dre_bench.plugins.digests import plug_ins_of, seed_form, sources_of
from dre_bench.plugins.identity import canonical, digest
from dre_bench.plugins.parameters import as_spec, choices_text
from dre_bench.plugins.registry import unknown
from dre_bench.protocol import TASK_ERROR, InputError, Metric, PerDataset, Spec, Suite, Task, Trend

MOST_TRIALS = 100_000
_RESERVED = {"method", "dataset", "trial", "metric", "value", "status"}


@dataclass(frozen=True)
class Cell:
    """One method on one dataset. Labels, order, trial count and device stay out of the key."""

    label: str
    method: Component
    dataset: Component
    column: int  # the dataset's position
    key: str
    data_key: str  # leaves out the method, so that all methods see the same rows, and any revision
    metrics: Mapping[str, Metric]  # by key, with the task's own error in place of `task_error`

    @cached_property
    def plug_ins(self) -> frozenset[str]:
        """The modules of the plug-ins that a fit runs, in the method or in the dataset."""
        return plug_ins_of(self.key)

    def seeds(self, trial: int) -> tuple[int, int, int]:
        """Return a trial's seeds for the data, the method and the metrics. 31 bits suit every library."""
        bits = int(digest([self.data_key, trial]), 16)
        return bits % 2**31, (bits >> 32) % 2**31, (bits >> 64) % 2**31


@dataclass(frozen=True)
class Plan:
    cells: list[Cell]
    metrics: dict[str, Metric]  # by key
    trials: int
    description: dict[str, Any]  # plain JSON, and all that a report needs besides the store
    refit: frozenset[str] = frozenset()  # the keys of the cells whose stored and shipped fits are not to be used

    def refitting(self, names: Sequence[str]) -> "Plan":
        """Return the plan with these rows to be fitted again. A method's name stands for all its rows."""
        rows = self.description["rows"]
        keys = set()
        for name in names:
            cells = [cell for cell in self.cells if name in (cell.label, rows[cell.label]["title"])]
            cells = cells or [cell for cell in self.cells if cell.method.name == name_of(Spec(name))]
            if not cells:
                raise unknown("row to refit:", name, rows)
            keys |= {cell.key for cell in cells}
        return replace(self, refit=frozenset(keys))


def make_plan(
    suite: Suite, methods: Sequence[Spec], datasets: Sequence[Spec], trials: int, seed: int, data_dir: Path | None
) -> Plan:
    _check(suite, methods, datasets, trials)
    metrics = _by_key(suite.metrics)
    rows = make_rows(methods, suite.methods, suite.sweep, suite.tune)
    # Methods first: a mistyped name must not wait for a download.
    shapes = [resolve("dataset", spec) for spec in datasets]
    _check_across(suite, shapes)
    by_row = {row.label: _methods_for(row, shapes) for row in rows}
    cells, contents = [], []
    for column, spec in enumerate(datasets):
        dataset = resolve_dataset(spec, data_dir)
        if clash := _RESERVED & set(dataset.params):
            raise InputError(f"{dataset.name} has a parameter named {clash.pop()!r}, which trials.csv needs.")
        contents.append(digest(dataset.identity))
        data_key = seed_form(digest([seed, dataset.name, dataset.keyed]))  # since a seed must never change
        error = _own_error(suite, spec)
        own_metrics = _by_key([error if x.name == TASK_ERROR else x for x in suite.metrics]) if error else metrics
        for label, components in by_row.items():
            method = components[column]
            key = digest([method.identity, dataset.identity, data_key])
            cells.append(Cell(label, method, dataset, column, key, data_key, own_metrics))
    description: dict[str, Any] = {
        "version": __version__,
        "suite": suite.name,
        "edition": suite.edition,
        "task_count": sum(isinstance(spec, Task) for spec in suite.datasets),
        "title": suite.title or suite.name,
        "trials": trials,
        "seed": seed,
        "across": suite.across,
        "summary": suite.summary,
        "tune": suite.tune,
        "figures": [
            *({"kind": type(figure).__name__.lower(), **asdict(figure)} for figure in suite.figures),
            *({"kind": "sweep", "name": f"sweep_{name}", "parameter": name} for name in suite.sweep),
        ],
        "rows": {
            row.label: _describe_row(row, by_row[row.label][0]) | cautions(row, by_row[row.label], shapes, suite)
            for row in rows
        },
        "metrics": [{"key": key, "name": x.name, "title": x.title, "better": x.better} for key, x in metrics.items()],
        "datasets": _describe_datasets(suite, datasets, shapes, contents),
        "cells": [
            {
                "label": cell.label,
                "method": cell.method.name,
                "params": {key: plain_value(x) for key, x in cell.method.params.items()},
                "budget": cell.method.budget,
                "column": cell.column,
                "key": cell.key,
                "published": _published(suite, cell),
            }
            for cell in cells
        ],
        "code": sources_of([*metrics, *(cell.key for cell in cells)]),
        "shipped": {"provenance": [], "trials": {}},
    }
    return Plan(cells, metrics, trials, description)


def metric_key(metric: Metric) -> str:
    return digest([metric.name, metric.score])


def _by_key(metrics: Sequence[Metric]) -> dict[str, Metric]:
    return {metric_key(metric): metric for metric in metrics}


def _own_error(suite: Suite, spec: Spec) -> Metric | None:
    """Return the error that a task declares, if the suite asks for it."""
    return spec.error if isinstance(spec, Task) and TASK_ERROR in [x.name for x in suite.metrics] else None


def _check(suite: Suite, methods: Sequence[Spec], datasets: Sequence[Spec], trials: int) -> None:
    if not 1 <= trials <= MOST_TRIALS:
        raise InputError(f"The number of trials must be from 1 to {MOST_TRIALS:,}, not {trials}.")
    if not (methods and datasets and suite.metrics):
        raise InputError(f"The suite {suite.name} needs at least one method, one dataset and one metric.")
    if not all(isinstance(metric, Metric) for metric in suite.metrics):
        raise InputError("A suite's metrics must be Metric objects, such as dre_bench.metrics.truth.MSE.")
    if clash := _RESERVED & set(suite.sweep):
        raise InputError(f"{clash.pop()!r} cannot be swept: trials.csv needs that column.")
    names = [metric.name for metric in suite.metrics]
    if len(set(names)) < len(names):
        raise InputError(f"The metrics' names must differ: {names}.")
    for metric in suite.metrics:
        require_modules(metric.requires, f"The metric {metric.name}")
    for figure in suite.figures:
        for name in (*figure.metrics, figure.x) if isinstance(figure, Trend) else ():
            if name is not None and name not in names:
                raise unknown("metric in a figure", name, names)


def _check_across(suite: Suite, chosen: Sequence[Component]) -> None:
    if suite.across is None or any(suite.across in dataset.params for dataset in chosen):
        return
    offered = {name for spec in suite.datasets for name in resolve("dataset", as_spec(spec)).params}
    if suite.across not in offered:
        raise unknown("dataset parameter for `across`:", suite.across, offered)


def _methods_for(row: Row, datasets: Sequence[Component]) -> list[Component]:
    if any(isinstance(value, PerDataset) for value in row.spec.params.values()):
        return [_method_for(row.spec, dataset, row.fixed) for dataset in datasets]
    return [resolve("method", row.spec, row.fixed, to_fit=False)] * len(datasets)


def _method_for(spec: Spec, dataset: Component, fixed: Collection[str] = ()) -> Component:
    params = {key: value_on(dataset, value) for key, value in spec.params.items()}
    return resolve("method", replace(spec, params=params), fixed, to_fit=False)


def _describe_row(row: Row, method: Component) -> dict[str, Any]:
    key = _row_key(row, method)
    untuned = replace(row, spec=replace(row.spec, budget=None))
    return {
        "key": key,
        "untuned_key": _row_key(untuned) if method.budget > 1 else key,
        "code": sources_of(key),
        "composite": method.traits.composite,
        "title": row.title,
        "family": row.family,
        "swept": {key: plain_value(x) for key, x in row.swept.items()},
        "offered": row.spec.budget,
        "budget": method.budget,
        "space": {key: choices_text(choices) for key, choices in method.space.items()},
        "cites": list(method.traits.cites),
    }


def _row_key(row: Row, method: Component | None = None) -> str:
    """Identify a row's code and settings, whichever datasets it ran on."""
    varying = {key: x for key, x in row.spec.params.items() if isinstance(x, PerDataset)}
    if varying or method is None:
        params = {**row.spec.params, **{key: next(iter(x.values.values()), x.otherwise) for key, x in varying.items()}}
        method = resolve("method", replace(row.spec, params=params), row.fixed, to_fit=False)
    return digest([method.identity, varying])


def describe_own_datasets(suite: Suite) -> list[dict[str, Any]]:
    """Describe a suite's datasets as a run does, without loading their files."""
    specs = list(map(as_spec, suite.datasets))
    return _describe_datasets(suite, specs, [resolve("dataset", spec) for spec in specs], [""] * len(specs))


def _describe_datasets(
    suite: Suite, specs: Sequence[Spec], datasets: Sequence[Component], contents: Sequence[str]
) -> list[dict[str, Any]]:
    facts = [
        {"name": dataset.name, "params": canonical(dataset.params), "cites": list(dataset.traits.cites)}
        for dataset in datasets
    ]
    labels = [spec.label or words or name_of(spec) for spec, words in zip(specs, distinctions(facts), strict=True)]
    return [
        {**own, "label": label, "named": bool(spec.label), "key": key, "keyed": list(dataset.keyed)}
        | _describe_task(suite, spec)
        for own, label, spec, key, dataset in zip(facts, numbered(labels), specs, contents, datasets, strict=True)
    ]


def _describe_task(suite: Suite, spec: Spec) -> dict[str, Any]:
    """Describe what a task declares. One whose parameters the user changed keeps its error, but has no kind."""
    if not (isinstance(spec, Task) and (error := _own_error(suite, spec))):
        return {}
    facts = {"error": {"key": metric_key(error), "name": error.name, "title": error.title, "about": error.about}}
    return facts | ({"kind": spec.kind, "heading": spec.heading, "about": spec.about} if spec in suite.datasets else {})


def _published(suite: Suite, cell: Cell) -> tuple[float, float, int] | None:
    """Return the published figures, but only where the method's and the dataset's settings are the suite's own."""
    figures: Mapping[Any, tuple[float, float, int]] = suite.published.get(cell.label, {})
    if not figures:
        return None
    own_rows = [row for row in map(as_spec, suite.methods) if (row.label or name_of(row)) == cell.label]
    own_datasets = (resolve("dataset", as_spec(spec)) for spec in suite.datasets)
    own_method = any(_method_for(row, cell.dataset).identity == cell.method.identity for row in own_rows)
    own_dataset = any((own.name, own.params) == (cell.dataset.name, cell.dataset.params) for own in own_datasets)
    return figures.get(cell.dataset.params.get(suite.across or "")) if own_method and own_dataset else None
