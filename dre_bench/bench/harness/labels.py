"""Distinct names for a run's rows and datasets."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from dre_bench.plugins.parameters import with_settings


def distinctions(datasets: Sequence[Mapping[str, Any]], ignore: str | None = None) -> list[str]:
    """Return what sets each dataset apart from the others, from its ``name`` and ``params``."""
    first: dict[str, Mapping[str, Any]] = {}
    varying = set()
    for dataset in datasets:
        own, other = dataset["params"], first.setdefault(dataset["name"], dataset["params"])
        varying |= {(dataset["name"], key) for key in {*own, *other} - {ignore} if own.get(key) != other.get(key)}

    def words(name: str, params: Mapping[str, Any]) -> str:
        settings = [f"{key}={value}" for key, value in params.items() if (name, key) in varying]
        return " ".join([name, *settings] if len(first) > 1 else settings)

    return [words(dataset["name"], dataset["params"]) for dataset in datasets]


def task_names(run: Mapping[str, Any]) -> list[str]:
    """Return each dataset's given label, or else its name and parameters, which are the same in any run."""
    return [
        x["label"] if x["named"] else with_settings(x["name"], {key: x["params"][key] for key in x["keyed"]})
        for x in run["datasets"]
    ]


def facets(run: Mapping[str, Any]) -> dict[str, dict[int, str]]:
    """Group the datasets that differ in ``across`` alone, or else by kind: heading -> position -> column title."""
    across, datasets = run["across"], run["datasets"]
    groups: dict[str, dict[int, str]] = {}
    if not all(across in dataset["params"] for dataset in datasets):
        for column, dataset in enumerate(datasets):
            groups.setdefault(kind_and_error(dataset), {})[column] = dataset["label"]
        return groups
    for column, (dataset, heading) in enumerate(zip(datasets, distinctions(datasets, ignore=across), strict=True)):
        groups.setdefault(heading, {})[column] = f"{across}={dataset['params'][across]}"
    return groups


def kind_and_error(dataset: Mapping[str, Any]) -> str:
    """Return a heading for the tasks that are scored like this one, or nothing if it declares no error."""
    if "error" not in dataset:
        return ""
    return f"{dataset.get('kind', 'other tasks').capitalize()}. {dataset['error']['title']}"


def numbered(labels: Sequence[str]) -> list[str]:
    """Make labels distinct."""
    seen: Counter[str] = Counter()
    distinct = []
    for label in labels:
        seen[label] += 1
        distinct.append(label if seen[label] == 1 else f"{label} ({seen[label]})")
    return distinct
