"""Upgrading what earlier releases wrote, once, as it is loaded."""

from collections.abc import Mapping
from typing import Any

from dre_bench.bench.harness.labels import numbered, task_id

_TASKS_WITH_AN_EDITION = {"core": 33}  # in release 0.4


def upgraded_run(run: Mapping[str, Any]) -> dict[str, Any]:
    """Return a description of format 1 or 2 in today's shape."""
    tasks = [{"keyed": list(dataset["params"]), **dataset} for dataset in run["datasets"]]
    ids = numbered([task_id(task["name"], {name: task["params"][name] for name in task["keyed"]}) for task in tasks])
    tasks = [task | {"id": own} for task, own in zip(tasks, ids, strict=True)]
    rows: dict[str, Any] = {}
    for cell in run["cells"]:
        if cell["label"] not in rows:
            rows[cell["label"]] = _row(run, cell["label"], cell["method"])
        rows[cell["label"]]["cells"][ids[cell["column"]]] = cell
    # The files of datasets and metrics were listed together with those of the rows.
    of_rows = {path for row in rows.values() for path in row.get("code", ())}
    tasks[0]["code"] = {path: digest for path, digest in run.get("code", {}).items() if path not in of_rows}
    # Before 0.4 a run took results from early files, and found some of them under other keys.
    early_keys = None if "version" in run else run.get("aliases", {})
    return {"early_keys": early_keys, **run, **_edition(run, ids), "tasks": tasks, "rows": list(rows.values())}


def upgraded_listing(listing: Mapping[str, Any]) -> dict[str, Any]:
    """Return a row for a file of release 0.4's roster."""
    title = listing["title"]
    cells = {task: {"key": key} for task, key in listing["cells"].items()}
    is_plug_in = bool(listing["code"])
    return {**listing, "label": title, "method": title.partition(":")[0], "is_plug_in": is_plug_in, "cells": cells}


def _row(run: Mapping[str, Any], label: str, method: str) -> dict[str, Any]:
    row = {"title": label, **run.get("rows", {}).get(label, {})}
    files = {path.rpartition("/")[2]: digest for path, digest in run.get("sources", {}).items()}
    return row | {
        "label": label,
        "method": method,
        "unswept_title": row.get("family", label),  # that word meant the rows of one sweep
        "family": "",
        "is_own": row.get("added", False),
        "is_plug_in": bool(row.get("code")),
        "early_code": files.get(f"{method}.py"),
        "cells": {},
    }


def _edition(run: Mapping[str, Any], ids: list[str]) -> dict[str, Any]:
    """Take the edition from a run of a changed suite, to which release 0.4 left it."""
    official_count = _TASKS_WITH_AN_EDITION.get(run["suite"]) if run.get("edition") else None
    if official_count is None:
        return {"edition": None, "suite_tasks": ids}
    if run["task_count"] != official_count:
        return {"edition": None, "is_changed": True, "suite_tasks": ids}
    return {}
