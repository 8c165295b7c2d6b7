"""Scores of the reference runs, which the package carries so that nobody need compute the baselines again.

A part is one suite's gzipped JSON: ``provenance``, and ``trials``, which maps a cell's key and a trial's number to
its ``fit`` (status, cause, details and, in newer parts, seconds) and its ``scores`` by metric key.
Those also have ``cells``, from each key to the labels of its row and task.
"""

import gzip
import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from dre_bench.bench.harness.store import Store
from dre_bench.common.files import atomic

FOLDER = Path(__file__).parents[2] / "reference"
Part = dict[str, Any]


def parts() -> Iterator[tuple[str, Part]]:
    for path in sorted(FOLDER.glob("*.json.gz")):
        yield (name := path.name.removesuffix(".json.gz")), read_part(name)


def read_part(name: str) -> Part:
    path = FOLDER / f"{name}.json.gz"
    return json.loads(gzip.decompress(path.read_bytes())) if path.exists() else {"provenance": [], "trials": {}}


def borrow(run: Mapping[str, Any], store: Store) -> Part:
    """The shipped trials that the run needs and the store lacks. One that lacks a metric is computed afresh."""
    keys, metrics = {cell["key"] for cell in run["cells"]}, [metric["key"] for metric in run["metrics"]]
    borrowed: Part = {"provenance": [], "trials": {}}
    for _, part in parts():
        for key in keys & part["trials"].keys():
            for trial, entry in part["trials"][key].items():
                whole = entry["fit"]["status"] != "ok" or all(metric in entry["scores"] for metric in metrics)
                if whole and int(trial) < run["trials"] and not store.settled(key, int(trial)):
                    borrowed["trials"].setdefault(key, {})[trial] = entry
                    borrowed["provenance"] += [x for x in part["provenance"] if x not in borrowed["provenance"]]
    return borrowed


def borrowed_trials(run: Mapping[str, Any], key: str) -> Mapping[str, Any]:
    """A run's description keeps a copy of what it borrowed, so its report outlives this release's scores."""
    trials: Mapping[str, Any] = run["shipped"]["trials"].get(key, {})
    return trials


def ship(name: str, run: Mapping[str, Any], store: Store, cells: Mapping[str, Sequence[str]]) -> Path:
    """Add a run's finished trials to a part, and drop later trials and the keys that are not among its ``cells``."""
    part = read_part(name)
    for key, trial in ((cell["key"], trial) for cell in run["cells"] for trial in range(run["trials"])):
        if (fit := store.find(key, trial)) and store.settled(key, trial):
            scores = {metric["key"]: store.find(key, trial, metric["key"]) for metric in run["metrics"]}
            part["trials"].setdefault(key, {})[str(trial)] = {
                "fit": {"status": fit.status, "cause": fit.cause, "details": fit.details, "seconds": fit.seconds},
                "scores": {metric: score.value for metric, score in scores.items() if score and score.status == "ok"},
            }
            if (origin := store.provenance[store.file_of(key, trial)]) not in part["provenance"]:
                part["provenance"].append(origin)
    part["trials"] = {
        key: {trial: entry for trial, entry in trials.items() if int(trial) < run["trials"]}
        for key, trials in part["trials"].items()
        if key in cells
    }
    part["cells"] = dict(cells)
    with atomic(path := FOLDER / f"{name}.json.gz") as stream:
        stream.write(gzip.compress(json.dumps(part, sort_keys=True).encode(), mtime=0))
    return path
