"""The rows of a run's tables: the chosen methods, labelled, swept and tuned."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from math import prod
from typing import Any

from dre_bench.bench.harness.labels import numbered
from dre_bench.introspection import signature_of
from dre_bench.plugins.components import Component, arguments_of, name_of, resolve, target_of
from dre_bench.plugins.parameters import as_spec, with_settings
from dre_bench.plugins.registry import BuiltIn, unknown
from dre_bench.protocol import InputError, PerDataset, Spec

MOST_SWEPT = 10_000  # rows that one method becomes


@dataclass(frozen=True)
class RowSpec:
    """A row as it was asked for, before its method is resolved."""

    spec: Spec
    label: str  # what files and options call it
    title: str  # what tables call it: the label, with every setting that differs from the suite's
    unswept_title: str
    fixed: frozenset[str]  # the parameters that the user set or swept, which tuning must leave alone
    swept: Mapping[str, Any] = field(default_factory=dict)


def make_rows(
    specs: Sequence[Spec], own: Sequence[Any], sweep: Mapping[str, Sequence[Any]], budget: int | None
) -> list[RowSpec]:
    """Return a row for each method and each point of the sweep. ``own`` holds the suite's own methods."""
    offered = [_parameters(spec) if sweep else set() for spec in specs]
    for name, values in sweep.items():
        if not any(name in parameters for parameters in offered):
            raise unknown("method parameter to sweep:", name, set().union(*offered))
        if len(values) == 0:
            raise InputError(f"The sweep over {name} has no values.")
    counts = Counter(map(plain_label, specs))
    rows: list[RowSpec] = []
    for spec, parameters in zip(specs, offered, strict=True):
        grid = {name: values for name, values in sweep.items() if name in parameters}
        row = _row(spec, own, has_namesake=counts[plain_label(spec)] > 1, swept=set(grid))
        if budget is not None:
            row = replace(row, spec=replace(spec, budget=budget))
        rows += _sweep(row, grid)
    labels = numbered([row.label for row in rows])
    titles = numbered([row.title for row in rows])
    return [replace(row, label=label, title=title) for row, label, title in zip(rows, labels, titles, strict=True)]


def plain_label(spec: Spec) -> str:
    return spec.label or name_of(spec)


def methods_for(row: RowSpec, datasets: Sequence[Component]) -> list[Component]:
    """Resolve a row's method for each dataset."""
    if any(isinstance(value, PerDataset) for value in row.spec.params.values()):
        return [method_on(row.spec, dataset, row.fixed) for dataset in datasets]
    return [resolve("method", row.spec, row.fixed, to_fit=False)] * len(datasets)


def method_on(spec: Spec, dataset: Component, fixed: Collection[str] = ()) -> Component:
    params = {name: value_on(dataset, value) for name, value in spec.params.items()}
    return resolve("method", replace(spec, params=params), fixed, to_fit=False)


def value_on(dataset: Component, value: Any) -> Any:
    """Return the value that a method's parameter has on this dataset."""
    if not isinstance(value, PerDataset):
        return value
    return value.values.get(dataset.params.get(value.parameter), value.otherwise)


def _row(spec: Spec, own: Sequence[Any], *, has_namesake: bool, swept: set[str]) -> RowSpec:
    name = plain_label(spec)
    originals = [row for row in map(as_spec, own) if plain_label(row) == name]
    base = originals[0].params if len(originals) == 1 else {}
    changes = {
        key: value for key, value in spec.params.items() if key not in swept and (key not in base or base[key] != value)
    }
    if has_namesake:
        tuning = {"tune": spec.budget} if spec.budget else {}
        label = title = with_settings(name, changes | tuning)
    elif spec.label and not originals:  # the user's own name for it
        label = title = name
    else:
        label = with_settings(name, {key: value for key, value in changes.items() if key == "network"})
        title = with_settings(name, changes)
    return RowSpec(spec, label, title, unswept_title=title, fixed=frozenset(changes) | _described(spec))


def _described(spec: Spec) -> set[str]:
    """Return the parameters that a row's label may describe. A user's label may describe any that they set."""
    is_users = not isinstance(spec.target, BuiltIn)
    return {key for key in spec.params if spec.label and (is_users or f"{key}=" in spec.label)}


def _sweep(row: RowSpec, grid: Mapping[str, Sequence[Any]]) -> Iterator[RowSpec]:
    if prod(map(len, grid.values())) > MOST_SWEPT:
        raise InputError(f"The sweep gives {row.label} more than {MOST_SWEPT:,} rows.")
    spec = row.spec
    if grid:
        target = target_of("method", spec)
        if not isinstance(target, type):
            spec = replace(spec, target=type(target), params=arguments_of(target))
    for values in product(*grid.values()):
        point = dict(zip(grid, values, strict=True))
        yield RowSpec(
            replace(spec, params={**spec.params, **point}),
            label=with_settings(row.label, point),
            title=with_settings(row.title, point),
            unswept_title=row.title,
            fixed=row.fixed | set(grid),
            swept=point,
        )


def _parameters(spec: Spec) -> set[str]:
    target = target_of("method", spec)
    return set(signature_of(target if isinstance(target, type) else type(target)).parameters)
