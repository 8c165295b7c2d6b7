"""Which suites carry an edition: only a built-in one that declares it, and only while it is unchanged."""

from typing import Any

from dre_bench.plugins import registry
from dre_bench.plugins.identity import digest
from dre_bench.plugins.parameters import as_spec
from dre_bench.protocol import TASK_ERROR, Suite, Task


def official_suite(name: str) -> Suite | None:
    """Return the built-in suite of this name, if there is one and it has an edition."""
    if name not in registry.built_in_names("suite"):
        return None
    suite: Suite = registry.built_in_module("suite", name).SUITE
    return suite if suite.edition else None


def scores_alike(suite: Suite, other: Suite) -> bool:
    """Return whether two suites have the same tasks, errors and trials. Their methods may differ."""
    return _scoring(suite) == _scoring(other)


def has_task_error(suite: Suite) -> bool:
    """Return whether a suite scores each task by the error that it declares."""
    return any(getattr(metric, "name", None) == TASK_ERROR for metric in suite.metrics)


def _scoring(suite: Suite) -> list[Any]:
    tasks = []
    for spec in map(as_spec, suite.datasets):
        declared = (spec.kind, spec.error) if isinstance(spec, Task) else None
        tasks.append((spec.target, digest(spec.params), declared))
    return [tasks, suite.trials, suite.summary, has_task_error(suite)]
