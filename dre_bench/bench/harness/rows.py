"""The rows of a run's tables: the chosen methods, labelled, swept and tuned."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from math import prod
from typing import Any

from dre_bench.bench.harness.labels import numbered
from dre_bench.introspection import signature_of
from dre_bench.plugins.components import arguments_of, name_of, target_of
from dre_bench.plugins.parameters import as_spec, with_settings
from dre_bench.plugins.registry import BuiltIn, unknown
from dre_bench.protocol import InputError, Spec

MOST_SWEPT = 10_000  # rows that one method becomes


@dataclass(frozen=True)
class Row:
    spec: Spec
    label: str  # what files and options call it
    title: str  # what tables call it: the label, with every setting that differs from the suite's
    family: str  # its title before the sweep
    fixed: frozenset[str]  # the parameters that the user set or swept, which tuning must leave alone
    swept: Mapping[str, Any] = field(default_factory=dict)


def make_rows(
    specs: Sequence[Spec], own: Sequence[Any], sweep: Mapping[str, Sequence[Any]], budget: int | None
) -> list[Row]:
    """Return a row for each method and each point of the sweep. ``own`` holds the suite's own methods."""
    offered = [_parameters(spec) if sweep else set() for spec in specs]
    for name, values in sweep.items():
        if not any(name in parameters for parameters in offered):
            raise unknown("method parameter to sweep:", name, set().union(*offered))
        if len(values) == 0:
            raise InputError(f"The sweep over {name} has no values.")
    counts = Counter(_plain_label(spec) for spec in specs)
    rows: list[Row] = []
    for spec, parameters in zip(specs, offered, strict=True):
        grid = {name: values for name, values in sweep.items() if name in parameters}
        rows += _sweep(_row(spec, own, counts[_plain_label(spec)] > 1, set(grid), budget), grid)
    labels, titles = numbered([row.label for row in rows]), numbered([row.title for row in rows])
    return [replace(row, label=label, title=title) for row, label, title in zip(rows, labels, titles, strict=True)]


def _row(spec: Spec, own: Sequence[Any], has_namesake: bool, swept: set[str], budget: int | None) -> Row:
    name = _plain_label(spec)
    originals = [row for row in map(as_spec, own) if _plain_label(row) == name]
    base = originals[0].params if len(originals) == 1 else {}
    changes = {key: x for key, x in spec.params.items() if key not in swept and (key not in base or base[key] != x)}
    in_label = changes if has_namesake else {key: x for key, x in changes.items() if key == "network"}
    fixed = frozenset(changes) | _described(spec)
    if spec.label and not originals:  # the user's own name for it
        changes = in_label = in_label if has_namesake else {}
    tuning = {"tune": spec.budget} if spec.budget and has_namesake else {}
    label, title = (with_settings(name, {**shown, **tuning}) for shown in (in_label, changes))
    return Row(replace(spec, budget=spec.budget if budget is None else budget), label, title, title, fixed)


def _described(spec: Spec) -> set[str]:
    """Return the parameters that a row's label may describe. A user's label may describe any that they set."""
    is_users = not isinstance(spec.target, BuiltIn)
    return {key for key in spec.params if spec.label and (is_users or f"{key}=" in spec.label)}


def _sweep(row: Row, grid: Mapping[str, Sequence[Any]]) -> Iterator[Row]:
    if prod(map(len, grid.values())) > MOST_SWEPT:
        raise InputError(f"The sweep gives {row.label} more than {MOST_SWEPT:,} rows.")
    spec = row.spec
    if grid and not isinstance(target := target_of("method", spec), type):
        spec = replace(spec, target=type(target), params=arguments_of(target))
    for values in product(*grid.values()):
        point = dict(zip(grid, values, strict=True))
        label, title = with_settings(row.label, point), with_settings(row.title, point)
        yield Row(replace(spec, params={**spec.params, **point}), label, title, row.title, row.fixed | set(grid), point)


def _plain_label(spec: Spec) -> str:
    return spec.label or name_of(spec)


def _parameters(spec: Spec) -> set[str]:
    target = target_of("method", spec)
    return set(signature_of(target if isinstance(target, type) else type(target)).parameters)
