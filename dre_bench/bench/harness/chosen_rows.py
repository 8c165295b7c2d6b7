"""Applying the user's choice of methods and datasets to a suite."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from dre_bench.plugins.components import name_of, resolve
from dre_bench.plugins.parameters import as_spec
from dre_bench.plugins.registry import unknown
from dre_bench.protocol import InputError, Spec


def choose(own: Sequence[Any], only: Sequence[Any], added: Sequence[Any]) -> list[Spec]:
    """A name that the suite has takes the suite's settings, and any parameters go on top of those."""
    rows = [as_spec(row) for row in own]
    chosen = [row for request in only for row in _matching(rows, request)] if only else list(rows)
    chosen += [_matching(rows, request)[0] for request in added]
    return list({_likeness(row): row for row in chosen}.values())


def filter_datasets(specs: Sequence[Spec], where: Mapping[str, Any]) -> list[Spec]:
    """Keep the datasets whose parameters, or whose ``label``, have one of the listed values."""
    kept = [(spec, {"label": spec.label, **resolve("dataset", spec).params}) for spec in specs]
    for key, wanted in where.items():
        values = list(wanted) if isinstance(wanted, list | tuple | set) else [wanted]
        offered = [params[key] for _, params in kept if key in params]
        if not offered:
            raise unknown("dataset parameter", key, (name for _, params in kept for name in params))
        for value in values:
            if value not in offered:
                choices = ", ".join(dict.fromkeys(map(str, offered)))
                raise InputError(f"No dataset here has {key}={value}. The values are: {choices}.")
        kept = [(spec, params) for spec, params in kept if key in params and params[key] in values]
    return [spec for spec, _ in kept]


def _matching(rows: Sequence[Spec], request: Any) -> list[Spec]:
    if isinstance(request, str) and (labelled := [row for row in rows if row.label == request]):
        return labelled
    spec = as_spec(request)
    if not isinstance(spec.target, str):
        return [spec]
    found = [row for row in rows if (row.label or name_of(row)) == spec.target]
    if not found:
        # A row's label may spell out a parameter, so it does not survive a change of parameters.
        found = [replace(row, label=None) if spec.params else row for row in rows if name_of(row) == spec.target]
    merged = [
        replace(
            row, params={**row.params, **spec.params}, label=spec.label or row.label, budget=spec.budget or row.budget
        )
        for row in found
    ]
    return merged or [spec]


def _likeness(row: Spec) -> tuple[object, ...]:
    return row.target if isinstance(row.target, str) else id(row.target), row.label, row.budget, repr(row.params)
