"""How a run's datasets are arranged, in tables and figures alike."""

from collections.abc import Mapping
from typing import Any

from dre_bench.bench.harness.labels import distinctions


def facets(run: Mapping[str, Any]) -> dict[str, dict[int, str]]:
    """Group the datasets that differ in ``across`` alone: heading -> position -> column title."""
    across, datasets = run["across"], run["datasets"]
    if not all(across in dataset["params"] for dataset in datasets):
        return {"": {column: dataset["label"] for column, dataset in enumerate(datasets)}}
    groups: dict[str, dict[int, str]] = {}
    for column, (dataset, heading) in enumerate(zip(datasets, distinctions(datasets, ignore=across), strict=True)):
        groups.setdefault(heading, {})[column] = f"{across}={dataset['params'][across]}"
    return groups
