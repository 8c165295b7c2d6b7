"""Distinct names for a run's rows and tasks."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from dre_bench.bench.harness.description import Run, RunTask
from dre_bench.plugins.identity import digest
from dre_bench.plugins.parameters import with_settings


def task_id(name: str, settings: Mapping[str, Any]) -> str:
    return str(digest([name, sorted(settings.items())]))


def labelled(tasks: Sequence[RunTask]) -> list[RunTask]:
    """Label tasks by what sets them apart. A label that the user gave stays."""
    labels = [
        task.label if task.named else words or task.name
        for task, words in zip(tasks, _distinctions(tasks), strict=True)
    ]
    return [task.but(label=label) for task, label in zip(tasks, numbered(labels), strict=True)]


def spelled(task: RunTask) -> str:
    """Return a task's dataset as ``--dataset`` takes it."""
    return with_settings(task.name, task.settings)


def task_names(run: Run) -> list[str]:
    """Return each task's given label, or else its name and parameters, which are the same in any run."""
    return [task.label if task.named else spelled(task) for task in run.tasks]


def facets(tasks: Sequence[RunTask], across: str | None, *, names_errors: bool = True) -> dict[str, dict[int, str]]:
    """Group the tasks that differ in ``across`` alone, or else by kind: heading -> position -> column title."""
    groups: dict[str, dict[int, str]] = {}
    if across is None or not all(across in task.params for task in tasks):
        for column, task in enumerate(tasks):
            heading = kind_and_error(task) if names_errors else _kind(task)
            groups.setdefault(heading, {})[column] = task.label
        return groups
    for column, heading in enumerate(_distinctions(tasks, ignore=across)):
        groups.setdefault(heading, {})[column] = f"{across}={tasks[column].params[across]}"
    return groups


def kind_and_error(task: RunTask) -> str:
    """Return a heading for the tasks that are scored like this one, or nothing if it declares neither."""
    return f"{_kind(task)}. {task.error.title}" if task.error else _kind(task)


def _kind(task: RunTask) -> str:
    kind = task.kind or ("other tasks" if task.error else "")
    return kind[:1].upper() + kind[1:]


def numbered(labels: Sequence[str]) -> list[str]:
    """Make labels distinct."""
    seen: Counter[str] = Counter()
    distinct = []
    for label in labels:
        seen[label] += 1
        distinct.append(label if seen[label] == 1 else f"{label} ({seen[label]})")
    return distinct


def _distinctions(tasks: Sequence[RunTask], ignore: str | None = None) -> list[str]:
    """Return what sets each task apart from the others, from its name and parameters."""
    first: dict[str, RunTask] = {}
    varying = set()
    for task in tasks:
        other = first.setdefault(task.name, task)
        for key in {*task.params, *other.params} - {ignore}:
            if task.params.get(key) != other.params.get(key):
                varying.add((task.name, key))

    def words(task: RunTask) -> str:
        settings = [f"{key}={value}" for key, value in task.params.items() if (task.name, key) in varying]
        return " ".join([task.name, *settings] if len(first) > 1 else settings)

    return list(map(words, tasks))
