"""Scores of the reference runs, which the package carries so that nobody need compute the baselines again.

Each reference run is one gzipped JSON file, with these members:

- ``trials`` maps a cell's key and a trial's number to its ``fit`` (status, cause, details and, for some, seconds) and
  its ``scores`` by metric key.
- ``cells`` maps each key to the labels of its row and task.
- ``rows`` maps each key to the signature of the rows of its first trial.
- ``provenance`` lists what computed them.
"""

import gzip
import json
import logging
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from dre_bench.bench.harness.draws import checked_draw, same_rows
from dre_bench.bench.harness.plan import Plan
from dre_bench.bench.harness.store import Store
from dre_bench.common.files import atomic
from dre_bench.protocol import Array

FOLDER = Path(__file__).parents[2] / "reference"
Shipped = dict[str, Any]
_log = logging.getLogger(__name__)


def all_shipped() -> Iterator[tuple[str, Shipped]]:
    for path in sorted(FOLDER.glob("*.json.gz")):
        yield (name := path.name.removesuffix(".json.gz")), read_shipped(name)


def read_shipped(name: str) -> Shipped:
    if not (path := FOLDER / f"{name}.json.gz").exists():
        return {"provenance": [], "trials": {}, "cells": {}, "rows": {}}
    shipped: Shipped = json.loads(gzip.decompress(path.read_bytes()))
    return shipped


def borrow(plan: Plan, store: Store) -> Shipped:
    """Return the shipped trials that a run needs and its store lacks.

    One that lacks a metric is left out. So is a dataset that draws other rows here, as it would if a library changed
    a random stream.
    """
    cells, other_rows = {cell.key: cell for cell in plan.cells}, set()
    borrowed: Shipped = {"provenance": [], "trials": {}}

    @cache
    def signature(column: int) -> Array:
        cell = next(cell for cell in plan.cells if cell.column == column)
        return checked_draw(cell.dataset.build(), cell.seeds(0)[0], 0).signature

    for _, shipped in all_shipped():
        for key in cells.keys() & shipped["trials"].keys():
            if not same_rows(signature(cells[key].column), shipped["rows"][key]):
                other_rows.add(cells[key].dataset.name)
                continue
            for trial, entry in shipped["trials"][key].items():
                whole = entry["fit"]["status"] != "ok" or all(metric in entry["scores"] for metric in plan.metrics)
                if whole and int(trial) < plan.trials and not store.settled(key, int(trial)):
                    borrowed["trials"].setdefault(key, {})[trial] = entry
                    borrowed["provenance"] += [x for x in shipped["provenance"] if x not in borrowed["provenance"]]
    if other_rows:
        names = ", ".join(sorted(other_rows))
        _log.warning("The shipped scores are of other rows than your libraries draw for %s, and are not used.", names)
    return borrowed


def borrowed_trials(run: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    """Return what a run borrowed for one cell. Its description keeps a copy, so its report outlives these scores."""
    trials: Mapping[str, Any] = run["shipped"]["trials"].get(key, {})
    return trials


def ship(name: str, run: Mapping[str, Any], store: Store, cells: Mapping[str, Sequence[str]]) -> Path:
    """Add a run's finished trials to a shipped file, and drop later trials and the keys that are not in ``cells``."""
    shipped = read_shipped(name)
    for key, trial in ((cell["key"], trial) for cell in run["cells"] for trial in range(run["trials"])):
        if (fit := store.find(key, trial)) and store.settled(key, trial):
            scores = {metric["key"]: store.find(key, trial, metric["key"]) for metric in run["metrics"]}
            shipped["trials"].setdefault(key, {})[str(trial)] = {
                "fit": {
                    name: getattr(fit, name) for name in ("status", "cause", "details", "seconds", "predict_seconds")
                },
                "scores": {metric: score.value for metric, score in scores.items() if score and score.status == "ok"},
            }
            if trial == 0 and (rows := store.signature(key, 0)) is not None:
                shipped["rows"][key] = rows.round(5).tolist()
            if (origin := store.provenance[store.file_of(key, trial)]) not in shipped["provenance"]:
                shipped["provenance"].append(origin)
    kept = cells.keys() & shipped["trials"].keys() & shipped["rows"].keys()
    shipped["trials"] = {
        key: {trial: entry for trial, entry in shipped["trials"][key].items() if int(trial) < run["trials"]}
        for key in kept
    }
    shipped["cells"], shipped["rows"] = ({key: source[key] for key in kept} for source in (cells, shipped["rows"]))
    with atomic(path := FOLDER / f"{name}.json.gz") as stream:
        stream.write(gzip.compress(json.dumps(shipped, sort_keys=True).encode(), mtime=0))
    return path
