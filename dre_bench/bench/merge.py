"""Joining runs from several machines into one folder."""

import logging
import shutil
import time
from collections.abc import Iterator, Sequence
from itertools import combinations, product
from pathlib import Path
from typing import Any

import pandas as pd

from dre_bench.bench.execution import remove_unused_figures
from dre_bench.bench.harness.description import Row, Run, Scores
from dre_bench.bench.harness.history import forget_history, read_latest, remember, write_latest
from dre_bench.bench.harness.labels import labelled
from dre_bench.bench.harness.store import Store, is_early
from dre_bench.bench.results.frames import newest_tasks
from dre_bench.bench.results.loading import load
from dre_bench.bench.results.row_trials import Identity
from dre_bench.bench.results.sources import Source, open_source
from dre_bench.bench.run import report
from dre_bench.common.files import atomic
from dre_bench.protocol import InputError

_log = logging.getLogger(__name__)


def merge(folders: str | Path | Sequence[str | Path], *, out: str | Path, verbose: bool = False) -> pd.DataFrame:
    """Join runs of one suite from several folders. No input is changed.

    Parameters
    ----------
    folders : list of paths
        Their latest runs must agree in suite, seed, tuning budget, code and data. The rows of their earlier runs of
        that suite and seed are taken too.
    out : path
        The folder for the merged run and its report.
    verbose : bool
        Print the main tables.

    Returns
    -------
    pandas.DataFrame
        The lines of ``trials.csv``, as ``run`` returns them.
    """
    paths = [Path(folders)] if isinstance(folders, str | Path) else list(map(Path, folders))
    out = Path(out)
    earlier_merge = _checked_destination(paths, out)
    sources = list(map(open_source, paths))
    _require_comparable(sources)
    _require_no_early_fits(sources)
    _require_same_inputs(sources)
    merged, taken = _merged_run(sources)
    _copy_stores(sources, out)
    if earlier_merge:
        forget_history(out)
        remove_unused_figures(out, earlier_merge, merged)
    _copy_histories(sources, merged, taken, out)
    write_latest(out, merged)
    return report(out, verbose=verbose)


def _checked_destination(paths: Sequence[Path], out: Path) -> Run | None:
    """Refuse what cannot be merged into ``out``, and return the earlier merge that it holds, if any."""
    if not paths:
        raise InputError("Name the folders to merge.")
    for path in paths:
        if path.is_file():
            raise InputError(f"{path} is a file, and merge takes folders. `leaderboard` reads an exported file.")
        if out.resolve().is_relative_to(path.resolve()):
            raise InputError(f"{path} is an input, and will not be changed. Choose another --out.")
    earlier = read_latest(out) if (out / "run.json").exists() else None
    if earlier and not earlier.merged:
        raise InputError(f"{out} holds a run of its own. Name it as an input, and choose another --out.")
    return earlier


def _merged_run(sources: Sequence[Source]) -> tuple[Run, set[Identity]]:
    """Describe the latest runs as one, with the rows and tasks of the earlier runs of their suite and seed.

    Also return what its rows were before any was renamed.
    """
    latest = [source.runs[0] for source in sources]
    like = [run for source in sources for run in source.runs_like(latest[0])]
    tasks = {task.id: task for run in latest for task in run.tasks}
    tasks |= {key: task for key, task in newest_tasks(sources, latest[0]).items() if key not in tasks}
    rows: dict[str, Row] = {}
    for row in (row for run in latest for row in run.rows):
        known = rows.get(row.label, row)
        rows[row.label] = known.but(cells=known.cells | row.cells)
    early_keys = [run.early_keys for run in latest if run.early_keys is not None]
    frame = latest[0].but(
        merged=True,
        started=time.time_ns(),
        command="\n".join(dict.fromkeys(run.command for run in like)),
        trials=max(run.trials for run in latest),
        metrics=list({metric.name: metric for run in latest for metric in run.metrics}.values()),
        figures=list({figure.name: figure for run in latest for figure in run.figures}.values()),
        tasks=labelled(list(tasks.values())),
        rows=list(rows.values()),
        shipped=_joined([run.shipped for run in like]),
        early_keys={old: new for keys in early_keys for old, new in keys.items()} if early_keys else None,
    )
    results = load(frame, sources)
    for note in results.notes:
        _log.warning("%s", note)
    # The rows of a roster have no description to report. They stay in the standing.
    described = {(row.plain_title, row.key) for run in like if run.tasks for row in run.rows}
    kept = [
        trials
        for label, trials in results.found.items()
        if label in results.rows or (trials.is_current and trials.row.cells and trials.identity in described)
    ]
    return frame.but(rows=[trials.row for trials in kept]), {trials.identity for trials in kept}


def _joined(parts: Sequence[Scores]) -> Scores:
    joined = Scores(provenance=[], trials={}, rows={})
    for part in parts:
        joined.provenance.extend(origin for origin in part.provenance if origin not in joined.provenance)
        joined.rows.update(part.rows)
        for key, trials in part.trials.items():
            joined.trials[key] = trials | joined.trials.get(key, {})
    return joined


def _copy_stores(sources: Sequence[Source], out: Path) -> None:
    files = [batch.path for source in sources if source.store for batch in source.store.batches]  # the undamaged ones
    for path in files:
        _copy(path, out / "store" / path.name)
    names = {path.name for path in files}
    store = Store(out, early_keys={})
    if left_over := [batch.path for batch in store.batches if batch.path.name not in names]:
        message = "%d files of the earlier merge in %s are in no input, and are renamed to .unmerged."
        _log.warning(message, len(left_over), out)
        store.set_aside(left_over, ".unmerged")


def _copy_histories(sources: Sequence[Source], merged: Run, taken: set[Identity], out: Path) -> None:
    """Give ``out`` all that the merged run lacks: replaced rows, other suites and seeds, and the rosters."""
    for source in sources:
        for run in source.runs:
            rows = run.rows
            if (run.suite, run.seed) == (merged.suite, merged.seed):
                rows = [row for row in rows if (row.plain_title, row.key) not in taken]
            if run.tasks and rows:
                remember(out, run.but(rows=rows))
        for path in source.path.glob("roster/*/*.json"):
            _copy(path, out / path.relative_to(source.path))
    if merged.early_keys is None:
        remember(out, merged)


def _copy(original: Path, target: Path) -> None:
    with original.open("rb") as stream, atomic(target) as copy:
        shutil.copyfileobj(stream, copy)


def _require_comparable(sources: Sequence[Source]) -> None:
    seen: dict[object, tuple[Path, Any]] = {}
    for source in sources:
        for place, what, value in _claims(source.runs[0]):
            first, known = seen.setdefault(place, (source.path, value))
            if known != value:
                values = f" ({known} and {value})" if place == what else ""
                raise InputError(f"Cannot merge {first} and {source.path}: they differ in {what}{values}.")
    for one, other in combinations(sources, 2):
        for row, namesake in product(one.runs[0].rows, other.runs[0].rows):
            is_of_two_releases = row.label == namesake.label and (row.key is None) != (namesake.key is None)
            if is_of_two_releases and row.cells.keys().isdisjoint(namesake.cells):
                raise InputError(
                    f"Cannot merge {one.path} and {other.path}: one is of an earlier release, and nothing shows that "
                    f"{row.label} is the same method in both. Repeat that run first."
                )


def _claims(run: Run) -> Iterator[tuple[object, str, Any]]:
    """Yield all that must agree between runs: where it applies, its name for the user, and its value."""
    facts = {"suite": run.name, "edition": run.edition or 1, "seed": run.seed, "tuning budget": run.tune or 1}
    for what, value in facts.items():
        yield what, what, value
    for metric in run.metrics:
        yield ("metric", metric.name), f"the code of the metric {metric.name}", (metric.key, metric.better)
    for task in run.tasks:
        if task.key:
            yield ("data", task.id), f"the code or files of the dataset {task.label}", task.key
        if task.error:
            yield ("error", task.id), f"the error of the task {task.label}", task.error.key
    for row in run.rows:
        yield ("title", row.label), f"the settings of {row.label}", row.title
        if row.key:
            yield ("key", row.label), f"the settings or code of {row.label}", row.key
        yield ("method", row.label), f"the method behind {row.label}", row.method
        if row.early_code:
            yield ("file", row.label), f"the code of {row.label}", row.early_code
    for column, row, cell in run.cells():
        task = run.tasks[column]
        yield ("cell", row.label, task.id), f"the settings, code or data of {row.label} on {task.label}", cell.key


def _require_no_early_fits(sources: Sequence[Source]) -> None:
    """Refuse to put a fit of release 0.1 or 0.2 in the place of a current run's, since some were corrected."""
    latest = [source.runs[0] for source in sources]
    labels = {cell.key: row.label for run in latest if run.early_keys is None for _, row, cell in run.cells()}
    trials = range(max(run.trials for run in latest))
    for source in sources:
        store = source.store
        if store is None or source.runs[0].early_keys is None:
            continue
        for key, trial in product(labels, trials):
            if store.find(key, trial) and is_early(store.batch_of(key, trial).provenance):
                raise InputError(
                    f"Cannot merge {source.path}: it holds an earlier release's fits of {labels[key]}, which would "
                    "replace newer ones. Repeat that run first."
                )


def _require_same_inputs(sources: Sequence[Source]) -> None:
    """Refuse to put fits under one key that read different versions of a file."""
    seen: dict[tuple[str | None, str], tuple[Source, str]] = {}
    for source in sources:
        for row in (row for run in source.runs for row in run.rows):
            for name, digest in source.inputs(row).items():
                first, known = seen.setdefault((row.key, name), (source, digest))
                if known != digest and first is not source:
                    raise InputError(
                        f"Cannot merge {first.path} and {source.path}: {row.label} read another {name} in each."
                    )
