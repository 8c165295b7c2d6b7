"""Scores of the reference runs, which the package carries so that nobody need compute the baselines again.

Each reference run is one file of ``Scores``, as gzipped JSON.
"""

import base64
import gzip
import json
import logging
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np

from dre_bench.bench.harness.description import Row, RowCell, ScoredTrial, Scores
from dre_bench.bench.harness.draws import checked_draw, same_rows
from dre_bench.bench.harness.plan import Cell, Plan
from dre_bench.bench.harness.store import Store
from dre_bench.common.files import atomic
from dre_bench.protocol import Array

FOLDER = Path(__file__).parents[2] / "reference"
SHIPPED_SEED = 0
_log = logging.getLogger(__name__)


def all_shipped() -> Iterator[tuple[str, Scores]]:
    for path in sorted(FOLDER.glob("*.json.gz")):
        name = path.name.removesuffix(".json.gz")
        yield name, read_shipped(name)


def read_shipped(name: str) -> Scores:
    path = FOLDER / f"{name}.json.gz"
    return _parsed(path, path.stat().st_mtime_ns) if path.exists() else Scores()


@cache
def _parsed(path: Path, modified: int) -> Scores:
    return Scores.model_validate(json.loads(gzip.decompress(path.read_bytes())))


def borrow(plan: Plan, store: Store, *, warn: bool = True) -> Scores:
    """Return the shipped trials that a run needs and its store lacks.

    One that lacks a metric is left out. So is a dataset that draws other rows here, as it would if a library changed
    a random stream.
    """
    cells = {cell.key: cell for cell in plan.cells if cell.key not in plan.refit}
    borrowed = Scores(provenance=[], trials={}, rows={})
    other_rows: set[str] = set()
    lacking: dict[tuple[str, str], set[str]] = {}  # the metrics' names, by cell and trial

    @cache
    def signature(column: int) -> Array:
        cell = next(cell for cell in plan.cells if cell.column == column)
        return checked_draw(cell.dataset.build(), cell.seeds(0)[0], 0).signature

    for _, shipped in all_shipped():
        for cell in (cell for key, cell in cells.items() if key in shipped.trials):
            if not same_rows(signature(cell.column), np.array(shipped.rows[cell.key])):
                other_rows.add(cell.dataset.name)
                continue
            for number, trial in shipped.trials[cell.key].items():
                if int(number) >= plan.trials or store.settled(cell.key, int(number)):
                    continue
                if missing := _missing_metrics(cell, trial):
                    lacking[cell.key, number] = missing
                    continue
                borrowed.trials.setdefault(cell.key, {})[number] = trial
                borrowed.rows[cell.key] = shipped.rows[cell.key]
                borrowed.provenance.extend(x for x in shipped.provenance if x not in borrowed.provenance)
    if other_rows:
        names = ", ".join(sorted(other_rows))
        _log.warning("The shipped scores are of other rows than your libraries draw for %s, and are not used.", names)
    unused = [names for (key, number), names in lacking.items() if number not in borrowed.trials.get(key, ())]
    if unused and warn:
        message = "The shipped scores lack the metric %s and hold no predictions, so %s of their trials must be fitted."
        _log.warning(message, ", ".join(sorted(set().union(*unused))), f"{len(unused):,}")
    return borrowed


def _missing_metrics(cell: Cell, trial: ScoredTrial) -> set[str]:
    if trial.fit.status != "ok":
        return set()
    return {metric.name for key, metric in cell.metrics.items() if key not in trial.scores}


def decoded_ratios(text: str) -> Array:
    """Return a shipped trial's log ratios on the test rows that figures show, as (sides, rows)."""
    return np.frombuffer(base64.b64decode(text), "<f2").astype(np.float64).reshape(2, -1)


def ship(name: str, plan: Plan, store: Store) -> Path:
    """Add a plan's finished trials to a shipped file, and drop the trials that are not the plan's."""
    earlier = read_shipped(name)
    shipped = Scores(provenance=list(earlier.provenance), trials={}, rows={})
    with_ratios = bool(plan.run.edition) and not plan.run.tune
    for cell in plan.cells:
        trials = {number: x for number, x in earlier.trials.get(cell.key, {}).items() if int(number) < plan.trials}
        for number in range(plan.trials):
            if store.is_complete(cell.key, number, cell.metrics):
                trials[str(number)] = _scored(store, cell, number, with_ratios=with_ratios and number == 0)
                origin = dict(store.batch_of(cell.key, number).provenance)
                if origin not in shipped.provenance:
                    shipped.provenance.append(origin)
        computed = store.signature(cell.key, 0)
        signature = earlier.rows.get(cell.key) if computed is None else computed.round(5).tolist()
        if trials and signature:
            shipped.trials[cell.key] = trials
            shipped.rows[cell.key] = signature
    if plan.run.edition:
        shipped = shipped.but(roster=list(map(listed, plan.run.rows)))
    content = json.dumps(shipped.model_dump(exclude_defaults=True), sort_keys=True)
    path = FOLDER / f"{name}.json.gz"
    with atomic(path) as stream:
        stream.write(gzip.compress(content.encode(), mtime=0))
    return path


def listed(row: Row) -> Row:
    """Return a row as a shipped roster holds it. Its settings stand once, with its first cell."""
    first, *others = row.cells
    cells = {first: row.cells[first]} | {task: RowCell(key=row.cells[task].key) for task in others}
    return Row.model_validate(json.loads(json.dumps(row.but(cells=cells).model_dump())))


def _scored(store: Store, cell: Cell, number: int, *, with_ratios: bool) -> ScoredTrial:
    fit = store.find(cell.key, number)
    assert fit is not None
    scores = {key: score.value for key in cell.metrics if (score := store.find(cell.key, number, key))}
    ratios = store.few_ratios(cell.key) if with_ratios else None
    if ratios is None:
        return ScoredTrial(fit=fit, scores=scores)
    largest = np.finfo(np.float16).max
    packed = ratios.clip(-largest, largest).astype("<f2").tobytes()
    return ScoredTrial(fit=fit, scores=scores, ratios=base64.b64encode(packed).decode())
