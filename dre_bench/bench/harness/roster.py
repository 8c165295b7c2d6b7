"""The rows that have been run in a folder, for a suite with a standing.

``run.json`` describes the latest run alone. The roster keeps one small file for each row, so that a row stays in the
standing when a later run in the same folder leaves it out.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from dre_bench.common.files import write_text
from dre_bench.plugins.identity import digest
from dre_bench.protocol import InputError

_BUDGET_IN_TITLE = re.compile(r"(?<=[:,])tune=\d+,|[:,]tune=\d+$")


@dataclass(frozen=True)
class Listing:
    """One row, and where to find its trials."""

    title: str  # without its tuning budget
    key: str  # of its code and settings
    untuned_key: str
    budget: int  # the settings that it tried
    offered: int  # the settings that it was allowed
    composite: bool
    designed_on: list[str]  # names of datasets
    code: dict[str, str]  # a digest of each of the user's files behind it, by path
    cells: dict[str, str]  # each cell's key, by its dataset's identity


def dataset_identity(dataset: Mapping[str, Any]) -> str:
    """Identify a dataset by its name and parameters, which needs none of its files."""
    return str(digest([dataset["name"], sorted((name, dataset["params"][name]) for name in dataset["keyed"])]))


def listings_of(run: Mapping[str, Any]) -> dict[str, Listing]:
    """Return a listing for each row of a run's description, by label."""
    listings = {
        label: Listing(
            title=_BUDGET_IN_TITLE.sub("", row["title"]),
            offered=row["offered"] or 1,
            cells={},
            **{name: row[name] for name in ("key", "untuned_key", "budget", "composite", "designed_on", "code")},
        )
        for label, row in run["rows"].items()
    }
    identities = {column: dataset_identity(x) for column, x in enumerate(run["datasets"]) if "error" in x}
    for cell in run["cells"]:
        if cell["column"] in identities:
            listings[cell["label"]].cells[identities[cell["column"]]] = cell["key"]
    return listings


def enrol(folder: Path, run: Mapping[str, Any]) -> None:
    """Add a run's rows to the folder's roster. A row whose code or settings have changed replaces its namesake."""
    for listing in listings_of(run).values():
        path = _place(folder, run) / f"{digest([listing.title, listing.budget])}.json"
        try:
            earlier = _read(path)
        except InputError:  # there is none, or it is damaged
            earlier = None
        if earlier and earlier.key == listing.key:
            listing = replace(listing, cells=earlier.cells | listing.cells)
        if listing != earlier:
            write_text(path, json.dumps(asdict(listing)))


def read_roster(folder: Path, run: Mapping[str, Any]) -> list[Listing]:
    """Return every row that was run in the folder with the suite, edition and seed of ``run``, which it includes."""
    earlier = [_read(path) for path in sorted(_place(folder, run).glob("*.json"))]
    return [*listings_of(run).values(), *earlier]


def _place(folder: Path, run: Mapping[str, Any]) -> Path:
    return folder / "roster" / digest([run["suite"], run["edition"], run["seed"]])[:12]


def _read(path: Path) -> Listing:
    try:
        return Listing(**json.loads(path.read_bytes()))
    except (OSError, ValueError, TypeError):
        raise InputError(f"{path} cannot be read. Delete it and repeat its run, which keeps the fits.") from None
