"""Joining the rows of several runs: which are the same row, and which a later run has replaced."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from dre_bench.bench.harness.description import Row, RowCell, Run
from dre_bench.bench.results.sources import Source

_TRUST = {"folder": 0, "shipped": 1, "export": 2}  # so that a stranger's file replaces no result of ours or the user's


@dataclass(eq=False)
class Version:
    """One method with one code, one set of settings and one version of each file that it read."""

    listings: list[tuple[Source, Row]] = field(default_factory=list)  # the newest first, within each source
    inputs: dict[str, str] = field(default_factory=dict)
    in_frame: Row | None = None  # as the run that is being viewed describes it
    is_current: bool = False

    @property
    def sources(self) -> list[Source]:
        return sorted(dict.fromkeys(source for source, _ in self.listings), key=lambda source: _TRUST[source.kind])

    @property
    def is_shipped(self) -> bool:
        return any(source.kind == "shipped" for source, _ in self.listings)

    @property
    def is_users(self) -> bool:
        return any(source.kind != "shipped" for source, _ in self.listings)

    def row(self) -> Row:
        """Describe the row with the cells of all its runs."""
        rows = [row for _, row in sorted(self.listings, key=lambda listing: _TRUST[listing[0].kind])]
        if self.in_frame:
            rows.insert(0, self.in_frame)
        cells: dict[str, RowCell] = {}
        for row in reversed(rows):
            cells |= row.cells
        family = next((row.family for row in rows if row.family), "")  # an older run does not say
        return rows[0].but(cells=cells, family=family)


def versions_of(frame: Run, sources: Sequence[Source]) -> list[Version]:
    """Return every row that the sources hold for the frame's suite and seed. The frame's own rows come first."""
    versions = [Version(in_frame=row, is_current=True) for row in frame.rows]
    namesakes: dict[tuple[str, str | None], list[Version]] = {}
    for version, row in zip(versions, frame.rows, strict=True):
        namesakes.setdefault((row.plain_title, row.key), []).append(version)
    for source in sources:
        newest: dict[tuple[str, int, bool], int] = {}  # the age of the newest run with a row of this name and budget
        for age, row, inputs in _by_inputs(source, _rows_of(source, frame)):
            alike = namesakes.setdefault((row.plain_title, row.key), [])
            agreeing = [version for version in alike if agree(version.inputs, inputs)]
            if not agreeing:
                agreeing = [Version()]
                alike += agreeing
                versions += agreeing
            is_newest = newest.setdefault((row.plain_title, row.budget, row.is_plug_in), age) == age
            for version in agreeing:
                version.listings.append((source, row))
                version.inputs |= inputs
                version.is_current |= is_newest
    return versions


def agree(inputs: dict[str, str], others: dict[str, str]) -> bool:
    """Return whether no file was read in two versions."""
    return all(inputs.get(name, digest) == digest for name, digest in others.items())


def _by_inputs(source: Source, rows: Iterable[tuple[int, Row]]) -> Iterator[tuple[int, Row, dict[str, str]]]:
    """Yield each row with the files that it read, once for each version of those.

    An edit and a run of some tasks leave a row's other tasks with the fits to the old file.
    """
    for age, row in rows:
        whole = source.inputs(row)
        if age == 0 or not whole:  # a run's rows are its own, even if a file was edited meanwhile
            yield age, row, whole
            continue
        parts: list[tuple[dict[str, RowCell], dict[str, str]]] = []
        for task, cell in row.cells.items():
            inputs = source.inputs(row.but(cells={task: cell}))
            part = next((part for part in parts if agree(part[1], inputs)), None)
            if part is None:
                parts.append(({task: cell}, inputs))
            else:
                part[0][task] = cell
                part[1].update(inputs)
        for cells, inputs in parts:
            yield age, row.but(cells=cells), inputs


def _rows_of(source: Source, frame: Run) -> Iterator[tuple[int, Row]]:
    """Yield a source's rows with the ages of their runs, and with only those cells that are of the frame's data."""
    keys = {task.id: task.key for task in frame.tasks}
    newest_draws: dict[str, str] = {}
    for age, run in enumerate(source.runs_like(frame)):
        # A roster describes no tasks, and a task has no key unless its files were loaded.
        changed = {task.id for task in run.tasks if task.key and keys.get(task.id) not in (None, task.key)}
        for row in run.rows:
            cells = {}
            for task, cell in row.cells.items():
                if task not in keys or task in changed:
                    continue
                drawn = source.drawn(cell.key)
                if not drawn or newest_draws.setdefault(task, drawn) == drawn or age == 0:
                    cells[task] = cell
            yield age, row.but(cells=cells)
