"""Which rows a standing has, and under what names: the shipped ones, and those of the user's folders."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

from dre_bench import __version__
from dre_bench.bench.harness.plan import describe_own_datasets
from dre_bench.bench.harness.roster import Listing, read_roster
from dre_bench.bench.harness.shipped import SHIPPED_SEED, Shipped, read_shipped
from dre_bench.bench.harness.store import Store, read_description
from dre_bench.bench.standing.grid import Contest, Grid, RowTrials
from dre_bench.plugins.parameters import with_settings
from dre_bench.protocol import FLOOR, TRUTH, InputError, Suite


class Entrants(NamedTuple):
    contest: Contest
    rows: dict[str, RowTrials]  # by name, with the floor and the truth among them
    processors: list[str]  # behind the shipped times


def gather(suite: Suite, folders: Sequence[Path], budget: int | None) -> Entrants:
    """Collect the rows of a standing. With a ``budget``, each method's row is the one tuned with that many settings."""
    runs = {folder: read_description(folder) for folder in folders}
    seed = _common_seed(suite, runs)
    contest = Contest(suite.name, suite.edition or 0, __version__, seed, suite.trials, describe_own_datasets(suite))
    parts = [read_shipped(name) for name in (suite.name, f"{suite.name}-tuned")]
    # At any seed the shipped rows keep their names, and are not the user's own.
    ours = [Listing(**x | ({} if seed == SHIPPED_SEED else {"cells": {}})) for part in parts for x in part["roster"]]
    theirs = [(folder, listing) for folder, run in runs.items() for listing in read_roster(folder, run)]
    shipped: Shipped = {name: parts[0][name] | parts[1][name] for name in ("trials", "rows")}
    grid = Grid(contest, list(map(Store, runs)), shipped, [*ours, *(listing for _, listing in theirs)])
    known = {(listing.title, listing.key) for listing in ours}
    rows: dict[str, RowTrials] = {}
    for name, listings in _families([*((Path(), listing) for listing in ours), *theirs]).items():
        found = [grid.row(listing, (listing.title, listing.key) not in known) for listing in listings]
        rows |= _named(name, [row for row in found if (row.statuses != "").any()], budget)
    _require_scale(rows, contest, all(grid.takes_shipped))
    shown = parts if budget else parts[:1]
    origins = [origin for part in shown if seed == SHIPPED_SEED for origin in part["provenance"]]
    return Entrants(contest, rows, sorted({origin.get("processor", "") for origin in origins}))


def _common_seed(suite: Suite, runs: Mapping[Path, Mapping[str, Any]]) -> int:
    for folder, run in runs.items():
        if run["suite"] != suite.name:
            raise InputError(f"{folder} holds a run of {run['suite']}, and the standing is of the suite {suite.name}.")
        if run["edition"] != suite.edition:
            raise InputError(
                f"{folder} holds a run of edition {run['edition'] or 1} of {suite.name}, and the standing is of "
                f"edition {suite.edition}. `report` still opens it. To place its rows, run it again:\n{run['command']}"
            )
    seeds = {run["seed"]: folder for folder, run in runs.items()}
    if len(seeds) > 1:
        listed = ", ".join(f"{folder} has seed {seed}" for seed, folder in seeds.items())
        raise InputError(f"A standing compares rows on the same data, so its runs need one seed: {listed}.")
    return int(next(iter(seeds), SHIPPED_SEED))


def _families(listings: Sequence[tuple[Path, Listing]]) -> dict[str, list[Listing]]:
    """Group a method's untuned and tuned rows. Another method of the same name gets its folder's name beside it."""
    names: dict[tuple[str, str], str] = {}
    families: dict[str, dict[str, Listing]] = {}
    for folder, listing in listings:
        if (method := (listing.title, listing.untuned_key)) not in names:
            others = (f"{listing.title} ({folder.resolve().name}{f' {n}' * (n > 1)})" for n in count(1))
            names[method] = next(x for x in others if x not in families) if listing.title in families else listing.title
        family = families.setdefault(names[method], {})
        earlier = family.get(listing.key, listing)
        family[listing.key] = replace(earlier, cells=listing.cells | earlier.cells)
    return {name: list(family.values()) for name, family in families.items()}


def _named(name: str, rows: Sequence[RowTrials], budget: int | None) -> dict[str, RowTrials]:
    """Pick the row that stands for a method. The user's rows that tried more settings stay, and say so by name."""
    fair = [row for row in rows if row.listing.budget <= (budget or 1)]
    named = {name: max(fair, key=lambda row: (row.settled.all(), row.listing.budget))} if fair else {}
    for row in rows:
        if row.is_own and row.listing.budget > (budget or 1):
            named[with_settings(name, {"tune": row.listing.budget})] = row
    return named


def _require_scale(rows: Mapping[str, RowTrials], contest: Contest, takes_shipped: bool) -> None:
    if all(name in rows and not rows[name].is_own and rows[name].settled.all() for name in (FLOOR, TRUTH)):
        return
    cause = "Your libraries draw other rows than the shipped scores are of" * (not takes_shipped)
    raise InputError(
        f"{cause or f'No scores are shipped for seed {contest.seed}'}, so your runs must hold {FLOOR} and {TRUTH} on "
        "every task: they are the ends of the scale. Add them to a run's folder:\npython -m dre_bench run --suite "
        f"{contest.suite} --seed {contest.seed} --method {FLOOR} --method {TRUTH} --out FOLDER"
    )
