"""Folders of results that earlier releases wrote."""

import logging
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from dre_bench.plugins.digests import sources_of
from dre_bench.plugins.registry import built_in_names
from dre_bench.released.keys import by_bytes

if TYPE_CHECKING:
    from dre_bench.bench.harness.plan import Cell, Plan
    from dre_bench.bench.harness.store import Store

_KEYED = ("cells", "metrics", "datasets")
_BOTH_VERSIONS, _SECOND_COMMIT = "0.1.0", "e5eabb6"  # release 0.2 still called itself 0.1.0
_log = logging.getLogger(__name__)


def completed(run: Mapping[str, Any]) -> dict[str, Any]:
    """A description, with what its release did not record."""
    unknown: dict[str, Any] = {"swept": {}, "offered": None, "budget": 1, "space": {}, "cites": [], "guessed": True}
    rows = {cell["label"]: {"title": cell["label"], "family": cell["label"], **unknown} for cell in run["cells"]}
    absent: dict[str, Any] = {"tune": None, "shipped": {"provenance": [], "trials": {}}, "sources": {}, "aliases": {}}
    return {
        **absent,
        **run,
        "rows": rows | run.get("rows", {}),
        "cells": [{"budget": 1, **cell} for cell in run["cells"]],
        "datasets": [{"named": True, "key": None, "keyed": list(x["params"]), **x} for x in run["datasets"]],
    }


def aliases_of(run: Mapping[str, Any]) -> dict[str, str]:
    """Old key -> today's, for the parts of a fresh description that rest on the user's files."""
    keys = (item["key"] for part in _KEYED for item in run[part])
    return {by_bytes(key): str(key) for key in keys if any(sources_of(key))}


def under_aliases(run: Mapping[str, Any], aliases: Mapping[str, str]) -> dict[str, Any]:
    parts = {part: [{**item, "key": aliases.get(item["key"], item["key"])} for item in run[part]] for part in _KEYED}
    return {**run, **parts, "aliases": {**run["aliases"], **aliases}}


def retire_wrong_results(plan: "Plan", store: "Store") -> None:
    """Some results on users' datasets kept their keys, though the code now gives other numbers or refuses them."""
    faults: dict[int, set[str]] = {}
    wrong = []
    for cell in plan.cells:
        old = [x for x in store.files_of(cell.key) if store.provenance[x].get("dre_bench") == _BOTH_VERSIONS]
        if not old:
            continue
        if cell.column not in faults:
            faults[cell.column] = _faults(cell)
        found = faults[cell.column]
        first = [x for x in old if not store.provenance[x]["commit"].startswith(_SECOND_COMMIT)]
        trains_network = "torch" in cell.method.traits.requires or any(sources_of(cell.method.identity))
        if "unrepeatable" in found or ("paired" in found and "split" in cell.method.traits.keywords):
            wrong += old
        elif first and "lopsided" in found and trains_network:
            wrong += store.files_of(cell.key)  # later scores are of those fits
        elif "truth as a column" in found:
            wrong += set(first) - {store.file_of(cell.key, x) for x in store.fitted_trials(cell.key)}
    if wrong:
        _log.warning(
            "%d result files of an earlier release hold numbers that are now corrected, and are redone.",
            len(set(wrong)),
        )
        store.set_aside(set(wrong), ".outdated")


def _faults(cell: "Cell") -> set[str]:
    dataset = cell.dataset.build()
    if type(dataset).__module__.startswith("dre_bench.datasets.") and cell.dataset.name in built_in_names("dataset"):
        return set()
    try:
        draw, again = (dataset.draw(seed=cell.seeds(0)[0], trial=0) for _ in range(2))
        fewer, more = sorted(map(len, draw.train))
        truth: Iterable[Any] = getattr(draw, "true_log_ratio", None) or ()
        found = {
            "unrepeatable": not all(map(np.allclose, draw.test, again.test)),
            "paired": isinstance(getattr(draw, "split", None), int),  # by way of a built-in's draw
            "lopsided": more > 2.5 * fewer,
            "truth as a column": any(np.ndim(side) > 1 for side in truth),
        }
    except (Exception, SystemExit):  # the run will say so
        return set()
    return {fault for fault, holds in found.items() if holds}
