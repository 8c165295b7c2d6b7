"""Joining runs from several machines into one folder."""

import json
import logging
import shutil
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations, product
from pathlib import Path
from typing import Any

import pandas as pd

from dre_bench.bench.harness.labels import distinctions, numbered
from dre_bench.bench.harness.migration import is_early
from dre_bench.bench.harness.staleness import inputs_of
from dre_bench.bench.harness.store import Store, read_description
from dre_bench.bench.run import report
from dre_bench.bench.succession import take_over
from dre_bench.common.files import atomic
from dre_bench.protocol import InputError

_log = logging.getLogger(__name__)
Run = Mapping[str, Any]


def merge(folders: str | Path | Sequence[str | Path], *, out: str | Path, verbose: bool = False) -> pd.DataFrame:
    """Join runs of one suite from several folders. No input is changed.

    Parameters
    ----------
    folders : list of paths
        Each folder's latest run is taken. They must agree in suite, seed, tuning budget, code and data.
    out : path
        The folder for the merged run and its report.
    verbose : bool
        Print the main tables.

    Returns
    -------
    pandas.DataFrame
        The lines of ``trials.csv``, as ``run`` returns them.
    """
    sources = [Path(folders)] if isinstance(folders, str | Path) else list(map(Path, folders))
    out = Path(out)
    if not sources:
        raise InputError("Name the folders to merge.")
    if inside := [source for source in sources if out.resolve().is_relative_to(source.resolve())]:
        raise InputError(f"{inside[0]} is an input, and will not be changed. Choose another --out.")
    if (out / "run.json").exists() and "merged" not in read_description(out):
        raise InputError(f"{out} holds a run of its own. Name it as an input, and choose another --out.")
    runs = [read_description(source) for source in sources]
    _require_comparable(sources, runs)
    stores = [Store(source, run["early_keys"]) for source, run in zip(sources, runs, strict=True)]
    _require_no_early_fits(sources, runs, stores)
    _require_same_inputs(runs, stores)
    files = [batch.path for store in stores for batch in store.batches]  # the undamaged ones
    for path in files:
        with path.open("rb") as original, atomic(out / "store" / path.name) as copy:
            shutil.copyfileobj(original, copy)
    merged, names = Store(out, {}), {path.name for path in files}
    if left_over := [batch.path for batch in merged.batches if batch.path.name not in names]:
        _log.warning(
            "%d files of the earlier merge in %s are in no input, and are renamed to .unmerged.", len(left_over), out
        )
        merged.set_aside(left_over, ".unmerged")
    take_over(out, _union(runs), from_other_suites=True)
    return report(out, verbose=verbose)


def _require_comparable(sources: Sequence[Path], runs: Sequence[Run]) -> None:
    seen: dict[object, tuple[Path, Any]] = {}
    for source, run in zip(sources, runs, strict=True):
        for place, what, value in _claims(run):
            first, known = seen.setdefault(place, (source, value))
            if known != value:
                values = f" ({known} and {value})" if place == what else ""
                raise InputError(f"Cannot merge {first} and {source}: they differ in {what}{values}.")
    for (first, one), (second, other) in combinations(zip(sources, runs, strict=True), 2):
        shared = {label for label, _ in _cells(one).keys() & _cells(other).keys()}
        for label in one["rows"].keys() & other["rows"].keys() - shared:
            if ("key" in one["rows"][label]) != ("key" in other["rows"][label]):
                raise InputError(
                    f"Cannot merge {first} and {second}: one is of an earlier release, and nothing shows that {label} "
                    "is the same method in both. Repeat that run first."
                )


def _claims(run: Run) -> Iterator[tuple[object, str, Any]]:
    """Yield all that must agree between runs: where it applies, its name for the user, and its value."""
    facts = {"suite": run["suite"], "edition": run["edition"] or 1, "seed": run["seed"]}
    for what, value in (facts | {"tuning budget": run["tune"] or 1}).items():
        yield what, what, value
    for metric in run["metrics"]:
        yield ("metric", metric["name"]), f"the code of the metric {metric['name']}", (metric["key"], metric["better"])
    for label, row in run["rows"].items():
        if "guessed" not in row:
            yield ("row", label), f"the settings of {label}", row["title"]
        if "key" in row:
            yield ("row key", label), f"the settings or code of {label}", row["key"]
    for label, name in {cell["label"]: cell["method"] for cell in run["cells"]}.items():
        yield ("method", label), f"the method behind {label}", name
        for path, meaning in run.get("sources", {}).items():  # all that an earlier release says of its code
            if Path(path).stem == name:
                yield ("file", label), f"the code of {label}", meaning
    for dataset in run["datasets"]:
        if dataset["key"]:
            yield ("data", _identity(dataset)), f"the code or files of the dataset {dataset['label']}", dataset["key"]
    for place, cell in _cells(run).items():
        what = f"the settings, code or data of {cell['label']} on {run['datasets'][cell['column']]['label']}"
        yield ("cell", place), what, cell["key"]


def _require_no_early_fits(sources: Sequence[Path], runs: Sequence[Run], stores: Sequence[Store]) -> None:
    """Refuse to put a fit of release 0.1 or 0.2 in the place of a current run's, since some were corrected."""
    cells = [cell for run in runs if run["early_keys"] is None for cell in run["cells"]]
    trials = range(max(run["trials"] for run in runs))
    for source, store in zip(sources, stores, strict=True):
        for cell, trial in product(cells, trials):
            if store.find(cell["key"], trial) and is_early(store.batch_of(cell["key"], trial).provenance):
                raise InputError(
                    f"Cannot merge {source}: it holds an earlier release's fits of {cell['label']}, which would "
                    "replace newer ones. Repeat that run first."
                )


def _require_same_inputs(runs: Sequence[Run], stores: Sequence[Store]) -> None:
    """Refuse to join fits of one row that read different versions of a file."""
    seen: dict[tuple[str, str], tuple[Path, str]] = {}
    for run, store in zip(runs, stores, strict=True):
        for label in run["rows"]:
            keys = {cell["key"] for cell in run["cells"] if cell["label"] == label}
            for _, name, state in inputs_of(store.current_batches(keys)):
                first, digest = seen.setdefault((label, name), (store.folder, state.digest))
                if digest != state.digest and first != store.folder:
                    raise InputError(f"Cannot merge {first} and {store.folder}: {label} read another {name} in each.")


def _cells(run: Run) -> dict[tuple[str, str], Any]:
    """Return a run's cells by their row's label and their dataset."""
    return {(cell["label"], _identity(run["datasets"][cell["column"]])): cell for cell in run["cells"]}


def _identity(dataset: Mapping[str, Any]) -> str:
    params = {name: dataset["params"][name] for name in dataset["keyed"]}
    return json.dumps([dataset["name"], params], sort_keys=True)


def _union(runs: Sequence[Run]) -> dict[str, Any]:
    datasets = {_identity(dataset): dataset for run in runs for dataset in run["datasets"]}
    columns = {identity: column for column, identity in enumerate(datasets)}
    cells: dict[tuple[str, str], Any] = {}
    early = [run["early_keys"] for run in runs if run["early_keys"] is not None]
    shipped: dict[str, Any] = {"provenance": [], "trials": {}}
    for run in runs:
        cells |= {place: {**cell, "column": columns[place[1]]} for place, cell in _cells(run).items()}
        borrowed = run["shipped"]
        shipped["provenance"] += [x for x in borrowed["provenance"] if x not in shipped["provenance"]]
        for key, trials in borrowed["trials"].items():
            shipped["trials"].setdefault(key, {}).update(trials)
    return {
        **runs[0],
        "merged": True,
        "command": "\n".join(dict.fromkeys(run["command"] for run in runs)),
        "trials": max(run["trials"] for run in runs),
        "metrics": list({metric["name"]: metric for run in runs for metric in run["metrics"]}.values()),
        "figures": list({view["name"]: view for run in runs for view in run["figures"]}.values()),
        "rows": {label: row for run in runs for label, row in run["rows"].items()},
        "datasets": _relabelled(list(datasets.values())),
        "cells": list(cells.values()),
        "shipped": shipped,
        "code": {name: meaning for run in runs for name, meaning in run["code"].items()},
        "early_keys": {old: new for keys in early for old, new in keys.items()} if early else None,
    }


def _relabelled(datasets: list[Any]) -> list[Any]:
    """Label the merged datasets. A label that the user gave stays, and one that we derived is derived again."""
    labels = [
        dataset["label"] if dataset["named"] else words or dataset["name"]
        for dataset, words in zip(datasets, distinctions(datasets), strict=True)
    ]
    return [{**dataset, "label": label} for dataset, label in zip(datasets, numbered(labels), strict=True)]
