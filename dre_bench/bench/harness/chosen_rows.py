"""Applying the user's choice of methods and datasets to a suite."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from dre_bench.plugins.components import name_of, resolve
from dre_bench.plugins.identity import digest
from dre_bench.plugins.parameters import as_spec, parse_value, split_list
from dre_bench.plugins.registry import BUILT_IN, BuiltIn, Kind, origins, unknown
from dre_bench.protocol import InputError, Spec


def choose(own: Sequence[Any], only: Sequence[Any], added: Sequence[Any], kind: Kind = "method") -> list[Spec]:
    """Return the methods or datasets to run: the suite's ``own``, or else ``only`` those, and then the ``added``.

    A name that the suite has gets the suite's settings, and any parameters given with it override those. If a plug-in
    has the name of a built-in row, the suite's row stays built-in, and a name that the user gives means the plug-in.
    """
    plug_ins = {name for name, origin in origins(kind).items() if origin != BUILT_IN}

    def is_shadowed(row: Spec) -> bool:
        return isinstance(row.target, BuiltIn) and row.target in plug_ins

    rows = [as_spec(row) for row in own]
    named = [row for row in rows if row.label or not is_shadowed(row)]
    chosen = [row for request in only for row in _matching(named, request, is_shadowed)] if only else list(rows)
    chosen += [_matching(named, request, is_shadowed)[0] for request in added]
    theirs = {name_of(row) for row in chosen if not is_shadowed(row)}
    for position, row in enumerate(chosen):
        if is_shadowed(row) and row.target in theirs and not row.label:
            chosen[position] = replace(row, label=f"{row.target} (built-in)")
    return list({_likeness(row): row for row in chosen}.values())


def filter_datasets(specs: Sequence[Spec], where: Mapping[str, Any]) -> list[Spec]:
    """Keep the datasets whose parameters, or whose ``label``, have one of the listed values, each once."""
    kept = [(spec, {"label": spec.label, **resolve("dataset", spec).params}) for spec in specs]
    for key, wanted in where.items():
        values = list(wanted) if isinstance(wanted, list | tuple | set) else [wanted]
        offered = [params[key] for _, params in kept if key in params]
        if not offered:
            raise unknown("dataset parameter", key, (name for _, params in kept for name in params))
        values = [value for given in values for value in _values_in(given, offered)]
        for value in values:
            if value not in offered:
                choices = "; ".join(dict.fromkeys(map(str, offered)))
                raise InputError(f"No dataset here has {key}={value}. The values are: {choices}.")
        kept = [(spec, params) for spec, params in kept if key in params and params[key] in values]
    # A typed parameter can make two of the suite's datasets the same.
    distinct = {
        (spec.target, digest(params)) if isinstance(spec.target, str) else id(spec): spec for spec, params in kept
    }
    return list(distinct.values())


def _values_in(given: Any, offered: Sequence[Any]) -> list[Any]:
    """Split text into values at its commas. An offered value that itself holds commas is kept whole."""
    if not isinstance(given, str) or given in offered:
        return [given]
    by_pieces = {tuple(split_list(value)): value for value in offered if isinstance(value, str)}
    pieces, values = split_list(given), []
    while pieces:
        count = next((count for count in range(len(pieces), 0, -1) if tuple(pieces[:count]) in by_pieces), 0)
        values.append(by_pieces[tuple(pieces[:count])] if count else parse_value(pieces[0]))
        del pieces[: count or 1]
    return values or [given]


def _matching(rows: Sequence[Spec], request: Any, is_shadowed: Callable[[Spec], bool]) -> list[Spec]:
    if isinstance(request, str) and (labelled := [row for row in rows if row.label == request]):
        return labelled
    spec = as_spec(request)
    if not isinstance(spec.target, str):
        return [spec]
    found = [row for row in rows if (row.label or name_of(row)) == spec.target]
    if not found:
        rows = [row for row in rows if not is_shadowed(row)]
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
    return (
        row.target if isinstance(row.target, str) else id(row.target),
        row.label,
        row.budget,
        repr(sorted(row.params.items())),
    )
