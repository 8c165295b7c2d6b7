"""Reading the folders of results that earlier releases wrote."""

from collections.abc import Mapping
from typing import Any


def completed(run: Mapping[str, Any]) -> dict[str, Any]:
    """Return a run's description with defaults for whatever its release did not record."""
    unknown: dict[str, Any] = {"swept": {}, "offered": None, "budget": 1, "space": {}, "cites": [], "guessed": True}
    rows = {cell["label"]: {"title": cell["label"], "family": cell["label"], **unknown} for cell in run["cells"]}
    absent: dict[str, Any] = {"tune": None, "edition": None, "shipped": {"provenance": [], "trials": {}}, "code": {}}
    return {
        **absent,
        # Before 0.4 a run took results from early files, and found some of them under other keys.
        "early_keys": None if "version" in run else run.get("aliases", {}),
        **run,
        "rows": rows | run.get("rows", {}),
        "cells": [{"budget": 1, **cell} for cell in run["cells"]],
        "datasets": [{"named": True, "key": None, "keyed": list(x["params"]), **x} for x in run["datasets"]],
    }


def is_early(provenance: Mapping[str, Any]) -> bool:
    """Whether release 0.1 or 0.2 wrote a file; both called themselves 0.1.0. Some of their results were corrected."""
    return provenance.get("dre_bench") == "0.1.0"
