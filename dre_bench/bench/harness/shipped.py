"""Scores of the reference runs, which the package carries so that nobody need compute the baselines again.

Each reference run is one gzipped JSON file, with these members:

- ``trials`` maps a cell's key and a trial's number to its ``fit`` (status, cause, details and, for some, seconds) and
  its ``scores`` by metric key. Some first trials also have ``ratios``: log ratios on a few test rows, for figures.
- ``rows`` maps each cell's key to the signature of the rows of its first trial.
- ``provenance`` lists what computed them.
- ``roster`` lists the run's rows, if its suite has a standing.
"""

import base64
import gzip
import json
import logging
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from dre_bench.bench.harness.draws import checked_draw, same_rows
from dre_bench.bench.harness.plan import Cell, Plan
from dre_bench.bench.harness.roster import listings_of
from dre_bench.bench.harness.store import FIT, Record, Store
from dre_bench.common.files import atomic
from dre_bench.protocol import Array

FOLDER = Path(__file__).parents[2] / "reference"
SHIPPED = "shipped"  # the device of a trial that came with the package
SHIPPED_SEED = 0
Shipped = dict[str, Any]
_log = logging.getLogger(__name__)


def all_shipped() -> Iterator[tuple[str, Shipped]]:
    for path in sorted(FOLDER.glob("*.json.gz")):
        yield (name := path.name.removesuffix(".json.gz")), read_shipped(name)


def read_shipped(name: str) -> Shipped:
    if not (path := FOLDER / f"{name}.json.gz").exists():
        return {"provenance": [], "trials": {}, "rows": {}, "roster": []}
    shipped: Shipped = json.loads(gzip.decompress(path.read_bytes()))
    return shipped


def borrow(plan: Plan, store: Store) -> Shipped:
    """Return the shipped trials that a run needs and its store lacks.

    One that lacks a metric is left out. So is a dataset that draws other rows here, as it would if a library changed
    a random stream.
    """
    cells = {cell.key: cell for cell in plan.cells if cell.key not in plan.refit}
    other_rows = set()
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
                whole = entry["fit"]["status"] != "ok" or cells[key].metrics.keys() <= entry["scores"].keys()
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


def shipped_record(entry: Mapping[str, Any], trial: int, stage: str) -> Record | None:
    """Return one stage of a shipped trial, as a store would hold it."""
    if stage == FIT:
        return Record(trial, FIT, device=SHIPPED, **entry["fit"])
    return Record(trial, stage, "ok", value=entry["scores"][stage]) if stage in entry["scores"] else None


def borrowed_ratios(run: Mapping[str, Any], key: str) -> Array | None:
    """Return a borrowed cell's log ratios on the test rows that figures show, as (sides, rows), if they are shipped."""
    if (text := borrowed_trials(run, key).get("0", {}).get("ratios")) is None:
        return None
    return np.frombuffer(base64.b64decode(text), "<f2").astype(np.float64).reshape(2, -1)


def ship(name: str, plan: Plan, store: Store) -> Path:
    """Add a plan's finished trials to a shipped file, and drop the trials that are not the plan's."""
    shipped, run = read_shipped(name), plan.description
    trials, signatures = {}, shipped["rows"]
    for cell in plan.cells:
        entries = {trial: x for trial, x in shipped["trials"].get(cell.key, {}).items() if int(trial) < plan.trials}
        for trial in range(plan.trials):
            if store.settled(cell.key, trial) and not store.missing_scores(cell.key, trial, cell.metrics):
                entries[str(trial)] = _entry(store, cell, trial, with_ratios=bool(run["edition"]) and not run["tune"])
                if (origin := store.batch_of(cell.key, trial).provenance) not in shipped["provenance"]:
                    shipped["provenance"].append(origin)
        if (signature := store.signature(cell.key, 0)) is not None:
            signatures[cell.key] = signature.round(5).tolist()
        if entries and cell.key in signatures:
            trials[cell.key] = entries
    content = {"provenance": shipped["provenance"], "trials": trials, "rows": {key: signatures[key] for key in trials}}
    content["roster"] = list(map(asdict, listings_of(run).values())) if run["edition"] else []
    with atomic(path := FOLDER / f"{name}.json.gz") as stream:
        stream.write(gzip.compress(json.dumps(content, sort_keys=True).encode(), mtime=0))
    return path


def _entry(store: Store, cell: Cell, trial: int, with_ratios: bool) -> dict[str, Any]:
    fit = vars(store.find(cell.key, trial))
    entry: dict[str, Any] = {
        "fit": {name: fit[name] for name in ("status", "cause", "details", "seconds", "predict_seconds")},
        "scores": {key: score.value for key in cell.metrics if (score := store.find(cell.key, trial, key))},
    }
    if with_ratios and trial == 0 and (ratios := store.few_ratios(cell.key)) is not None:
        largest = np.finfo(np.float16).max
        entry["ratios"] = base64.b64encode(ratios.clip(-largest, largest).astype("<f2").tobytes()).decode()
    return entry
