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
    if only:
        chosen = []
        for request in only:
            chosen += _matching(named, request, is_shadowed)
    else:
        chosen = list(rows)
    for request in added:
        matches = _matching(named, request, is_shadowed)
        chosen.append(matches[0])

    unshadowed_names = {name_of(row) for row in chosen if not is_shadowed(row)}
    for position, row in enumerate(chosen):
        if is_shadowed(row) and row.target in unshadowed_names and not row.label:
            chosen[position] = replace(row, label=f"{row.target} (built-in)")
    distinct = {_likeness(row): row for row in chosen}
    return list(distinct.values())


def filter_datasets(specs: Sequence[Spec], where: Mapping[str, Any]) -> list[Spec]:
    """Keep the datasets whose parameters, or whose ``label``, have one of the listed values, each once."""
    kept = []
    for spec in specs:
        params = {"label": spec.label, **resolve("dataset", spec).params}
        kept.append((spec, params))
    for key, wanted in where.items():
        offered = [params[key] for _, params in kept if key in params]
        if not offered:
            known = [name for _, params in kept for name in params]
            raise unknown("dataset parameter", key, known)
        values = _wanted_values(key, wanted, offered)
        kept = [(spec, params) for spec, params in kept if key in params and params[key] in values]

    # A typed parameter can make two of the suite's datasets the same.
    distinct: dict[object, Spec] = {}
    for spec, params in kept:
        identity = (spec.target, digest(params)) if isinstance(spec.target, str) else id(spec)
        distinct[identity] = spec
    return list(distinct.values())


def _wanted_values(key: str, wanted: Any, offered: Sequence[Any]) -> list[Any]:
    """List the values that the user wants for a parameter, and raise if one is not offered."""
    listed = list(wanted) if isinstance(wanted, list | tuple | set) else [wanted]
    values = [value for given in listed for value in _values_in(given, offered)]
    for value in values:
        if value not in offered:
            choices = "; ".join(dict.fromkeys(map(str, offered)))
            raise InputError(f"No dataset here has {key}={value}. The values are: {choices}.")
    return values


def _values_in(given: Any, offered: Sequence[Any]) -> list[Any]:
    """Split text into values at its commas. An offered value that itself holds commas is kept whole."""
    if not isinstance(given, str) or given in offered:
        return [given]
    by_pieces = {tuple(split_list(value)): value for value in offered if isinstance(value, str)}
    pieces = split_list(given)
    values = []
    while pieces:
        for count in range(len(pieces), 0, -1):  # the longest match first
            start = tuple(pieces[:count])
            if start in by_pieces:
                values.append(by_pieces[start])
                del pieces[:count]
                break
        else:
            values.append(parse_value(pieces.pop(0)))
    return values or [given]


def _matching(rows: Sequence[Spec], request: Any, is_shadowed: Callable[[Spec], bool]) -> list[Spec]:
    """Return the rows that a request names, with its settings applied, or the request itself if it names none."""
    if isinstance(request, str):
        labelled = [row for row in rows if row.label == request]
        if labelled:
            return labelled
    spec = as_spec(request)
    if not isinstance(spec.target, str):
        return [spec]
    found = [row for row in rows if (row.label or name_of(row)) == spec.target]
    if not found:
        found = [row for row in rows if not is_shadowed(row) and name_of(row) == spec.target]
        if spec.params:
            # A row's label may spell out a parameter, so it does not survive a change of parameters.
            found = [replace(row, label=None) for row in found]
    if not found:
        return [spec]
    return [_overridden(row, spec) for row in found]


def _overridden(row: Spec, request: Spec) -> Spec:
    """Return a row with the parameters, label and budget that a request gives in place of its own."""
    params = {**row.params, **request.params}
    label = request.label or row.label
    budget = request.budget or row.budget
    return replace(row, params=params, label=label, budget=budget)


def _likeness(row: Spec) -> tuple[object, ...]:
    """Return a key that is equal for rows that repeat each other."""
    target = row.target if isinstance(row.target, str) else id(row.target)
    params = repr(sorted(row.params.items()))
    return target, row.label, row.budget, params
