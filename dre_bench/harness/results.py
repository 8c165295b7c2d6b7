"""A run's stored records as tidy tables."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd

from dre_bench.harness.store import Store
from dre_bench.protocol import Array

_TRIAL_COLUMNS = ["method", "column", "trial", "metric", "value", "status", "cause"]
_FIT_COLUMNS = ["method", "column", "trial", "status", "seconds", "stack", "device", "details"]


@dataclass(frozen=True)
class Results:
    """In both frames ``column`` is the dataset's position in ``run["datasets"]``."""

    run: Mapping[str, Any]
    store: Store
    scores: pd.DataFrame
    fits: pd.DataFrame
    provenance: list[Mapping[str, str]]

    @property
    def methods(self) -> dict[str, str]:
        """Each row's label, and the name of its method."""
        return {cell["label"]: cell["method"] for cell in self.run["cells"]}

    def trials(self) -> pd.DataFrame:
        """The public table, which is trials.csv."""
        columns = ["method", "dataset", "trial", "metric", "value", "status"]
        frame = self.with_datasets(self.scores.drop(columns="cause"))
        return frame[columns + [name for name in frame if name not in columns]]

    def with_datasets(self, frame: pd.DataFrame) -> pd.DataFrame:
        """Replace ``column`` with the dataset's name and parameters."""
        datasets = pd.DataFrame([{"dataset": x["name"], **x["params"]} for x in self.run["datasets"]], dtype=object)
        # A parameter that some datasets lack stays as it is, so that 10 is not written as 10.0.
        datasets = datasets.apply(lambda values: values if values.isna().any() else values.infer_objects())
        datasets = datasets.rename(columns=lambda name: f"{name}_parameter" if name in frame else name)
        return frame.join(datasets, on="column").drop(columns="column")

    def histories(self, cell: Mapping[str, Any], series: str) -> list[Array]:
        trials = [trial for trial in range(self.run["trials"]) if self.store.settled(cell["key"], trial)]
        return self.store.histories(cell["key"], trials, series)


def collect(run: Mapping[str, Any], store: Store) -> Results:
    """Trials that have not finished are absent. A failed fit gives a row for every metric."""
    scores, fits, files = [], [], {}
    for cell in run["cells"]:
        for trial in range(run["trials"]):
            if (fit := store.find(cell["key"], trial)) is None:
                continue
            place = cell["label"], cell["column"], trial
            fits.append((*place, fit.status, fit.seconds, fit.stack, fit.device, json.dumps(fit.details)))
            files[store.file_of(cell["key"], trial)] = True
            for metric in run["metrics"]:
                if record := store.find(cell["key"], trial, metric["key"]) if fit.status == "ok" else fit:
                    scores.append((*place, metric["name"], record.value, record.status, record.cause))
    distinct = {json.dumps(store.provenance[path]): store.provenance[path] for path in files}
    return Results(
        run,
        store,
        pd.DataFrame(scores, columns=_TRIAL_COLUMNS).astype({"value": float, "column": int, "trial": int}),
        pd.DataFrame(fits, columns=_FIT_COLUMNS).astype({"seconds": float, "column": int}),
        list(distinct.values()),
    )
