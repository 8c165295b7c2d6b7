"""Deciding, before a run, which stored results of plug-ins still hold.

A key covers what is known before a fit. This covers the rest: what the fit read, and what its dataset drew.
"""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from pathlib import Path

from dre_bench.bench.harness.drawn import drawn_digest
from dre_bench.bench.harness.draws import checked_draw
from dre_bench.bench.harness.plan import Cell, Plan
from dre_bench.bench.harness.store import FIT, Batch, Mark, Store
from dre_bench.plugins.identity import name_digest
from dre_bench.plugins.reads import ABSENT, FileState, Reads, state_of

_log = logging.getLogger(__name__)


def review(plan: Plan, store: Store) -> None:
    """Withdraw the plan's stored batches that are stale, and restore those that hold again.

    Every batch of a cell that the plan refits is withdrawn for good.
    """
    cells = {cell.key: cell for cell in plan.cells}
    batches = [batch for batch in store.batches if batch.cell in cells and store.mark_of(batch) != "replaced"]
    judge = _Judge(cells, batches)
    marks: dict[str, Mark] = {}
    rows_by_reason: dict[str, set[str]] = defaultdict(set)
    for batch in batches:
        mark: Mark = "replaced"
        if batch.cell not in plan.refit:
            reason = judge.reason_to_withdraw(batch)
            mark = "stale" if reason else "current"
            if reason and store.mark_of(batch) == "current":
                rows_by_reason[reason].add(cells[batch.cell].label)
        if mark != store.mark_of(batch):
            marks[batch.id] = mark
    store.mark(marks)
    for reason, rows in rows_by_reason.items():
        _log.warning("%s, so the latest stored results of %s are not reused.", reason, ", ".join(sorted(rows)))


def as_seen_here(reads: Reads) -> Reads:
    """Prepare a worker's reads for the store, by what the run's own process can check later.

    That leaves out the files that are not here: a remote worker's, and temporary ones.
    """
    files = {name: state for name, state in reads.files.items() if state.digest == ABSENT or Path(name).is_file()}
    methods = {name: name_digest(name) for name in reads.methods}
    return Reads(reads.directory, files, reads.written, methods)


def inputs_of(batches: Sequence[Batch]) -> Iterator[tuple[Batch, str, FileState]]:
    """Yield each file that one plug-in's batches read, with its name and state, unless the plug-in writes it."""
    outputs = _outputs(batch.reads for batch in batches if batch.reads)
    for batch in batches:
        for name, state in batch.reads.files.items() if batch.reads else ():
            if name not in outputs:
                yield batch, name, state


def changed_inputs(batches: Sequence[Batch]) -> dict[Path, set[str]]:
    """Return the files that batches read and that have other content now, each with the keys of those cells."""
    present = cache(state_of)
    changed = defaultdict(set)
    for batch, name, state in inputs_of(batches):
        path = Path(batch.reads.directory if batch.reads else "", name)
        now = present(path, state)
        if now and now.digest not in (ABSENT, state.digest):  # an absent one may be on another machine
            changed[path].add(batch.cell)
    return changed


def _outputs(all_reads: Iterable[Reads]) -> set[str]:
    """Return a plug-in's logs and caches: the files that it was seen to write, and those that change in every task."""
    written: set[str] = set()
    steady: set[str] = set()
    versions: dict[str, set[int]] = defaultdict(set)
    for reads in all_reads:
        written.update(reads.written)
        for name, state in reads.files.items():
            if state.is_fresh:
                versions[name].add(state.modified)
            else:
                steady.add(name)
    restless = {name for name, times in versions.items() if len(times) > 1} - steady
    return written | restless


class _Judge:
    def __init__(self, cells: dict[str, Cell], batches: Sequence[Batch]) -> None:
        self._cells = cells
        self._name_digest = cache(name_digest)
        self._changed_file = self._changed_files(batches)
        self._drawn_now: dict[tuple[int, int], str] = {}  # by dataset and trial
        self._draw_again(batches)

    def reason_to_withdraw(self, batch: Batch) -> str | None:
        cell = self._cells[batch.cell]
        if batch.reads is None:
            return "An earlier release did not record what plug-ins read" if _ran_plug_in(batch, cell) else None
        if name := self._changed_file.get(batch.id):
            return f"{name} has changed"
        for name, digest in batch.reads.methods.items():
            if self._name_digest(name) != digest:
                return f"The method {name} has changed"
        for record in batch.records:
            if record.drawn and self._drawn_now.get((cell.column, record.trial), record.drawn) != record.drawn:
                return f"{cell.dataset.name} now draws other data"
        return None

    def _changed_files(self, batches: Sequence[Batch]) -> dict[str, str]:
        """Return a file that has changed for each batch that read one, by the batch's id."""
        by_plug_in = defaultdict(list)
        for batch in batches:
            by_plug_in[self._cells[batch.cell].plug_ins].append(batch)
        present: dict[str, FileState | None] = {}
        changed = {}
        for own in by_plug_in.values():
            for batch, name, state in inputs_of(own[::-1]):  # the latest state is the likeliest to spare a hash
                if name not in present:
                    present[name] = state_of(Path(name), state)
                now = present[name]
                if now is None or now.digest != state.digest:
                    changed[batch.id] = name
        return changed

    def _draw_again(self, batches: Sequence[Batch]) -> None:
        """Draw the first stored trial of each plug-in dataset. If the store holds any other data, draw them all."""
        stored: dict[int, dict[int, set[str]]] = defaultdict(lambda: defaultdict(set))
        cell_of = {}
        for batch in batches:
            cell = self._cells[batch.cell]
            cell_of[cell.column] = cell
            for record in batch.records:
                if record.drawn:
                    stored[cell.column][record.trial].add(record.drawn)
        for column, digests in stored.items():
            first, *others = sorted(digests)
            self._drawn_now[column, first] = _draw(cell_of[column], first)
            if digests[first] != {self._drawn_now[column, first]} or any(len(x) > 1 for x in digests.values()):
                self._drawn_now |= {(column, trial): _draw(cell_of[column], trial) for trial in others}


def _ran_plug_in(batch: Batch, cell: Cell) -> bool:
    stages = {record.stage for record in batch.records}
    return bool(cell.plug_ins if FIT in stages else stages & cell.plug_in_metrics)


def _draw(cell: Cell, trial: int) -> str:
    try:
        return drawn_digest(checked_draw(cell.dataset.build(), cell.seeds(trial)[0], trial))
    except (Exception, SystemExit):  # the fits will meet the same error, and report it
        return "no data"
