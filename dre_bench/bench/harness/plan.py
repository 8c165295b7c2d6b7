"""A run, fully resolved and checked before any training: its cells, their keys and their seeds."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from pathlib import Path

from dre_bench import __version__
from dre_bench.bench.harness.describing import describe_metric, describe_row, describe_tasks, metric_key, suite_task_ids
from dre_bench.bench.harness.description import MOST_TRIALS, Run, RunFigure, RunTask
from dre_bench.bench.harness.editions import has_task_error, official_suite, scores_alike
from dre_bench.bench.harness.rows import RowSpec, make_rows, methods_for
from dre_bench.plugins.components import Component, name_of, require_modules, resolve, resolve_dataset
from dre_bench.plugins.digests import plug_ins_of, seed_form
from dre_bench.plugins.identity import digest
from dre_bench.plugins.parameters import as_spec
from dre_bench.plugins.registry import unknown
from dre_bench.protocol import TASK_ERROR, InputError, Metric, Spec, Suite, Task, Trend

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
    plug_in_metrics: frozenset[str] = frozenset()  # the keys of those that are not built in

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
    run: Run
    refit: frozenset[str] = frozenset()  # the keys of the cells whose stored and shipped fits are not to be used

    @property
    def trials(self) -> int:
        return self.run.trials

    def refitting(self, names: Sequence[str]) -> "Plan":
        """Return the plan with these rows to be fitted again. A method's name stands for all its rows."""
        keys = set()
        for name in names:
            rows = [row for row in self.run.rows if name in (row.label, row.title)]
            rows = rows or [row for row in self.run.rows if row.method == name_of(Spec(name))]
            if not rows:
                raise unknown("row to refit:", name, [row.label for row in self.run.rows])
            keys |= {cell.key for row in rows for cell in row.cells.values()}
        return replace(self, refit=frozenset(keys))


def make_plan(
    suite: Suite, methods: Sequence[Spec], datasets: Sequence[Spec], trials: int, seed: int, data_dir: Path | None
) -> Plan:
    """Plan a run of these methods and datasets, which take the place of the suite's own."""
    return plan_rows(
        suite, make_rows(methods, suite.methods, suite.sweep, suite.tune), datasets, trials, seed, data_dir
    )


def plan_rows(
    suite: Suite, rows: Sequence[RowSpec], datasets: Sequence[Spec], trials: int, seed: int, data_dir: Path | None
) -> Plan:
    """Plan a run of rows that are labelled, swept and tuned already."""
    suite = _with_task_error(suite, datasets)
    _check(suite, rows, datasets, trials)
    # Metrics and methods first: a missing package or a mistyped name must not wait for a download.
    own_errors = [spec.error for spec in datasets if isinstance(spec, Task) and spec.error]
    for metric in [*suite.metrics, *own_errors]:
        require_modules(metric.requires, f"The metric {metric.name}")
    shapes = [resolve("dataset", spec) for spec in datasets]
    _check_across(suite, shapes)
    methods = {row.label: methods_for(row, shapes) for row in rows}
    loaded = [resolve_dataset(spec, data_dir) for spec in datasets]
    run = describe_suite(suite, seed, datasets, loaded).but(trials=trials)
    cells = []
    for column, dataset in enumerate(loaded):
        if clash := _RESERVED & set(dataset.params):
            raise InputError(f"{dataset.name} has a parameter named {clash.pop()!r}, which trials.csv needs.")
        data_key = seed_form(digest([seed, dataset.name, dataset.keyed]))  # since a seed must never change
        metrics = _metrics_on(suite, datasets[column], run, run.tasks[column])
        own_metrics = frozenset(key for key, metric in metrics.items() if plug_ins_of(metric_key(metric)))
        for label, components in methods.items():
            method = components[column]
            key = digest([method.identity, dataset.identity, data_key])
            cells.append(Cell(label, method, dataset, column, key, data_key, metrics, own_metrics))
    described = []
    for position, row in enumerate(rows):
        keys = [cell.key for cell in cells[position :: len(rows)]]
        described.append(describe_row(row, suite, methods[row.label], shapes, run.tasks, keys))
    return Plan(cells, run.but(rows=described))


def describe_suite(suite: Suite, seed: int, datasets: Sequence[Spec], loaded: Sequence[Component] = ()) -> Run:
    """Describe a run that has no rows yet. Without the ``loaded`` datasets, no file of theirs is read."""
    official = official_suite(suite.name)
    is_changed = official is not None and not scores_alike(suite, official)
    edition = None if official is None or is_changed else official.edition
    has_borrowed_title = official is not None and is_changed and suite.title == official.title
    figures = [RunFigure(kind=type(figure).__name__.lower(), **asdict(figure)) for figure in suite.figures]
    figures += [RunFigure(kind="sweep", name=f"sweep_{name}", parameter=name) for name in suite.sweep]
    return Run(
        version=__version__,
        suite=suite.name,
        edition=edition,
        is_changed=is_changed,
        title=f"{suite.name} (changed)" if has_borrowed_title else suite.title or suite.name,
        directory=str(Path.cwd()),
        started=time.time_ns(),
        seed=seed,
        trials=min(max(suite.trials, 1), MOST_TRIALS),
        tune=suite.tune,
        across=suite.across,
        summary=suite.summary,
        figures=figures,
        metrics=list(map(describe_metric, suite.metrics)),
        tasks=describe_tasks(suite, datasets, loaded, has_edition=edition is not None),
        suite_tasks=suite_task_ids(suite),
        rows=[],
    )


def _with_task_error(suite: Suite, datasets: Sequence[Spec]) -> Suite:
    """Add the metric ``task_error`` if a task declares an error. On any other task it is the suite's first metric."""
    errors = [spec.error if isinstance(spec, Task) else None for spec in datasets]
    if has_task_error(suite) or not any(isinstance(spec, Task) and spec.adds_error for spec in datasets):
        return suite
    if not (suite.metrics or all(errors)):
        raise InputError(f"The suite {suite.name} needs a metric for its datasets that declare no error.")
    usual = suite.metrics[0] if suite.metrics else errors[0]
    if not isinstance(usual, Metric):
        return suite  # which `_check` refuses
    return replace(suite, metrics=[*suite.metrics, replace(usual, name=TASK_ERROR, title="Each task's own error")])


def _metrics_on(suite: Suite, dataset: Spec, run: Run, task: RunTask) -> dict[str, Metric]:
    """Return a task's metrics by the keys in the description. A lambda would get another key each time."""
    error = dataset.error if isinstance(dataset, Task) else None
    metrics = {}
    for usual, described in zip(suite.metrics, run.metrics, strict=True):
        metric = error if error and described.is_each_tasks_own else usual
        metrics[run.metric_on(task, described).key] = metric
    return metrics


def _check(suite: Suite, rows: Sequence[RowSpec], datasets: Sequence[Spec], trials: int) -> None:
    if not 1 <= trials <= MOST_TRIALS:
        raise InputError(f"The number of trials must be from 1 to {MOST_TRIALS:,}, not {trials}.")
    if not (rows and datasets and suite.metrics):
        raise InputError(f"The suite {suite.name} needs at least one method, one dataset and one metric.")
    if not all(isinstance(metric, Metric) for metric in suite.metrics):
        raise InputError("A suite's metrics must be Metric objects, such as dre_bench.metrics.truth.MSE.")
    if clash := _RESERVED & set(suite.sweep):
        raise InputError(f"{clash.pop()!r} cannot be swept: trials.csv needs that column.")
    names = [metric.name for metric in suite.metrics]
    if len(set(names)) < len(names):
        raise InputError(f"The metrics' names must differ: {names}.")
    trends = [figure for figure in suite.figures if isinstance(figure, Trend)]
    for name in (name for figure in trends for name in (*figure.metrics, figure.x)):
        if name is not None and name not in names:
            raise unknown("metric in a figure", name, names)


def _check_across(suite: Suite, chosen: Sequence[Component]) -> None:
    if suite.across is None or any(suite.across in dataset.params for dataset in chosen):
        return
    offered = {name for spec in suite.datasets for name in resolve("dataset", as_spec(spec)).params}
    if suite.across not in offered:
        raise unknown("dataset parameter for `across`:", suite.across, offered)
