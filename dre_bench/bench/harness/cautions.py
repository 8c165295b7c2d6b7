"""What a reader must know of a row before comparing it with the others."""

from collections.abc import Sequence
from typing import Any

from dre_bench.bench.harness.rows import Row
from dre_bench.plugins.components import Component, name_of, target_of
from dre_bench.plugins.identity import canonical
from dre_bench.plugins.parameters import as_spec
from dre_bench.protocol import PerDataset, Suite


def cautions(row: Row, methods: Sequence[Component], datasets: Sequence[Component], suite: Suite) -> dict[str, Any]:
    is_as_designed = methods[0].traits.built_in and not row.spec.params
    designed_on = designed_for(target_of("method", row.spec)) if is_as_designed else ()
    return {
        "added": _is_added(row, suite),
        "designed_on": list(designed_on),
        "designed_here": any(dataset.name in designed_on for dataset in datasets),
        "departures": _departures(row, methods[0], datasets[0], suite),
    }


def designed_for(method: Any) -> tuple[str, ...]:
    """Return the datasets that a built-in's defaults were settled on. A subclass has defaults of its own."""
    return tuple(vars(method if isinstance(method, type) else type(method)).get("designed_on", ()))


def _is_added(row: Row, suite: Suite) -> bool:
    return (row.spec.label or name_of(row.spec)) not in {x.label or name_of(x) for x in map(as_spec, suite.methods)}


def _departures(row: Row, method: Component, dataset: Component, suite: Suite) -> list[str]:
    """Return the parameters in which an added row differs from every value that the suite gives its own rows."""
    own = list(map(as_spec, suite.methods))
    if not _is_added(row, suite):
        return []
    given: dict[str, list[Any]] = {}
    for name, value in (item for spec in own for item in spec.params.items()):
        given.setdefault(name, []).append(canonical(value_on(dataset, value)))
    return [name for name, value in method.params.items() if name in given and canonical(value) not in given[name]]


def value_on(dataset: Component, value: Any) -> Any:
    return (
        value.values.get(dataset.params.get(value.parameter), value.otherwise)
        if isinstance(value, PerDataset)
        else value
    )
