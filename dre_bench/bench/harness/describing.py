"""Describing the resolved parts of a run: its metrics, its tasks and its rows."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from dre_bench.bench.harness.description import Row, RowCell, RunMetric, RunTask
from dre_bench.bench.harness.editions import has_task_error
from dre_bench.bench.harness.labels import labelled, numbered, task_id
from dre_bench.bench.harness.recipes import recipe_of
from dre_bench.bench.harness.rows import RowSpec, method_on, plain_label, value_on
from dre_bench.plugins.components import Component, plain_value, resolve, target_of
from dre_bench.plugins.digests import plug_ins_of, sources_of
from dre_bench.plugins.identity import canonical, digest
from dre_bench.plugins.parameters import as_spec, choices_text
from dre_bench.protocol import InputError, Metric, PerDataset, Spec, Suite, Task


def metric_key(metric: Metric) -> str:
    return digest([metric.name, metric.score])


def describe_metric(metric: Metric) -> RunMetric:
    key = metric_key(metric)
    return RunMetric(
        key=key,
        name=metric.name,
        title=metric.title,
        better=metric.better,
        about=metric.about,
        code=sources_of(key),
        recipe=recipe_of(metric),
    )


def describe_tasks(
    suite: Suite, specs: Sequence[Spec], loaded: Sequence[Component], *, has_edition: bool
) -> list[RunTask]:
    """Describe these datasets. Their keys are left out unless they are ``loaded``."""
    datasets = loaded or [resolve("dataset", spec) for spec in specs]
    ids = numbered(list(map(_id_of, datasets)))
    tasks = []
    for spec, dataset, own_id in zip(specs, datasets, ids, strict=True):
        key = digest(dataset.identity) if loaded else None
        task = RunTask(
            id=own_id,
            key=key,
            name=dataset.name,
            label=spec.label or "",
            named=bool(spec.label),
            params=canonical(dataset.params),
            keyed=list(dataset.keyed),
            cites=list(dataset.traits.cites),
            code=sources_of(key),
            recipe=recipe_of(Spec(spec.target, dict(spec.params))),
        )
        if isinstance(spec, Task):
            if spec.error and has_task_error(suite):
                task = task.but(error=describe_metric(spec.error))
            # In a suite with an edition, a task whose parameters the user changed keeps its error alone.
            if not has_edition or spec in suite.datasets:
                task = task.but(kind=spec.kind, heading=spec.heading or spec.kind, aspect=spec.aspect, about=spec.about)
        tasks.append(task)
    return labelled(tasks)


def suite_task_ids(suite: Suite) -> list[str]:
    """Return the id of each of a suite's own tasks."""
    ids = []
    for spec in suite.datasets:
        with suppress(InputError):  # a task that this run leaves out need not work here
            ids.append(_id_of(resolve("dataset", as_spec(spec), to_fit=False)))
    return numbered(ids)


def describe_row(
    row: RowSpec,
    suite: Suite,
    methods: Sequence[Component],
    datasets: Sequence[Component],
    tasks: Sequence[RunTask],
    keys: Sequence[str],
) -> Row:
    """Describe a row. The last four arguments have an item for each task."""
    method = methods[0]
    key = _row_key(row, method)
    untuned = replace(row, spec=replace(row.spec, budget=None))
    is_added = plain_label(row.spec) not in map(plain_label, map(as_spec, suite.methods))
    cells = {
        task.id: RowCell(
            key=cell_key,
            params={name: plain_value(value) for name, value in own.params.items()},
            published=_published(suite, row.label, own, dataset),
        )
        for own, dataset, task, cell_key in zip(methods, datasets, tasks, keys, strict=True)
    }
    return Row(
        label=row.label,
        title=row.title,
        method=method.name,
        key=key,
        untuned_key=_row_key(untuned) if method.budget > 1 else key,
        budget=method.budget,
        offered=row.spec.budget,
        composite=method.traits.composite,
        family=method.traits.family,
        is_plug_in=bool(plug_ins_of(key)),
        is_own=is_added,
        unswept_title=row.unswept_title,
        swept={name: plain_value(value) for name, value in row.swept.items()},
        space={name: choices_text(choices) for name, choices in method.space.items()},
        cites=list(method.traits.cites),
        designed_on=_designed_on(row, method),
        departures=_departures(suite, method, datasets[0]) if is_added else [],
        code=sources_of(key),
        recipe=recipe_of([Spec(row.spec.target, dict(row.spec.params), budget=row.spec.budget), sorted(row.fixed)]),
        cells=cells,
    )


def _id_of(dataset: Component) -> str:
    return task_id(dataset.name, canonical(dataset.keyed))


def _row_key(row: RowSpec, method: Component | None = None) -> str:
    """Identify a row's code and settings, whichever datasets it ran on."""
    varying = {name: value for name, value in row.spec.params.items() if isinstance(value, PerDataset)}
    if varying or method is None:
        first_values = {name: next(iter(value.values.values()), value.otherwise) for name, value in varying.items()}
        spec = replace(row.spec, params={**row.spec.params, **first_values})
        method = resolve("method", spec, row.fixed, to_fit=False)
    return digest([method.identity, varying])


def _designed_on(row: RowSpec, method: Component) -> list[str]:
    """Return the datasets that a built-in's defaults were settled on. A subclass has defaults of its own."""
    if row.spec.params or not method.traits.built_in:
        return []
    target = target_of("method", row.spec)
    cls = target if isinstance(target, type) else type(target)
    return list(vars(cls).get("designed_on", ()))


def _departures(suite: Suite, method: Component, dataset: Component) -> list[str]:
    """Return the parameters in which a method differs from every value that the suite gives its own rows."""
    given: dict[str, list[Any]] = {}
    for spec in map(as_spec, suite.methods):
        for name, value in spec.params.items():
            given.setdefault(name, []).append(canonical(value_on(dataset, value)))
    return [name for name, value in method.params.items() if name in given and canonical(value) not in given[name]]


def _published(suite: Suite, label: str, method: Component, dataset: Component) -> tuple[float, float, int] | None:
    """Return the published figures, but only where the method's and the dataset's settings are the suite's own."""
    figures = suite.published.get(label)
    if not figures:
        return None
    own_rows = [spec for spec in map(as_spec, suite.methods) if plain_label(spec) == label]
    own_datasets = (resolve("dataset", as_spec(spec)) for spec in suite.datasets)
    is_own_method = any(method_on(spec, dataset).identity == method.identity for spec in own_rows)
    is_own_dataset = any((own.name, own.params) == (dataset.name, dataset.params) for own in own_datasets)
    return figures.get(dataset.params.get(suite.across or "")) if is_own_method and is_own_dataset else None
