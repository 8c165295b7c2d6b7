"""How a run's datasets are arranged, in tables and figures alike."""

from collections.abc import Mapping
from typing import Any


def facets(run: Mapping[str, Any]) -> dict[str, dict[int, str]]:
    """Group the datasets that differ in ``across`` alone: heading -> position -> column title."""
    across, datasets = run["across"], run["datasets"]
    if not all(across in dataset["params"] for dataset in datasets):
        return {"": {column: dataset["label"] for column, dataset in enumerate(datasets)}}
    others = [{"dataset": x["name"], **x["params"], across: None} for x in datasets]
    groups: dict[str, dict[int, str]] = {}
    for column, (dataset, own) in enumerate(zip(datasets, others, strict=True)):
        heading = ", ".join(f"{key}={x}" for key, x in own.items() if any(other.get(key) != x for other in others))
        groups.setdefault(heading, {})[column] = f"{across}={dataset['params'][across]}"
    return groups
